"""Semantic segmentation."""

from __future__ import annotations

import cv2
import numpy as np

from edge_app.core.errors import ModelError
from edge_app.core.geometry import Size
from edge_app.core.images import Content, Picture
from edge_app.preprocess.tensor import prepare
from edge_app.tasks.base import Task


class Segmenter(Task):
    """Gives each pixel's class number, for the whole picture but at the model's resolution."""

    def __call__(self, content: Content) -> Picture:
        batch, placement = prepare(content, self.spec.input, self.resize)
        logits = self.runtime.infer(batch)[0][0]
        if logits.shape != (len(self.spec.labels), *placement.target[::-1]):
            raise ModelError(
                f"The model's output {logits.shape} does not fit the input and the "
                f"{len(self.spec.labels)} labels in its model.yaml."
            )
        rows, columns = placement.paste.slices
        return np.asarray(logits[:, rows, columns].argmax(axis=0), np.uint8)


def resized_map(class_map: Picture, size: Size) -> Picture:
    return np.asarray(cv2.resize(class_map, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
