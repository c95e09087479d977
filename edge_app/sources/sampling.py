"""Picks the frames that may be analysed, and notes what their thumbnails show."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from edge_app.core.waiting import RateLimit
from edge_app.sources.base import Frame
from edge_app.sources.tampering import TamperCheck
from edge_app.sources.thumbnails import Background, BackgroundModel, MotionSensor, thumbnail

CHECKS_PER_SECOND = 1
"""For the background and for tampering, which change slowly."""
QUIET_SECONDS = 5.0
"""A picture is quiet once nothing has moved in it for this long."""
QUIET_PER_SECOND = 5
"""How often motion is then sensed. Fewer costs less, and notices an arrival later."""


@dataclass(frozen=True)
class FeedFrame:
    frame: Frame
    index: int
    """Counts dropped frames too."""
    seconds: float
    is_sample: bool = True
    """Whether it may be analysed. The others are only shown."""
    moving: bool | None = None
    """None where motion is not sensed, and every sample is wanted."""
    background: Background | None = None
    flaw: str = ""
    """What has been wrong with the picture lately, if anything."""
    is_quiet: bool = False

    def in_place_of(self, dropped: FeedFrame) -> FeedFrame:
        """This frame, owed the look that the one before it never got."""
        if not dropped.is_sample:
            return self
        moving = self.moving if dropped.moving is None else dropped.moving or bool(self.moving)
        return replace(self, is_sample=True, moving=moving)


class Sampler:
    """Takes `per_second` samples, or with None every frame.

    It takes fewer of a quiet picture, but not under `min_per_second`.
    """

    def __init__(
        self,
        per_second: float | None = None,
        *,
        min_per_second: float = 0,
        sense_motion: bool = False,
        tamper_check: TamperCheck | None = None,
    ) -> None:
        self._samples = RateLimit(per_second)
        self._quiet_samples = RateLimit(max(QUIET_PER_SECOND, min_per_second))
        self._moved_seconds = math.inf
        self._checks = RateLimit(CHECKS_PER_SECOND)
        self._motion = MotionSensor() if sense_motion else None
        self._tamper_check = tamper_check
        self._scene = BackgroundModel()
        self._flaw = ""

    def describe(self, frame: Frame, index: int, seconds: float) -> FeedFrame:
        if frame.path:
            return FeedFrame(frame, index, seconds)
        is_quiet, moving = seconds - self._moved_seconds >= QUIET_SECONDS, None
        is_sample = self._samples.take(seconds) and (
            not is_quiet or self._quiet_samples.take(seconds)
        )
        is_checked = is_sample and self._checks.take(seconds)
        if is_checked or (is_sample and self._motion):
            small = thumbnail(frame.content)
            moving = self._motion.update(small, seconds) if self._motion else None
            if moving:
                self._moved_seconds, is_quiet = seconds, False
            if is_checked:
                self._scene.update(small, seconds)
                self._flaw = self._tamper_check.update(small, seconds) if self._tamper_check else ""
        return FeedFrame(
            frame, index, seconds, is_sample, moving, self._scene.background, self._flaw, is_quiet
        )
