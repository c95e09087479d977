"""A detector's findings, non-maximum suppression, and box voting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.core.geometry import Boxes, box_iou, box_sides

MAX_CANDIDATES = 6000
MAX_DETECTIONS = 500
MAX_VOTERS = 1000
VOTER_IOU = 0.5


@dataclass(frozen=True)
class Detections:
    """Objects as parallel arrays. `class_scores` has a column for each class."""

    xyxy: Boxes = field(default_factory=lambda: np.empty((0, 4), np.float32))
    class_scores: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 1), np.float32))

    def __post_init__(self) -> None:
        if self.xyxy.shape != (len(self), 4) or self.class_scores.ndim != 2:
            raise ValueError("Each detection needs one box and one row of scores.")

    def __len__(self) -> int:
        return len(self.class_scores)

    def __getitem__(self, rows: NDArray[Any] | slice) -> Detections:
        return Detections(self.xyxy[rows], self.class_scores[rows])

    @cached_property
    def score(self) -> NDArray[np.float32]:
        return self.class_scores.max(axis=1)

    @cached_property
    def class_id(self) -> NDArray[np.intp]:
        return self.class_scores.argmax(axis=1)

    def runners_up(self, min_score: float) -> Detections:
        """The same objects under their second-likeliest class, where that scores enough."""
        others = self.class_scores.copy()
        others[np.arange(len(self)), self.class_id] = 0
        second = Detections(self.xyxy, others)
        return second[(second.score >= min_score) & (second.score > 0)]

    def with_runners_up(self, min_score: float) -> Detections:
        return merge([self, self.runners_up(min_score)])


def merge(parts: Sequence[Detections]) -> Detections:
    parts = [part for part in parts if len(part)] or [Detections()]
    return Detections(
        np.concatenate([part.xyxy for part in parts]),
        np.concatenate([part.class_scores for part in parts]),
    )


def nms(found: Detections, max_iou: float, *, by_class: bool = False) -> Detections:
    """Keep the best of each overlapping group. Unless `by_class`, an object gets one label.

    The work is bounded: MAX_CANDIDATES are looked at, and MAX_DETECTIONS kept.
    """
    if len(found) < 2:
        return found
    xywh: Any = np.concatenate((found.xyxy[:, :2], box_sides(found.xyxy)), axis=1, dtype=float)
    if by_class:  # Move each class to a place of its own.
        xywh[:, 0] += found.class_id * (float(np.ptp(found.xyxy)) + 1)
    kept = cv2.dnn.NMSBoxes(xywh, found.score.tolist(), 0, max_iou, top_k=MAX_CANDIDATES)
    return found[np.asarray(kept, np.intp)[:MAX_DETECTIONS]]


def vote_on_boxes(kept: Detections, candidates: Detections) -> Detections:
    """Move each box to the mean of the candidates that overlap it, weighted by score squared.

    That mean fits better than the best single box does, and jitters less from frame to frame.
    """
    if len(candidates) == len(kept):
        return kept
    if len(candidates) > MAX_VOTERS:
        candidates = candidates[np.argpartition(-candidates.score, MAX_VOTERS)[:MAX_VOTERS]]
    weights = (box_iou(kept.xyxy, candidates.xyxy) > VOTER_IOU) * candidates.score**2
    own_weight = 1e-12  # A box with no voters stays where it is.
    total = weights.sum(axis=1, keepdims=True) + own_weight
    xyxy = (weights @ candidates.xyxy + own_weight * kept.xyxy) / total
    return Detections(xyxy, kept.class_scores)
