"""Semantic segmentation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from edge_app.core.errors import ModelError
from edge_app.core.geometry import Size
from edge_app.core.images import Content, Picture
from edge_app.preprocess.tensor import prepare
from edge_app.tasks.base import Task


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The class of each part of a picture.

    >>> Segmentation(np.array([[0, 1, 1, 1]], np.uint8), ("sky", "road")).shares
    {'sky': 0.25, 'road': 0.75}
    """

    class_map: Picture
    """[height, width] of class numbers, for the whole picture but at the model's resolution."""
    class_names: Sequence[str]
    background: str | None = None

    @cached_property
    def shares(self) -> dict[str, float]:
        """How much of the picture each class covers, for those that cover any."""
        shares = np.bincount(self.class_map.ravel()) / self.class_map.size
        return {label: round(s, 4) for label, s in zip(self.class_names, shares.tolist()) if s}


class Segmenter(Task):
    def __call__(self, content: Content) -> Segmentation:
        batch, placement = prepare(content, self.spec.input, self.resize)
        logits = self.runtime.infer(batch)[0][0]
        if logits.shape != (len(self.spec.labels), *placement.target[::-1]):
            raise ModelError(
                f"The model's output {logits.shape} does not fit the input and the "
                f"{len(self.spec.labels)} labels in its model.yaml."
            )
        rows, columns = placement.paste.slices
        class_map = np.asarray(logits[:, rows, columns].argmax(axis=0), np.uint8)
        return Segmentation(class_map, self.spec.labels, self.spec.background)


def resized_map(class_map: Picture, size: Size) -> Picture:
    return np.asarray(cv2.resize(class_map, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
