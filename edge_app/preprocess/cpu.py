"""Preprocessing with OpenCV."""

from __future__ import annotations

import cv2
import numpy as np

from edge_app.images import Picture
from edge_app.preprocess.geometry import Placement

PAD_GREY = 114


def place(picture: Picture, placement: Placement) -> Picture:
    """Resize the placement's crop into its paste area, on a grey canvas."""
    left, top, width, height = placement.paste
    canvas = np.empty((placement.target.height, placement.target.width, 3), np.uint8)
    canvas[:top] = canvas[top + height :] = PAD_GREY
    canvas[:, :left] = canvas[:, left + width :] = PAD_GREY
    cv2.resize(picture[placement.crop.slices], (width, height), dst=canvas[placement.paste.slices])
    return canvas
