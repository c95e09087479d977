"""Strong augmentation for a classifier that has only some dozens of pictures a class."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.core.geometry import size_of
from edge_app.core.images import Picture

ZOOM_RANGE = 0.75, 1.35


def turned_and_scaled(picture: Picture, random: np.random.Generator) -> Picture:
    """About its centre, with the corners filled by reflection."""
    size = size_of(picture)
    zoom = math.exp(random.uniform(*np.log(ZOOM_RANGE)))
    matrix = cv2.getRotationMatrix2D(
        (size.width / 2, size.height / 2), random.uniform(-180, 180), zoom
    )
    turned = cv2.warpAffine(
        picture, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    return np.asarray(turned, np.uint8)


def mixed(
    pictures: Sequence[Picture],
    targets: NDArray[np.float32],
    random: np.random.Generator,
    chance: float,
) -> tuple[list[Picture], NDArray[np.float32]]:
    """Mixup or CutMix of each square picture with the last. `targets` is [pictures, classes]."""
    new_pictures, new_targets = list(pictures), targets.copy()
    for row, picture in enumerate(pictures):
        if not chance or random.random() >= chance:
            continue
        other, share = pictures[row - 1], random.uniform(0, 0.5)
        if random.random() < 0.5:
            blend = cv2.addWeighted(picture, 1 - share, other, share, 0)
        else:
            side = round(len(picture) * math.sqrt(share))
            top, left = random.integers(len(picture) - side + 1, size=2)
            patch = np.s_[top : top + side, left : left + side]
            blend, share = picture.copy(), (side / len(picture)) ** 2
            blend[patch] = other[patch]
        new_pictures[row] = np.asarray(blend, np.uint8)
        new_targets[row] += share * (targets[row - 1] - targets[row])
    return new_pictures, new_targets
