"""The picture that is stored with an event."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.alerts.results import Event
from edge_app.core.colours import RED
from edge_app.core.geometry import Size, size_of
from edge_app.core.images import Picture
from edge_app.outputs.drawing import shrunk

WIDTH = 640
PIXELATED_BLOCKS = 6


def snapshot(event: Event, *, pixelated: bool) -> Picture:
    """A small copy of the frame, with the offender outlined.

    With `pixelated`, everything that might be an object is hidden, and so is a segmenter's region.
    """
    canvas, scale = shrunk(event.frame.picture, WIDTH)
    subject = event.subject
    if pixelated:
        hidden = [np.multiply(box, scale) for box in event.result.all_boxes]
        if subject.region is not None:
            hidden.extend(_patches(subject.region, size_of(canvas)))
        # Small boxes first, so that none is left finer than a larger one that overlaps it.
        for box in sorted(hidden, key=lambda box: box[2] - box[0]):
            _pixelate(canvas, *box)
    if subject.box:
        left, top, right, bottom = (round(edge * scale) for edge in subject.box)
        cv2.rectangle(canvas, (left, top), (right, bottom), RED, 2)
    return canvas


def _patches(region: NDArray[np.bool_], size: Size) -> NDArray[np.float64]:
    """A box round each separate piece of the region, in a picture of this size."""
    stats = cv2.connectedComponentsWithStats(region.view(np.uint8))[2][1:]
    corners = np.hstack((stats[:, :2], stats[:, :2] + stats[:, 2:4]))
    return np.asarray(corners * np.tile(np.divide(size, size_of(region)), 2))


def _pixelate(canvas: Picture, left: float, top: float, right: float, bottom: float) -> None:
    margin = 0.15 * max(right - left, bottom - top) + 1
    area = canvas[
        max(int(top - margin), 0) : int(bottom + margin) + 1,
        max(int(left - margin), 0) : int(right + margin) + 1,
    ]
    if area.size:
        blocks = cv2.resize(area, (PIXELATED_BLOCKS,) * 2, interpolation=cv2.INTER_AREA)
        area[:] = cv2.resize(blocks, size_of(area), interpolation=cv2.INTER_NEAREST)
