"""Scene classification."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from edge_app.core.errors import ModelError
from edge_app.core.images import Content
from edge_app.preprocess.tensor import prepare
from edge_app.tasks.base import Task


class Classifier(Task):
    """Gives each class's probability for the middle of a picture."""

    def __call__(self, content: Content) -> NDArray[np.float32]:
        batch, _ = prepare(content, self.spec.input, self.resize)
        logits = self.runtime.infer(batch)[0][0]
        if logits.shape != (len(self.spec.labels),):
            raise ModelError(
                f"The model's output {logits.shape} does not fit the "
                f"{len(self.spec.labels)} labels in its model.yaml."
            )
        return softmax(logits)


def softmax(logits: NDArray[np.floating]) -> NDArray[np.float32]:
    """Along the last axis."""
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float32)
    return np.asarray(exponentials / exponentials.sum(axis=-1, keepdims=True))
