"""Line counting: which tracks cross a line, and which way."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from edge_app.alerts.subjects import Anchor, Polygon, Subject
from edge_app.core.schema import Fraction, Names, Settings

Direction = Literal["in", "out"]

MARGIN_SHARE = 0.15
"""Hysteresis: a track has crossed once it is this share of its box's shorter side past the line.
More ignores a wider sway on the line, and misses those who turn back just beyond it."""


def _check_length(points: Polygon) -> Polygon:
    if len(points) != 2 or points[0] == points[1]:
        raise ValueError("a line needs two different points")
    return points


class Line(Settings):
    """With its first point at the top, `in` is from left to right. Swap them to reverse that."""

    name: str = Field(min_length=1, description="Shown on screen and in every count.")
    points: Annotated[tuple[tuple[Fraction, Fraction], ...], AfterValidator(_check_length)] = Field(
        description="Its two ends, as fractions of the picture."
    )
    labels: Names = Field([], description="The labels that count, together; all if empty.")
    cameras: Names = Field([], description="The cameras that it applies to; all if empty.")
    anchor: Anchor = Field("centre", description="The point of a box that has to cross.")


class Crossing(NamedTuple):
    track: int
    line: str
    direction: Direction


@dataclass
class _Passage:
    side: Direction
    """Where it last clearly was."""
    offset_pixels: float
    along: float
    is_between_ends: bool = True
    """Whether it last went over the line itself, and not round one of its ends."""
    counted: set[Direction] = field(default_factory=set)


class LineCounter:
    """Each track counts at most once in each direction."""

    def __init__(self, line: Line) -> None:
        self.line = line
        self._passages: dict[int, _Passage] = {}

    def update(self, subjects: Sequence[Subject]) -> list[Crossing]:
        passages, crossings = {}, []
        for subject in subjects:
            if not subject.box:
                continue
            offset, along = self._place_of(subject)
            side: Direction = "in" if offset > 0 else "out"
            passage = self._passages.get(subject.id) or _Passage(side, offset, along)
            passages[subject.id] = passage
            if (offset > 0) != (passage.offset_pixels > 0):
                share = passage.offset_pixels / (passage.offset_pixels - offset)
                passage.is_between_ends = 0 <= passage.along + share * (along - passage.along) <= 1
            passage.offset_pixels, passage.along = offset, along
            if side == passage.side:
                continue
            is_clear = abs(offset) >= MARGIN_SHARE * subject.shorter_side_pixels
            if is_clear and self._is_wanted(subject):
                passage.side = side
                if passage.is_between_ends and side not in passage.counted:
                    passage.counted.add(side)
                    crossings.append(Crossing(subject.id, self.line.name, side))
        self._passages = passages
        return crossings

    def _is_wanted(self, subject: Subject) -> bool:
        return bool(subject.score_for(self.line.labels or list(subject.scores)))

    def _place_of(self, subject: Subject) -> tuple[float, float]:
        """Its distance from the line, positive on the `in` side, and its share of the way along."""
        (start_x, start_y), (end_x, end_y) = self.line.points
        (width, height), (x, y) = subject.frame_size, subject.anchor_point(self.line.anchor)
        across, down = (end_x - start_x) * width, (end_y - start_y) * height
        x, y = (x - start_x) * width, (y - start_y) * height
        length = math.hypot(across, down)
        return (x * down - y * across) / length, (x * across + y * down) / length**2
