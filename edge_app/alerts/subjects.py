"""What rules are tested against, and the vote that gives each its label."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from edge_app.core.geometry import Box, Size

Polygon = tuple[tuple[float, float], ...]
"""Corners, as fractions of the picture."""

Anchor = Literal["centre", "bottom", "top"]

ANCHOR_HEIGHTS = {"centre": 0.5, "bottom": 1.0, "top": 0.0}
FEW_CLASSES = 3
"""Up to this many are taken for states of one kind of object, such as `face` and `mask`."""
FIRST_VOTE_SECONDS = 0.1
HYSTERESIS = 0.6
"""A track's label, or a rule's match, survives on this share of the score that started it."""
MAJORITY = 0.65
"""The share of a track's evidence that a label needs. Below it the track is unknown."""


@dataclass
class Vote:
    """An exponential moving average (EMA) of each label's score, over `memory_seconds`.

    Frames count for the time that they cover, so the frame rate hardly changes the outcome. None
    counts for more than half of the memory, so one wrong frame after a pause decides nothing.
    """

    memory_seconds: float
    scores: dict[str, float] = field(default_factory=dict)
    """Replaced and never changed, so that subjects may keep it."""
    _weight: float = 0.0
    _seconds: float | None = None

    def cast(self, scores: Mapping[str, float], seconds: float) -> None:
        """Add one frame's scores. An empty vote says that nothing was seen."""
        elapsed = FIRST_VOTE_SECONDS if self._seconds is None else seconds - self._seconds
        fresh = -math.expm1(-min(max(elapsed / self.memory_seconds, 1e-6), 0.5))
        self._weight += fresh * (1 - self._weight)
        share = fresh / self._weight
        merged = {label: score * (1 - share) for label, score in self.scores.items()}
        for label, score in scores.items():
            merged[label] = merged.get(label, 0) + share * score
        self.scores, self._seconds = merged, seconds

    def leader(self) -> tuple[str, float]:
        return max(self.scores.items(), key=lambda pair: pair[1])


@dataclass(frozen=True)
class Subject:
    """A tracked object, a segmenter's class, or the scene, as one model last saw it."""

    id: int
    model: str
    seen_seconds: float
    scores: Mapping[str, float]
    """Each label's share of the vote. It is empty for an object that is too small to judge."""
    frame_size: Size
    box: Box | None = None
    label: str | None = None
    """The one that a track has settled on, if any."""
    region: NDArray[np.bool_] | None = None
    """Where a segmenter sees the class, over the whole picture."""
    zone: Polygon | None = None
    """The part of the picture that a classifier looked at, if not all of it."""

    @property
    def shorter_side_pixels(self) -> float:
        assert self.box
        left, top, right, bottom = self.box
        return min(right - left, bottom - top)

    def anchor_point(self, anchor: Anchor) -> tuple[float, float]:
        """As fractions of the picture."""
        assert self.box
        (left, top, right, bottom), size = self.box, self.frame_size
        height = top + (bottom - top) * ANCHOR_HEIGHTS[anchor]
        return (left + right) / 2 / size.width, height / size.height

    def score_for(self, labels: Sequence[str]) -> float:
        """The vote for these labels together, or 0 if the others outweigh them."""
        inside = sum(self.scores.get(label, 0) for label in labels)
        if not inside:
            return 0
        if self.box:
            return inside if inside >= MAJORITY * sum(self.scores.values()) else 0
        rivals = (score for label, score in self.scores.items() if label not in labels)
        return inside if inside >= max(rivals, default=0) else 0

    def best_of(self, labels: Sequence[str]) -> str:
        return max(labels, key=lambda label: self.scores.get(label, 0))
