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


class Runtime(ABC):
    """Runs one model. `infer` may be called from several threads."""

    name: str
    description: str
    workers = 1
    """How many calls it can serve at once."""
    preparing = False
    """Whether calls are waiting for a conversion."""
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


def check_agreement(found: Tensors, expected: Tensors, tolerance: float, who: str) -> float:
    """The largest difference between two runs, relative to values above 1.

    Raises ModelError beyond `tolerance`: a conversion can succeed and still be wrong.
    """
    found_shapes, expected_shapes = ([t.shape for t in run] for run in (found, expected))
    if found_shapes != expected_shapes:
        raise ModelError(f"{who} disagree on the output shapes: {found_shapes}, {expected_shapes}.")
    errors = [np.max(abs(a - b) / np.maximum(abs(b), 1)) for a, b in zip(found, expected)]
    worst = float(np.max(errors))
    if not worst <= tolerance:
        raise ModelError(f"{who} disagree by {worst:.2g}, where {tolerance:g} is allowed.")
    return worst
