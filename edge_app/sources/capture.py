"""What the sources that use OpenCV's VideoCapture share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from edge_app.core.images import MAX_PIXELS, Picture
from edge_app.sources.base import SourceError


@contextmanager
def capturing(
    what: str | int, backend: int, *, failure: str, options: dict[int, int] | None = None
) -> Iterator[cv2.VideoCapture]:
    """An open capture, or SourceError with the message `failure`."""
    capture = cv2.VideoCapture(what, backend, [n for pair in (options or {}).items() for n in pair])
    try:
        if not capture.isOpened():
            raise SourceError(failure)
        if (
            capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
            > MAX_PIXELS
        ):
            raise SourceError(
                f"Its pictures are over the limit of {MAX_PIXELS // 10**6} megapixels."
            )
        yield capture
    finally:
        capture.release()


def pictures(capture: cv2.VideoCapture) -> Iterator[Picture]:
    while (read := capture.read())[0]:
        yield np.asarray(read[1], np.uint8)


def stated_rate(capture: cv2.VideoCapture, default: float) -> float:
    rate = capture.get(cv2.CAP_PROP_FPS)
    return rate if 0 < rate <= 1000 else default
