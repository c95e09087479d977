"""Cheap looks at a thumbnail: has anything moved, and what never does?"""

from __future__ import annotations

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.core.geometry import Size
from edge_app.core.images import Content, LazyPicture, Picture, shrunk_grey

THUMBNAIL_SIZE = Size(160, 96)
MOVED_LEVELS = 14, 6
"""How far a pixel must change to have moved, in a well-lit picture and in the dimmest."""
MOVED_PIXELS = 10
"""Motion is this many thumbnail pixels changing: about one distant face."""
MOTION_MEMORY_SECONDS = 0.1
STILL_SECONDS = 60.0
"""What has not changed for this long is background. Nobody who waits at a door keeps so still."""
STILL_LEVELS = 4
_NEVER_STILL = -1000

Background = NDArray[np.int16]
"""A thumbnail of the empty scene. Where that has not been seen, it matches no grey level."""


def thumbnail(content: Content) -> Picture:
    if isinstance(content, LazyPicture):
        return content.grey(THUMBNAIL_SIZE)
    return shrunk_grey(content, THUMBNAIL_SIZE)


class MotionSensor:
    """Frame differencing against the recent past, whatever the frame rate."""

    def __init__(self) -> None:
        self._recent: Picture | None = None
        self._seconds = 0.0

    def update(self, small: Picture, seconds: float) -> bool:
        elapsed, self._seconds = seconds - self._seconds, seconds
        if self._recent is None:
            self._recent = small
            return True
        change = cv2.absdiff(small, self._recent)
        share = min(elapsed / MOTION_MEMORY_SECONDS, 1)
        self._recent = np.asarray(
            cv2.addWeighted(small, share, self._recent, 1 - share, 0), np.uint8
        )
        most, least = MOVED_LEVELS
        levels = min(max(cv2.mean(small)[0] / 6, least), most)
        return bool(np.count_nonzero(change > int(levels)) >= MOVED_PIXELS)


class BackgroundModel:
    """Learns the empty scene. What passes in front of it does not change what was learnt."""

    def __init__(self) -> None:
        shape = THUMBNAIL_SIZE.height, THUMBNAIL_SIZE.width
        self.background: Background = np.full(shape, _NEVER_STILL, np.int16)
        """Replaced and never changed, so that other threads may keep it."""
        self._levels = self.background
        self._since_seconds = np.full(shape, math.inf)

    def update(self, small: Picture, seconds: float) -> None:
        changed = foreground(small, self._levels)
        self._levels = np.where(changed, small, self._levels)
        self._since_seconds[changed] = seconds
        is_still = self._since_seconds <= seconds - STILL_SECONDS
        self.background = np.where(is_still, self._levels, self.background)


def foreground(small: Picture, background: Background) -> NDArray[np.bool_]:
    """The pixels of a thumbnail that are not known to show the background."""
    return np.asarray(abs(small - background) > STILL_LEVELS)
