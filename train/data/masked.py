"""Crops of a picture and its mask, moved alike, and DropBlock's masks."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.core.geometry import Size, size_of
from edge_app.core.images import Picture
from edge_app.datasets.masks import UNLABELLED
from edge_app.preprocess.cpu import PAD_GREY
from train.data.colour import degrade, vary_colour


@dataclass(frozen=True)
class JointAugmentation:
    """The recipe's keys of the same names."""

    crop_size: int
    scale_jitter: float
    rotate_degrees: float
    perspective: float
    flip: bool
    colour_jitter: float
    degrade: float

    def __call__(
        self, picture: Picture, mask: Picture, size_in_use: Size, random: np.random.Generator
    ) -> tuple[Picture, Picture]:
        """A crop at about the scale at which the whole picture would measure `size_in_use`."""
        view = self._view(size_in_use, random)
        crop = Size(self.crop_size, self.crop_size)

        def warp(source: Picture, method: int, outside: int) -> Picture:
            matrix = _shift(-0.5) @ view @ np.diag([*np.divide(size_in_use, size_of(source)), 1])
            moved = cv2.warpPerspective(
                source, matrix @ _shift(0.5), crop, flags=method, borderValue=(outside,) * 3
            )
            return np.asarray(moved, np.uint8)

        picture = vary_colour(warp(picture, cv2.INTER_LINEAR, PAD_GREY), random, self.colour_jitter)
        return degrade(picture, random, self.degrade), warp(mask, cv2.INTER_NEAREST, UNLABELLED)

    def _view(self, size: Size, random: np.random.Generator) -> NDArray[np.float64]:
        """From the picture to the crop: a shift, a scale, a flip, a turn and a tilt."""
        scale = (1 + self.scale_jitter) ** random.uniform(-0.6, 1)
        slack = np.maximum(np.divide(size, 2) - self.crop_size / 2 / scale, 0)
        # Drawn too wide and then held in, so that the edges are seen as often as the rest.
        centre = np.divide(size, 2) + slack * np.clip(random.uniform(-1.5, 1.5, 2), -1, 1)
        angle = math.radians(random.triangular(-1, 0, 1) * self.rotate_degrees)
        mirror = -1 if self.flip and random.random() < 0.5 else 1
        cos, sin = scale * math.cos(angle), scale * math.sin(angle)
        tilt = random.uniform(-1, 1, 2) * self.perspective / self.crop_size * scale
        about_centre = np.array([[mirror * cos, -sin, 0], [mirror * sin, cos, 0], [*tilt, 1]])
        return _shift(self.crop_size / 2) @ about_centre @ _shift(-centre)


def _shift(by: float | NDArray[np.float64]) -> NDArray[np.float64]:
    matrix = np.eye(3)
    matrix[:2, 2] = by
    return matrix


def drop_blocks(
    shape: tuple[int, int, int, int], share: float, side: int, random: np.random.Generator
) -> NDArray[np.float32]:
    """A factor for each value of a feature map: 0 in squares that cover about `share` of it.

    The rest are raised to keep the mean at 1 (Ghiasi, Lin and Le, 2018).
    """
    count, channels, rows, columns = shape
    side = max(min(side, rows // 2, columns // 2), 1)
    keep = np.ones(shape, np.float32)
    blocks = round(share * keep.size / side**2)
    plane = random.integers(count * channels, size=blocks)
    top, left = (random.integers(length - side + 1, size=blocks) for length in (rows, columns))
    square = (np.arange(side)[:, None] * columns + np.arange(side)).ravel()
    keep.ravel()[((plane * rows + top) * columns + left)[:, None] + square] = 0
    keep /= max(keep.mean(), 1e-6)
    return keep
