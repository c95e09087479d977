"""The picture that is stored with an event."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.core.colours import RED
from edge_app.core.geometry import Box, Size, size_of
from edge_app.core.images import Picture
from edge_app.outputs.drawing import shrunk
from edge_app.outputs.messages import Evidence
from edge_app.sources.thumbnails import foreground, thumbnail

WIDTH = 640
GRID_BLOCKS = 40
"""Along the picture's longer side, wherever it is not known to be background."""
BOX_BLOCKS = 6
"""Along each side of what a model saw, which hides a face that fills the picture too."""
MARGIN = np.ones((7, 7), np.uint8)
"""In thumbnail pixels. It covers the parts of a face that happen to match what is behind them."""


def snapshot(evidence: Evidence, outlined: Box | None, *, pixelated: bool) -> Picture:
    """A small copy of the frame, with one box outlined."""
    canvas, scale = shrunk(evidence.frame.picture, WIDTH)
    if pixelated:
        hide_faces(canvas, evidence)
    if outlined:
        left, top, right, bottom = (round(edge * scale) for edge in outlined)
        cv2.rectangle(canvas, (left, top), (right, bottom), RED, 2)
    return canvas


def hide_faces(canvas: Picture, evidence: Evidence) -> None:
    """Keep sharp only what is known to be still background, since a detector may miss a face."""
    size = size_of(canvas)
    block = max(max(size) / GRID_BLOCKS, 1)
    grid = Size(max(round(size.width / block), 1), max(round(size.height / block), 1))
    coarse = _in_blocks(canvas, grid)
    if evidence.background is None:
        canvas[:] = coarse
    else:
        unknown = foreground(thumbnail(evidence.frame.content), evidence.background)
        cv2.copyTo(coarse, _filled(cv2.dilate(unknown.view(np.uint8), MARGIN), grid, size), canvas)

    scale = size.width / size_of(evidence.frame.content).width
    boxes = [np.multiply(box, scale) for box in evidence.boxes]
    if evidence.region is not None:
        boxes.extend(_patches(evidence.region, size))
    # Small boxes first, so that none is left finer than a larger one that overlaps it.
    for left, top, right, bottom in sorted(boxes, key=lambda box: box[2] - box[0]):
        margin = 0.15 * max(right - left, bottom - top) + 1
        area = canvas[
            max(int(top - margin), 0) : int(bottom + margin) + 1,
            max(int(left - margin), 0) : int(right + margin) + 1,
        ]
        if area.size:
            across, down = (min(max(round(side / block), 1), BOX_BLOCKS) for side in size_of(area))
            area[:] = _in_blocks(area, Size(across, down))


def _in_blocks(picture: Picture, grid: Size) -> Picture:
    blocks = cv2.resize(picture, grid, interpolation=cv2.INTER_AREA)
    return np.asarray(
        cv2.resize(blocks, size_of(picture), interpolation=cv2.INTER_NEAREST), np.uint8
    )


def _filled(mask: cv2.typing.MatLike, grid: Size, size: Size) -> cv2.typing.MatLike:
    """Every block that the mask touches or encloses, at the picture's size."""
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    cv2.drawContours(mask, outlines, -1, (255,), cv2.FILLED)
    touched = cv2.resize(mask, grid, interpolation=cv2.INTER_AREA)
    return cv2.resize(touched, size, interpolation=cv2.INTER_NEAREST)


def _patches(region: NDArray[np.bool_], size: Size) -> NDArray[np.float64]:
    """A box round each separate piece of the region, in a picture of this size."""
    stats = cv2.connectedComponentsWithStats(region.view(np.uint8))[2][1:]
    corners = np.hstack((stats[:, :2], stats[:, :2] + stats[:, 2:4]))
    return np.asarray(corners * np.divide(size.per_edge, size_of(region).per_edge))
