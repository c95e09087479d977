"""Preprocessing with OpenCV."""

from __future__ import annotations

from typing import Protocol

import cv2
import numpy as np

from edge_app.core.geometry import Placement, Size
from edge_app.core.images import Content, Picture, is_on_device, pixels_of

PAD_GREY = 114


class Resizer(Protocol):
    """What `resize_and_pad` is, whichever unit does the work."""

    def __call__(
        self, content: Content, placement: Placement, *, smooth: bool = False
    ) -> Picture: ...


def resize_and_pad(content: Content, placement: Placement, *, smooth: bool = False) -> Picture:
    """Resize the placement's crop into its paste area, on a grey canvas.

    `smooth` averages every source pixel. That is slower, and keeps fine textures from aliasing.
    """
    crop, paste = placement.crop, placement.paste
    canvas = bordered_canvas(placement)
    if is_on_device(content):
        canvas[paste.slices] = content.part(crop, Size(paste.width, paste.height))
        return canvas
    method = cv2.INTER_AREA if smooth and crop.width > paste.width else cv2.INTER_LINEAR
    cv2.resize(
        pixels_of(content)[crop.slices], paste[2:], canvas[paste.slices], interpolation=method
    )
    return canvas


def bordered_canvas(placement: Placement) -> Picture:
    """Grey round the paste area, which is left for the caller to fill."""
    left, top, width, height = placement.paste
    canvas = np.empty((placement.target.height, placement.target.width, 3), np.uint8)
    canvas[:top] = canvas[top + height :] = PAD_GREY
    if width < placement.target.width:
        canvas[:, :left] = canvas[:, left + width :] = PAD_GREY
    return canvas
