"""Active learning: of many frames, keep a few that differ and that the model is unsure of."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.core.detections import Detections
from edge_app.core.geometry import Size
from edge_app.core.images import Picture, shrunk_grey

GLANCE_SIZE = Size(64, 36)
CHANGED_LEVELS = 12
MIN_CHANGED_SHARE = 0.01
"""Frames that differ in less of the picture are near duplicates, and only the better is kept."""
SURE_MARGIN = 0.35
"""A score this far from the threshold leaves no doubt."""
OBJECT_WORTH = 0.1
"""Among frames that leave no doubt, one with something in it teaches more."""


def uncertainty(found: Detections, threshold: float) -> float:
    """Whether each box is an object, and which; the worst counts in full, and others add less."""
    near_threshold = 1 - abs(found.confidence - threshold) / SURE_MARGIN
    ranked = np.sort(np.pad(found.class_scores, ((0, 0), (1, 0))), axis=1)
    torn = ranked[:, -2] / np.maximum(ranked[:, -1], threshold)
    doubts = np.sort(np.maximum(near_threshold, torn).clip(0))[::-1]
    return float(doubts @ 0.5 ** np.arange(len(doubts))) + OBJECT_WORTH * bool(len(found))


@dataclass(frozen=True)
class _Kept:
    worth: float
    glance: Picture


class Selection:
    """Holds the names of the `count` best frames so far, so that a run of any length fits."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._kept: dict[str, _Kept] = {}

    def offer(self, name: str, picture: Picture, worth: float) -> list[str]:
        """The names that lose their places, which may be just this one."""
        new = _Kept(worth, shrunk_grey(picture, GLANCE_SIZE))
        rivals = [other for other, kept in self._kept.items() if _are_alike(kept, new)]
        if not rivals and len(self._kept) >= self._count:
            rivals = [min(self._kept, key=lambda other: self._kept[other].worth)]
        if any(self._kept[rival].worth >= worth for rival in rivals):
            return [name]
        for rival in rivals:
            del self._kept[rival]
        self._kept[name] = new
        return rivals


def _are_alike(one: _Kept, other: _Kept) -> bool:
    changed = np.count_nonzero(cv2.absdiff(one.glance, other.glance) > CHANGED_LEVELS)
    return bool(changed < MIN_CHANGED_SHARE * one.glance.size)
