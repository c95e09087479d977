"""Follows objects from frame to frame, and settles one label for each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from edge_app.alerts.subjects import HYSTERESIS, Subject, Vote
from edge_app.core.detections import Detections
from edge_app.core.geometry import box_iou

VOTE_SECONDS = 0.4
"""Longer rides out more wrong frames, and notices later that a mask has gone on."""
LOST_SECONDS = 2.0
"""Longer keeps one person as one track behind a door frame, and may hand it to the next."""
SETTLED_SECONDS = 0.5
"""A label held this long is counted as an arrival."""
MAJORITY = 0.65
"""The share of a track's evidence that a label needs. Below it the track is unknown."""
MIN_OVERLAP = 0.15
"""The IoU that links two boxes once both are doubled in size, which allows for a brisk walk."""
_DOUBLING = np.kron([[1.5, -0.5], [-0.5, 1.5]], np.eye(2)).astype(np.float32)


@dataclass
class Track(Subject):
    vote: Vote = field(default_factory=lambda: Vote(VOTE_SECONDS))
    labelled_seconds: float = 0.0
    counted: bool = False


class Tracker:
    """Tracks start at `min_score`. `ids` supplies their numbers."""

    def __init__(self, labels: Sequence[str], min_score: float, ids: Iterator[int]) -> None:
        self.tracks: list[Track] = []
        self._labels = labels
        self._min_score = min_score
        self._ids = ids

    def update(
        self, found: Detections, seconds: float, *, min_side: float = 0
    ) -> list[Track | None]:
        """Give each detection's track. Objects narrower than `min_side` stay unknown."""
        owners = self._match(found)
        boxes, scores = found.xyxy.tolist(), found.score.tolist()
        for row, class_id in enumerate(found.class_id.tolist()):
            if owners[row] is None and scores[row] >= self._min_score:
                self.tracks.append(Track(next(self._ids), seconds))
                owners[row] = self.tracks[-1]
            if track := owners[row]:
                track.box, track.seen_seconds = tuple(boxes[row]), seconds
                track.vote.cast({self._labels[class_id]: scores[row]}, seconds)
        self.tracks = [t for t in self.tracks if seconds - t.seen_seconds <= LOST_SECONDS]
        for track in self.tracks:
            if track.seen_seconds < seconds:
                track.vote.cast({}, seconds)
            self._settle(track, seconds, min_side)
        return owners

    def take_arrivals(self, *, at_once: bool = False) -> list[str]:
        """The labels of tracks that have just settled. Each track is given once."""
        wait_seconds = 0 if at_once else SETTLED_SECONDS
        labels = []
        for track in self.tracks:
            if (
                track.label
                and not track.counted
                and track.seen_seconds - track.labelled_seconds >= wait_seconds
            ):
                track.counted = True
                labels.append(track.label)
        return labels

    def _match(self, found: Detections) -> list[Track | None]:
        owners: list[Track | None] = [None] * len(found)
        if not self.tracks or not len(found):
            return owners
        known = np.array([track.box for track in self.tracks], np.float32)
        overlap = box_iou(found.xyxy @ _DOUBLING, known @ _DOUBLING)
        rows, columns = (overlap >= MIN_OVERLAP).nonzero()
        scores = found.score.tolist()
        # Confident boxes choose first, or a faint echo could take a face's track and split it.
        pairs = sorted(
            (scores[row] < self._min_score, -iou, row, column)
            for row, column, iou in zip(
                rows.tolist(), columns.tolist(), overlap[rows, columns].tolist()
            )
            if scores[row] >= self._min_score * HYSTERESIS
        )
        taken = set()
        for *_, row, column in pairs:
            if owners[row] is None and column not in taken:
                owners[row] = self.tracks[column]
                taken.add(column)
        return owners

    def _settle(self, track: Track, seconds: float, min_side: float) -> None:
        assert track.box
        left, top, right, bottom = track.box
        leader, track.score = track.vote.leader()
        needed = self._min_score * (HYSTERESIS if leader == track.label else 1)
        is_clear = track.score >= max(needed, MAJORITY * sum(track.vote.scores.values()))
        label = leader if is_clear and min(right - left, bottom - top) >= min_side else None
        if label != track.label:
            track.label, track.labelled_seconds = label, seconds
