"""What rules are tested against, and the vote that gives each its label."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]

FIRST_VOTE_SECONDS = 0.05
HYSTERESIS = 0.6
"""A track, a label or a rule's match survives on this share of the score that started it."""


@dataclass
class Vote:
    """A mean of each label's score that fades over `memory_seconds`.

    Frames count for the time that they cover, so the frame rate does not change the outcome.
    """

    memory_seconds: float
    scores: dict[str, float] = field(default_factory=dict)
    _weight: float = 0.0
    _seconds: float | None = None

    def cast(self, scores: dict[str, float], seconds: float) -> None:
        """Add one frame's scores. An empty vote says that nothing was seen."""
        elapsed = (
            FIRST_VOTE_SECONDS if self._seconds is None else max(seconds - self._seconds, 1e-6)
        )
        fresh = -math.expm1(-elapsed / self.memory_seconds)
        self._weight += fresh * (1 - self._weight)
        share = fresh / self._weight
        self.scores = {label: score * (1 - share) for label, score in self.scores.items()}
        for label, score in scores.items():
            self.scores[label] = self.scores.get(label, 0) + share * score
        self._seconds = seconds

    def leader(self) -> tuple[str, float]:
        return max(self.scores.items(), key=lambda pair: pair[1])


@dataclass
class Subject:
    """A tracked object, a segmenter's class, or the scene. With no label it raises nothing."""

    id: int
    seen_seconds: float
    label: str | None = None
    score: float = 0.0
    box: Box | None = None
    region: NDArray[np.bool_] | None = None
    """Where a segmenter sees the class, over the whole picture."""
