"""Where a box will be: a constant-velocity Kalman filter, in seconds and in the box's own size."""

from __future__ import annotations

import math

from edge_app.core.geometry import Box

JITTER = 0.12
"""How far a detector's box strays from frame to frame, in box sizes."""
FIRST_SPEED = 3.0
"""How fast something that has been seen once may be going, in box sizes a second. A face at a
brisk walk covers eight."""
AGILITY = 0.8
"""How much its speed may change in a second. Higher follows turns, and swaps more crossers."""
SIZE_MEMORY_SECONDS = 0.15


class BoxFilter:
    """Both axes share one covariance, whose unit is the box's size."""

    def __init__(self, box: Box, seconds: float) -> None:
        left, top, right, bottom = box
        self.x, self.y = (left + right) / 2, (top + bottom) / 2
        self.width, self.height = max(right - left, 1e-3), max(bottom - top, 1e-3)
        self.x_speed = self.y_speed = 0.0
        self._seconds = seconds
        self._covariance = JITTER**2, 0.0, FIRST_SPEED**2

    @property
    def speed(self) -> float:
        """In box widths a second."""
        return math.hypot(self.x_speed, self.y_speed) / self.width

    def predict(self, seconds: float) -> tuple[float, float, float, float, float]:
        """The centre, the width and the height, and the variance of a detection's centre."""
        elapsed = seconds - self._seconds
        x, y = self.x + self.x_speed * elapsed, self.y + self.y_speed * elapsed
        return x, y, self.width, self.height, self._covariance_after(elapsed)[0] + JITTER**2

    def correct(self, box: Box, seconds: float) -> None:
        left, top, right, bottom = box
        elapsed = seconds - self._seconds
        x, y, _, _, variance = self.predict(seconds)
        position, shared, speed = self._covariance_after(elapsed)
        position_gain, speed_gain = position / variance, shared / variance
        x_error, y_error = (left + right) / 2 - x, (top + bottom) / 2 - y
        self.x, self.y = x + position_gain * x_error, y + position_gain * y_error
        self.x_speed += speed_gain * x_error
        self.y_speed += speed_gain * y_error
        kept = 1 - position_gain
        self._covariance = position * kept, shared * kept, speed - speed_gain * shared
        share = -math.expm1(-elapsed / SIZE_MEMORY_SECONDS)
        self.width += share * (max(right - left, 1e-3) - self.width)
        self.height += share * (max(bottom - top, 1e-3) - self.height)
        self._seconds = seconds

    def rescale(self, across: float, down: float) -> None:
        self.x, self.x_speed, self.width = (v * across for v in (self.x, self.x_speed, self.width))
        self.y, self.y_speed, self.height = (v * down for v in (self.y, self.y_speed, self.height))

    def _covariance_after(self, elapsed: float) -> tuple[float, float, float]:
        """The position's variance, its covariance with the speed, and the speed's variance."""
        position, shared, speed = self._covariance
        noise = AGILITY**2 * elapsed
        return (
            position + elapsed * (2 * shared + elapsed * (speed + noise / 3)),
            shared + elapsed * (speed + noise / 2),
            speed + noise,
        )
