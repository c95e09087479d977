"""Rules: which subjects raise an alert, and for how long."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Literal, Optional

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveInt

from edge_app.alerts.subjects import HYSTERESIS, Subject
from edge_app.core.geometry import Size, size_of
from edge_app.core.schema import Fraction, Names, Settings, as_list

CONFIRM_SECONDS = 0.4
"""A subject needs a rule's whole score for this long, so that one lucky frame raises nothing."""


def _parse_hours(span: object) -> tuple[int, int]:
    match = re.fullmatch(r"(\d\d?):([0-5]\d)\s*[-\u2013]\s*(\d\d?):([0-5]\d)", str(span).strip())
    start, end = (int(match[n]) * 60 + int(match[n + 1]) for n in (1, 3)) if match else (0, 0)
    if start == end or max(start, end) > 24 * 60:
        raise ValueError(f"'{span}' is not a span of the day, such as 08:00-18:00")
    return start, end


def _check_area(corners: list[tuple[float, float]]) -> list[tuple[float, float]]:
    if len(corners) < 3 or not cv2.contourArea(cv2.convexHull(np.array(corners, np.float32))):
        raise ValueError("a zone needs three or more corners that are not in one line")
    return corners


Hours = Annotated[
    list[Annotated[tuple[int, int], BeforeValidator(_parse_hours)]], BeforeValidator(as_list)
]
Zone = Annotated[list[tuple[Fraction, Fraction]], AfterValidator(_check_area)]


class Rule(Settings):
    name: str = Field(min_length=1, description="Shown on screen and in every message.")
    labels: Names = Field(min_length=1, description="The labels that count, from any model.")
    cameras: Names = Field([], description="The cameras that it applies to; all if empty.")
    zone: Optional[Zone] = Field(
        None, description="Corners as fractions of the picture. A box's centre must be inside."
    )
    min_score: Optional[Fraction] = Field(
        None, description="The lowest mean score; the model's own if unset."
    )
    min_size_pixels: NonNegativeFloat = Field(
        0, description="The shortest side of a box, in source pixels."
    )
    min_share: float = Field(
        0.01, gt=0, le=1, description="For a segmenter, how much of the zone a label must cover."
    )
    count: PositiveInt = Field(1, description="How many must be there at once.")
    dwell_seconds: NonNegativeFloat = Field(
        0.4, description="How long each must stay before it counts."
    )
    hold_seconds: NonNegativeFloat = Field(
        1.5, description="How long the alert lasts after they have gone."
    )
    cooldown_seconds: NonNegativeFloat = Field(
        0, description="After an event, no new event or alert for this long."
    )
    event_per: Literal["object", "alert"] = Field(
        "object", description="alert makes one event for each alert, or for each single picture."
    )
    hours: Hours = Field(
        [], description="Local times such as 08:00-18:00 or 22:00-06:00; always if empty."
    )
    outputs: Optional[Names] = Field(None, description="The outputs that it fires; all if unset.")

    def fires(self, output_name: str) -> bool:
        return self.outputs is None or output_name in self.outputs

    def is_on_duty(self, clock: dt.time) -> bool:
        minute = clock.hour * 60 + clock.minute
        return not self.hours or any(
            start <= minute < end if start < end else not end <= minute < start
            for start, end in self.hours
        )

    def covers(self, subject: Subject, size: Size) -> bool:
        """Whether the subject has a label of this rule's and is in the right place."""
        if subject.label not in self.labels:
            return False
        if subject.region is not None:
            return self._share_of_zone(subject.region) >= self.min_share
        if subject.box is None:
            return True
        left, top, right, bottom = subject.box
        if min(right - left, bottom - top) < self.min_size_pixels:
            return False
        centre = (left + right) / 2 / size.width, (top + bottom) / 2 / size.height
        return not self.zone or cv2.pointPolygonTest(self._outline, centre, False) >= 0

    def _share_of_zone(self, region: NDArray[np.bool_]) -> float:
        inside = region[_zone_mask(tuple(self.zone), size_of(region))] if self.zone else region
        return np.count_nonzero(inside) / inside.size

    @cached_property
    def _outline(self) -> np.ndarray:
        return np.array(self.zone, np.float32)


@lru_cache(maxsize=256)
def _zone_mask(zone: tuple[tuple[float, float], ...], size: Size) -> NDArray[np.bool_]:
    mask = np.zeros(size[::-1], np.uint8)
    corners = np.minimum(np.multiply(zone, size), np.subtract(size, 1)).astype(np.int32)
    cv2.fillPoly(mask, [corners], (1,))
    return mask.view(bool)


class RuleState:
    """One rule on one camera. `min_score` is the rule's own, or else the model's."""

    def __init__(self, rule: Rule, min_score: float) -> None:
        self.rule = rule
        self.active = False
        self._min_score = min_score
        self._since: dict[int, float] = {}
        self._confirmed: set[int] = set()
        self._reported: set[int] = set()
        self._met_seconds = self._event_seconds = -math.inf

    def update(
        self,
        subjects: Sequence[Subject],
        size: Size,
        seconds: float,
        clock: dt.time,
        *,
        at_once: bool = False,
    ) -> list[Subject]:
        """Advance to `seconds`, and give the subjects that make an event now. Each does so once.

        `at_once` is for a single picture, which has no past to dwell in or future to hold for.
        """
        rule = self.rule
        dwell_seconds, hold_seconds = (0, 0) if at_once else (rule.dwell_seconds, rule.hold_seconds)
        matching = [
            subject
            for subject in (subjects if rule.is_on_duty(clock) else ())
            if rule.covers(subject, size)
            and subject.score
            >= self._min_score * (HYSTERESIS if subject.id in self._confirmed else 1)
        ]
        self._since = {s.id: self._since.get(s.id, seconds) for s in matching}
        # A segmenter's class never leaves, so it is new again once its alert is over.
        self._reported.intersection_update(
            s.id for s in subjects if self.active or s.region is None
        )
        # Time counts only up to the last sighting, so a face that was glimpsed once never dwells.
        stays = [(s, s.seen_seconds - self._since[s.id]) for s in matching]
        self._confirmed = {s.id for s, stay in stays if stay >= min(dwell_seconds, CONFIRM_SECONDS)}
        dwelling = [s for s, stay in stays if stay >= dwell_seconds]

        is_cool = seconds - self._event_seconds >= rule.cooldown_seconds
        if len(dwelling) < rule.count or not (self.active or is_cool):
            self.active = self.active and seconds - self._met_seconds < hold_seconds
            return []
        is_ongoing = self.active and not at_once
        self.active, self._met_seconds = True, seconds
        new = [subject for subject in dwelling if subject.id not in self._reported]
        if rule.event_per == "alert":
            new = [] if is_ongoing else dwelling[:1]
        if not new or not is_cool:
            return []
        self._reported.update(subject.id for subject in new)
        self._event_seconds = seconds
        return new[:1] if rule.count > 1 or rule.cooldown_seconds else new
