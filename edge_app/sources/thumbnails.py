"""Cheap looks at a thumbnail: has anything moved, and is the camera really seeing?"""

from __future__ import annotations

import cv2
import numpy as np

from edge_app.core.images import Content, Jpeg, Picture, pixels_of

THUMBNAIL_SIZE = (160, 96)
MOVED_LEVELS = 14
MOVED_PIXELS = 12
"""Motion is this many thumbnail pixels changing by MOVED_LEVELS: about one distant face."""
BACKGROUND_SECONDS = 0.1
DARK_LEVEL = 20
DARK_SECONDS = 3.0


def thumbnail(content: Content) -> Picture:
    """Small and grey. Each pixel averages 16 of the picture's, which quietens sensor noise."""
    width, height = THUMBNAIL_SIZE
    grey = None
    if isinstance(content, Jpeg):  # At a quarter of the size, most of the decoding is skipped.
        grey = cv2.imdecode(np.frombuffer(content.data, np.uint8), cv2.IMREAD_REDUCED_GRAYSCALE_4)
    if grey is None:
        grey = cv2.cvtColor(
            cv2.resize(pixels_of(content), (2 * width, 2 * height)), cv2.COLOR_BGR2GRAY
        )
    return np.asarray(cv2.resize(grey, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA), np.uint8)


class MotionSensor:
    """Compares with the picture of about BACKGROUND_SECONDS ago, whatever the frame rate."""

    def __init__(self) -> None:
        self._background: np.ndarray | None = None
        self._seconds = 0.0

    def update(self, small: Picture, seconds: float) -> bool:
        elapsed, self._seconds = seconds - self._seconds, seconds
        if self._background is None:
            self._background = small.astype(np.float32)
            return True
        change = small - self._background
        self._background += change * min(elapsed / BACKGROUND_SECONDS, 1)
        return bool(np.count_nonzero(abs(change) > MOVED_LEVELS) >= MOVED_PIXELS)


class PictureCheck:
    """Notices a camera that still sends frames but shows nothing, or shows the same for ever."""

    def __init__(self, frozen_seconds: float) -> None:
        self._frozen_seconds = frozen_seconds
        self._last = b""
        self._changed_at = 0.0
        self._lit_at: float | None = None

    def update(self, small: Picture, seconds: float) -> str:
        """What is wrong, if anything. A clock burnt into a black picture is not light."""
        if self._lit_at is None or np.count_nonzero(small > DARK_LEVEL) > small.size // 50:
            self._lit_at = seconds
        if (pixels := small.tobytes()) != self._last:
            self._last, self._changed_at = pixels, seconds
        if seconds - self._lit_at >= DARK_SECONDS:
            return "The picture is black. Check the lens and the light."
        if self._frozen_seconds and seconds - self._changed_at >= self._frozen_seconds:
            return "The picture is frozen. Restart the camera."
        return ""
