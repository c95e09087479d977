"""What every runtime offers, and the check that two of them agree."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.bundles.decoders import Tensors
from edge_app.core.errors import ModelError

CPU_TOLERANCE = 1e-3


class DisagreementError(ModelError):
    """A conversion has succeeded, and is wrong."""


class Runtime(ABC):
    """Runs one model. `infer` may be called from several threads."""

    name: str
    description: str
    workers = 1
    """How many calls it can serve at once."""
    preparing = False
    """Whether calls are waiting for a model to be converted or loaded."""
    converting = False
    """Whether that wait is for a compiler, and so may take many minutes."""
    degraded = ""
    """Why it runs on something slower than it should, if it does."""

    @abstractmethod
    def infer(self, batch: NDArray[Any]) -> Tensors:
        """The model's outputs, which the caller may keep."""

    def prepare(self, shape: tuple[int, ...]) -> None:  # noqa: B027
        """Do now whatever the first call with this input shape would have to wait for."""

    def close(self) -> None:  # noqa: B027
        """Release the model."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def relative_errors(found: Tensors, expected: Tensors) -> NDArray[Any]:
    """Each value's difference, relative to values above 1."""
    errors = [abs(a - b).ravel() / np.maximum(abs(b), 1).ravel() for a, b in zip(found, expected)]
    return np.concatenate(errors)


def check_agreement(
    found: Tensors, expected: Tensors, tolerance: float, who: str, *, percentile: float = 100
) -> float:
    """The largest error between two runs, or that at a percentile, which must be in tolerance."""
    found_shapes, expected_shapes = ([t.shape for t in run] for run in (found, expected))
    if found_shapes != expected_shapes:
        raise DisagreementError(
            f"{who} disagree on the output shapes: {found_shapes}, {expected_shapes}."
        )
    error = float(np.percentile(relative_errors(found, expected), percentile))
    if not error <= tolerance:
        raise DisagreementError(f"{who} disagree by {error:.2g}, where {tolerance:g} is allowed.")
    return error
