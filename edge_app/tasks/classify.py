"""Scene classification."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from edge_app.errors import ModelError
from edge_app.images import Picture
from edge_app.preprocess.cpu import place
from edge_app.preprocess.geometry import centre_crop, size_of
from edge_app.runtime.base import Runtime
from edge_app.spec import ModelSpec


class Classifier:
    """Gives each class's probability for the middle of a picture."""

    def __init__(self, spec: ModelSpec, runtime: Runtime, min_score: float = 0) -> None:
        self.spec = spec
        self.runtime = runtime

    def __call__(self, picture: Picture) -> NDArray[np.float32]:
        placement = centre_crop(
            size_of(picture), self.spec.input.shapes[0], self.spec.input.crop_share
        )
        logits = self.runtime.infer(place(picture, placement, smooth=True)[None])[0][0]
        if logits.shape != (len(self.spec.labels),):
            raise ModelError(
                f"The model's output {logits.shape} does not fit the {len(self.spec.labels)} labels in its model.yaml."
            )
        odds: NDArray[np.float32] = np.exp(logits - logits.max(), dtype=np.float32)
        return odds / odds.sum()
