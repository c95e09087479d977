"""Tamper detection: a camera that still sends frames, but shows nothing or always the same."""

from __future__ import annotations

import cv2
import numpy as np

from edge_app.core.images import Picture

BLACK = "The picture is black. Check the lens and the light."
DAZZLED = "The picture is dazzled. Turn the camera away from the light."
COVERED = "The picture has no detail. Check that the lens is not covered."
BLURRED = "The picture is blurred. Clean the lens, and check its focus."
FROZEN = "The picture is frozen. Restart the camera."

PATIENCE_SECONDS = 3.0
"""Longer rides out autofocus and headlights, and tells later of a covered lens."""
DARK_LEVEL, BRIGHT_LEVEL = 20, 240
CAPTION_ROWS = 12
"""Cameras burn a sharp clock and name into this many rows at a thumbnail's top and bottom."""
EDGE_SHARE = 0.005
"""The share of the pixels that stand for a picture's strongest edges."""
MIN_CONTRAST_LEVELS = 3.0
MIN_SHARPNESS = 0.42
"""Fine contrast over coarse. It is about 1 in focus, and 0.3 under a blur of 10 pixels at 720p."""
MAX_NOISE_LEVELS = 4.0


class TamperCheck:
    """Without `check_lens`, only a black or a frozen picture counts."""

    def __init__(self, frozen_seconds: float, *, check_lens: bool) -> None:
        self._frozen_seconds = frozen_seconds
        self._check_lens = check_lens
        self._last = b""
        self._changed_at = 0.0
        self._clear_at: float | None = None

    def update(self, small: Picture, seconds: float) -> str:
        """What is wrong, if anything."""
        flaw = picture_flaw(small)
        if flaw != BLACK and not self._check_lens:
            flaw = ""
        if self._clear_at is None or not flaw:
            self._clear_at = seconds
        if (pixels := small.tobytes()) != self._last:
            self._last, self._changed_at = pixels, seconds
        if seconds - self._clear_at >= PATIENCE_SECONDS:
            return flaw
        if self._frozen_seconds and seconds - self._changed_at >= self._frozen_seconds:
            return FROZEN
        return ""


def picture_flaw(small: Picture) -> str:
    """Why nobody could be made out in this thumbnail, if nobody could."""
    scene = small[CAPTION_ROWS:-CAPTION_ROWS]
    if np.count_nonzero(scene > DARK_LEVEL) < scene.size // 50:
        return BLACK
    if np.count_nonzero(scene < BRIGHT_LEVEL) < scene.size // 6:
        return DAZZLED
    levels = scene.astype(np.float32)
    smooth = cv2.GaussianBlur(levels, (0, 0), 1)
    fine = np.sort(cv2.absdiff(levels, smooth), axis=None)
    coarse = np.sort(cv2.absdiff(smooth, cv2.GaussianBlur(levels, (0, 0), 3)), axis=None)
    edges = round(scene.size * EDGE_SHARE)
    contrast = coarse[-edges:].mean()
    if contrast < MIN_CONTRAST_LEVELS:
        return COVERED
    # Noise passes for fine detail. Its strongest is 24 times the level that a tenth stays under.
    noise = min(24 * fine[fine.size // 10], MAX_NOISE_LEVELS)
    return BLURRED if fine[-edges:].mean() - noise < MIN_SHARPNESS * contrast else ""
