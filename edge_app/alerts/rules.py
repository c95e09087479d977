"""Rules: which subjects raise an alert, where and when."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Literal, Optional

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveInt

from edge_app.alerts.schedule import Days, Hours, is_scheduled
from edge_app.alerts.subjects import FEW_CLASSES, Anchor, Polygon, Subject
from edge_app.core.geometry import Size, size_of
from edge_app.core.schema import Fraction, Message, Names, Settings


def _check_area(corners: Polygon) -> Polygon:
    if len(corners) < 3 or not cv2.contourArea(cv2.convexHull(np.array(corners, np.float32))):
        raise ValueError("a zone needs three or more corners that are not in one line")
    return corners


Zone = Annotated[tuple[tuple[Fraction, Fraction], ...], AfterValidator(_check_area)]


class Rule(Settings):
    name: str = Field(min_length=1, description="Shown on screen and in every message.")
    labels: Names = Field(min_length=1, description="The labels that count, together.")
    models: Names = Field([], description="The models whose labels count; all if empty.")
    without: Names = Field([], description="Only those that have none of these labels on them.")
    satisfied_by: Optional[Names] = Field(
        None, description="The labels that comply; a small model's other labels if unset."
    )
    cameras: Names = Field([], description="The cameras that it applies to; all if empty.")
    zone: Optional[Zone] = Field(
        None, description="Corners as fractions of the picture. A box's anchor must be inside."
    )
    anchor: Anchor = Field(
        "centre", description="The point of a box that the zone tests; bottom is the feet."
    )
    crosses: Optional[str] = Field(None, description="Only those that have just crossed this line.")
    direction: Literal["in", "out", "both"] = Field("both", description="Which way.")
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
    days: Days = Field([], description="Such as mon-fri; every day if empty.")
    outputs: Optional[Names] = Field(None, description="The outputs that it fires; all if unset.")
    message: Optional[Message] = Field(None, description="What the door sign says.")

    def fires(self, output_name: str) -> bool:
        return self.outputs is None or output_name in self.outputs

    def reads(self, model: str, labels: Sequence[str]) -> bool:
        """Whether it takes any notice of this model, which has these labels."""
        is_named = not self.models or model in self.models
        return is_named and not set(self.labels).isdisjoint(labels)

    def satisfying(self, labels: Sequence[str]) -> Sequence[str]:
        """Of a model's labels, those that comply. `person` is the wearer, and never a state."""
        if self.satisfied_by is not None:
            return self.satisfied_by
        if self.without or len(labels) > FEW_CLASSES or "person" in map(str.lower, self.labels):
            return ()
        return [label for label in labels if label not in self.labels and label.lower() != "person"]

    def is_on_duty(self, clock: dt.datetime) -> bool:
        return is_scheduled(self.days, self.hours, clock)

    def covers(self, subject: Subject) -> bool:
        """Whether the subject is from the right model and in the right place."""
        if self.models and subject.model not in self.models:
            return False
        if subject.region is not None:
            return self._share_of_zone(subject.region) >= self.min_share
        if subject.box is None:
            return subject.zone == self.zone
        if self.min_size_pixels and subject.shorter_side_pixels < self.min_size_pixels:
            return False
        if not self.zone:
            return True
        point = subject.anchor_point(self.anchor)
        return cv2.pointPolygonTest(_contour(self.zone), point, False) >= 0

    def _share_of_zone(self, region: NDArray[np.bool_]) -> float:
        inside = region[_zone_mask(self.zone, size_of(region))] if self.zone else region
        return np.count_nonzero(inside) / inside.size


@lru_cache(maxsize=1024)
def _contour(zone: Polygon) -> NDArray[np.float32]:
    return np.array(zone, np.float32)


@lru_cache(maxsize=256)
def _zone_mask(zone: Polygon, size: Size) -> NDArray[np.bool_]:
    mask = np.zeros(size[::-1], np.uint8)
    corners = np.minimum(np.multiply(zone, size), np.subtract(size, 1)).astype(np.int32)
    cv2.fillPoly(mask, [corners], (1,))
    return mask.view(bool)
