"""Preprocessing with OpenCV."""

from __future__ import annotations

import cv2
import numpy as np

from edge_app.images import Picture
from edge_app.preprocess.geometry import Placement

PAD_GREY = 114


def place(picture: Picture, placement: Placement, *, smooth: bool = False) -> Picture:
    """Resize the placement's crop into its paste area, on a grey canvas.

    `smooth` averages every source pixel. That is slower, and keeps fine textures from aliasing.
    """
    left, top, width, height = placement.paste
    canvas = np.empty((placement.target.height, placement.target.width, 3), np.uint8)
    canvas[:top] = canvas[top + height :] = PAD_GREY
    canvas[:, :left] = canvas[:, left + width :] = PAD_GREY
    method = cv2.INTER_AREA if smooth and placement.crop.width > width else cv2.INTER_LINEAR
    cv2.resize(
        picture[placement.crop.slices],
        (width, height),
        canvas[placement.paste.slices],
        interpolation=method,
    )
    return canvas
