"""A second, closer look at the part of a large frame in which something distant moves.

Shrunk to the detector's input, a face of 36 pixels in 1080p is 11 wide, and half are not proposed.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from edge_app.core.detections import Detections
from edge_app.core.geometry import WIDTH_STEP, Boxes, Rect, Size, box_sides, size_of
from edge_app.core.images import Content, Picture, is_on_device, pixels_of
from edge_app.sources.thumbnails import MOVED_LEVELS, THUMBNAIL_SIZE

MAX_WHOLE_SCALE = 0.4
"""A frame that is shrunk less than this, such as 720p, needs no closer look."""
ZOOMED_SCALE = 0.6
SMALL_PIXELS = 18
"""In the detector's input for the whole frame. It finds larger objects well enough there."""
MIN_CHANGED_PIXELS = 4
MIN_SHARE_INSIDE = 0.7
"""Of all that moves. In a busy scene no one part is worth the cost."""
EDGE_PIXELS = 2


def window_on(
    small: Picture, earlier: Picture, followed: Boxes, size: Size, scale: float
) -> Rect | None:
    """Round what differs between two thumbnails, or else round the `followed` boxes.

    `scale` is that of the whole frame in the detector's input.
    """
    rows, columns = np.nonzero(cv2.absdiff(small, earlier) > max(MOVED_LEVELS))
    points = (np.column_stack((columns, rows)) + 0.5) * np.divide(size, THUMBNAIL_SIZE)
    if len(points) < MIN_CHANGED_PIXELS:
        points = (followed[:, :2] + followed[:, 2:]) / 2
    if not len(points):
        return None
    sides = np.minimum(
        np.ceil(np.multiply(size, scale / ZOOMED_SCALE) / WIDTH_STEP) * WIDTH_STEP, size
    )
    start = np.clip((np.median(points, axis=0) - sides / 2) // 2 * 2, 0, size - sides)
    is_inside = ((points >= start) & (points < start + sides)).all(axis=1)
    return Rect(*map(int, (*start, *sides))) if is_inside.mean() >= MIN_SHARE_INSIDE else None


def is_small(xyxy: Boxes, scale: float) -> np.ndarray:
    return box_sides(xyxy).min(axis=1) * scale < SMALL_PIXELS


def look_closer(
    detect: Callable[[Picture], Detections], content: Content, window: Rect
) -> Detections:
    """In the frame's pixels, without what the window's own edges cut."""
    if is_on_device(content):
        found = detect(content.part(window, Size(window.width, window.height)))
    else:
        found = detect(pixels_of(content)[window.slices])
    start = np.array(window[:2])
    end = start + window[2:]
    xyxy = (found.xyxy + np.tile(start, 2)).astype(np.float32)
    is_cut = ((xyxy[:, :2] < start + EDGE_PIXELS) & (start > 0)) | (
        (xyxy[:, 2:] > end - EDGE_PIXELS) & (end < size_of(content))
    )
    return replace(found, xyxy=xyxy)[~is_cut.any(axis=1)]
