"""Scene classification."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_app.bundles.decoders import softmax
from edge_app.core.errors import ModelError
from edge_app.core.images import Content
from edge_app.preprocess.tensor import prepare
from edge_app.tasks.base import Task


@dataclass(frozen=True, eq=False)
class Classification:
    """What a picture shows.

    >>> scene = Classification(np.array([0.25, 0.75]), ("sea", "harbor"))
    >>> scene.label, scene.confidence
    ('harbor', 0.75)
    """

    probabilities: NDArray[np.float32]
    """[classes]"""
    class_names: Sequence[str]

    @property
    def class_id(self) -> int:
        return int(self.probabilities.argmax())

    @property
    def label(self) -> str:
        return self.class_names[self.class_id]

    @property
    def confidence(self) -> float:
        return float(self.probabilities.max())


class Classifier(Task):
    """Gives each class's probability for the middle of a picture."""

    def __call__(self, content: Content) -> Classification:
        batch, _ = prepare(content, self.spec.input, self.resize)
        logits = self.runtime.infer(batch)[0][0]
        if logits.shape != (len(self.spec.labels),):
            raise ModelError(
                f"The model's output {logits.shape} does not fit the "
                f"{len(self.spec.labels)} labels in its model.yaml."
            )
        return Classification(softmax(logits), self.spec.labels)
