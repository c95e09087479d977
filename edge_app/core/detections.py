"""Detections, non-maximum suppression (NMS), and box voting."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one picture, as parallel arrays, most confident first.

    >>> box, scores = np.array([[10.0, 20, 90, 120]]), np.array([[0.9, 0.1]])
    >>> found = Detections(box, scores, ("face", "mask"))
    >>> len(found), found.labels, found.confidence.tolist()
    (1, ['face'], [0.9])
    >>> len(found[found.confidence > 0.95])
    0
    """

    xyxy: Boxes
    """[objects, 4]: left, top, right and bottom, in the picture's pixels."""
    class_scores: NDArray[np.float32]
    """[objects, classes]"""
    class_names: Sequence[str]

    def __post_init__(self) -> None:
        if (self.xyxy.shape, self.class_scores.shape) != (
            (len(self), 4),
            (len(self), len(self.class_names)),
        ):
            raise ValueError("Each detection needs one box, and a score for each class.")

    @classmethod
    def empty(cls, class_names: Sequence[str]) -> Detections:
        return cls(
            np.empty((0, 4), np.float32), np.empty((0, len(class_names)), np.float32), class_names
        )

    def __len__(self) -> int:
        return len(self.class_scores)

    def __getitem__(self, rows: int | slice | Sequence[int] | NDArray[Any]) -> Detections:
        """Those that a number, a slice, a list of numbers or a mask picks."""
        picked: Any = [rows] if isinstance(rows, (int, np.integer)) else rows
        return Detections(self.xyxy[picked], self.class_scores[picked], self.class_names)

    def __iter__(self) -> Iterator[Detections]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        rows = zip(self.labels, self.confidence.tolist(), self.xyxy.round().astype(int).tolist())
        return (
            f"Detections({', '.join(f'{label} {score:.2f} {box}' for label, score, box in rows)})"
        )

    @cached_property
    def confidence(self) -> NDArray[np.float32]:
        return self.class_scores.max(axis=1)

    @cached_property
    def class_id(self) -> NDArray[np.intp]:
        return self.class_scores.argmax(axis=1)

    @property
    def labels(self) -> list[str]:
        """Each object's class, by name."""
        return [self.class_names[number] for number in self.class_id.tolist()]

    def runners_up(self, min_score: float) -> Detections:
        """The same objects under their second-likeliest class, where that scores enough."""
        others = self.class_scores.copy()
        others[np.arange(len(self)), self.class_id] = 0
        second = replace(self, class_scores=others)
        return second[(second.confidence >= min_score) & (second.confidence > 0)]

    def with_runners_up(self, min_score: float) -> Detections:
        return merge([self, self.runners_up(min_score)])


def merge(parts: Sequence[Detections]) -> Detections:
    return Detections(
        np.concatenate([part.xyxy for part in parts]),
        np.concatenate([part.class_scores for part in parts]),
        parts[0].class_names,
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
    kept = cv2.dnn.NMSBoxes(xywh, found.confidence.tolist(), 0, max_iou, top_k=MAX_CANDIDATES)
    return found[np.asarray(kept, np.intp)[:MAX_DETECTIONS]]


def vote_on_boxes(kept: Detections, candidates: Detections) -> Detections:
    """Move each box to the mean of the candidates that overlap it, weighted by score squared.

    That mean fits better than the best single box does, and jitters less from frame to frame.
    """
    if len(candidates) == len(kept):
        return kept
    if len(candidates) > MAX_VOTERS:
        candidates = candidates[np.argpartition(-candidates.confidence, MAX_VOTERS)[:MAX_VOTERS]]
    weights = (box_iou(kept.xyxy, candidates.xyxy) > VOTER_IOU) * candidates.confidence**2
    own_weight = 1e-12  # A box with no voters stays where it is.
    total = weights.sum(axis=1, keepdims=True) + own_weight
    xyxy = (weights @ candidates.xyxy + own_weight * kept.xyxy) / total
    return replace(kept, xyxy=xyxy)
