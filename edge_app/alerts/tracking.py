"""Multi-object tracking: follows objects from frame to frame, and settles one label for each.

Each track is predicted by a Kalman filter before it is matched, so the search widens with the
time that has passed. As in ByteTrack, confident boxes are matched first, and faint ones only keep
the remaining tracks alive.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edge_app.alerts.kalman import BoxFilter
from edge_app.alerts.subjects import FEW_CLASSES, HYSTERESIS, MAJORITY, Vote
from edge_app.core.detections import Detections
from edge_app.core.geometry import Box, Boxes, Size, box_iou, corners_from

VOTE_SECONDS = 0.4
"""Longer rides out more wrong frames, and notices later that a mask has gone on."""
VANISHED_SECONDS = 0.6
"""A track that stood in the open ends once it has been missed for this long. Longer rides out a
turned head, and hands the track to the next person who steps onto that spot."""
HIDDEN_SECONDS = 2.0
"""The same for one that was walking, or is behind another, or has been there for long."""
WALKING_SPEED = 0.7
"""In box widths a second."""
PARKED_SECONDS = 5.0
"""An object that has kept its place for this long no longer needs frequent looks."""
PARKED_DRIFT = 0.3
"""In box widths."""
SETTLED_SECONDS = 0.5
"""A label held this long is counted as an arrival."""
FAINT_SHARE = 0.3
"""A box with this share of the starting score can keep a track alive."""
MAX_DISTANCE, MAX_FAINT_DISTANCE = 4.0, 3.0
"""The Mahalanobis distances, in standard deviations, within which a box may join a track."""
MAX_JUMP = 5.0
"""However unsure the prediction, a box is never this many sizes away from it."""
SIZE_JITTER = 0.25
"""The standard deviation of the logarithm of a side, from frame to frame."""
SAME_OBJECT_IOU = 0.7
"""With many classes, a box joins a track of another class only if they overlap this much."""


@dataclass
class Track:
    id: int
    filter: BoxFilter
    box: Box
    """As last detected."""
    class_id: int
    born_seconds: float
    seen_seconds: float
    moved_seconds: float
    resting_place: tuple[float, float]
    missed_seconds: float | None = None
    """When it was first looked for in vain, since it was last seen."""
    vote: Vote = field(default_factory=lambda: Vote(VOTE_SECONDS))
    label: str | None = None
    labelled_seconds: float = 0.0
    is_legible: bool = True
    counted: bool = False

    @property
    def is_parked(self) -> bool:
        at_rest_seconds = self.seen_seconds - self.moved_seconds
        return self.missed_seconds is None and at_rest_seconds >= PARKED_SECONDS

    def follow(self, box: Box, class_id: int, seconds: float) -> None:
        self.filter.correct(box, seconds)
        self.box, self.class_id = box, class_id
        self.seen_seconds, self.missed_seconds = seconds, None
        place = self.filter.x, self.filter.y
        if math.dist(place, self.resting_place) > PARKED_DRIFT * self.filter.width:
            self.resting_place, self.moved_seconds = place, seconds


class Tracker:
    """Tracks start at `min_score`. `ids` supplies their numbers."""

    def __init__(self, labels: Sequence[str], min_score: float, ids: Iterator[int]) -> None:
        self.tracks: list[Track] = []
        self._labels = labels
        self.min_score = min_score
        self._ids = ids
        self._size: Size | None = None

    def update(
        self, found: Detections, size: Size, seconds: float, *, min_side: float = 0
    ) -> list[Track | None]:
        """Give each detection's track. Objects narrower than `min_side` stay unknown."""
        self._rescale_to(size)
        owners = self._match(found, seconds)
        rows = zip(found.xyxy.tolist(), found.confidence.tolist(), found.class_id.tolist())
        for row, (edges, score, class_id) in enumerate(rows):
            if track := owners[row]:
                track.follow(tuple(edges), class_id, seconds)
            elif score >= self.min_score:
                track = owners[row] = self._start(tuple(edges), class_id, seconds)
            if track:
                track.vote.cast({self._labels[class_id]: score}, seconds)
        for track in self.tracks:
            if track.seen_seconds < seconds:
                track.vote.cast({}, seconds)
                if track.missed_seconds is None:
                    track.missed_seconds = seconds
            self._settle(track, seconds, min_side)
        self._drop_lost(size, seconds)
        return owners

    def take_arrivals(self, *, at_once: bool = False) -> list[Track]:
        """The tracks whose labels have just settled. Each is given once."""
        wait_seconds = 0 if at_once else SETTLED_SECONDS
        arrivals = [
            track
            for track in self.tracks
            if track.label
            and not track.counted
            and track.seen_seconds - track.labelled_seconds >= wait_seconds
        ]
        for track in arrivals:
            track.counted = True
        return arrivals

    def _start(self, box: Box, class_id: int, seconds: float) -> Track:
        motion = BoxFilter(box, seconds)
        times = seconds, seconds, seconds
        self.tracks.append(
            Track(next(self._ids), motion, box, class_id, *times, (motion.x, motion.y))
        )
        return self.tracks[-1]

    def _rescale_to(self, size: Size) -> None:
        """A camera may change its resolution at any frame."""
        if self._size and size != self._size:
            across, down = size.width / self._size.width, size.height / self._size.height
            for track in self.tracks:
                left, top, right, bottom = track.box
                track.box = left * across, top * down, right * across, bottom * down
                track.filter.rescale(across, down)
        self._size = size

    def _match(self, found: Detections, seconds: float) -> list[Track | None]:
        """Greedily, by likelihood, so that a track that is sure of its place chooses first."""
        owners: list[Track | None] = [None] * len(found)
        if not self.tracks or not len(found):
            return owners
        predicted = np.array([track.filter.predict(seconds) for track in self.tracks], np.float32)
        squared_distance, nll = _distances(found.xyxy, predicted)  # [detections, tracks] each
        is_faint = found.confidence < self.min_score
        limit = np.where(is_faint, MAX_FAINT_DISTANCE**2, MAX_DISTANCE**2)
        limit[found.confidence < self.min_score * FAINT_SHARE] = -1
        allowed = squared_distance <= limit[:, None]
        if len(self._labels) > FEW_CLASSES:
            same_class = found.class_id[:, None] == [track.class_id for track in self.tracks]
            allowed &= same_class | (box_iou(found.xyxy, _corners(predicted)) >= SAME_OBJECT_IOU)
        rows, columns = allowed.nonzero()
        pairs = zip(is_faint[rows].tolist(), nll[allowed].tolist(), rows.tolist(), columns.tolist())
        taken = set()
        for _, _, row, column in sorted(pairs):
            if owners[row] is None and column not in taken:
                owners[row] = self.tracks[column]
                taken.add(column)
        return owners

    def _settle(self, track: Track, seconds: float, min_side: float) -> None:
        track.is_legible = min(track.filter.width, track.filter.height) >= min_side
        leader, score = track.vote.leader()
        needed = self.min_score * (HYSTERESIS if leader == track.label else 1)
        is_clear = score >= max(needed, MAJORITY * sum(track.vote.scores.values()))
        label = leader if is_clear and track.is_legible else None
        if label != track.label:
            track.label, track.labelled_seconds = label, seconds

    def _drop_lost(self, size: Size, seconds: float) -> None:
        in_view = [track.box for track in self.tracks if track.missed_seconds is None]

        def is_lost(track: Track) -> bool:
            if track.missed_seconds is None or track.missed_seconds == seconds:
                return False
            x, y, width, height, _ = track.filter.predict(seconds)
            has_left = not (-width < x < size.width + width and -height < y < size.height + height)
            missed_for = seconds - track.missed_seconds
            if has_left or missed_for >= HIDDEN_SECONDS:
                return True
            stayed_seconds = track.seen_seconds - track.born_seconds
            is_hidden = any(
                abs(x - (left + right) / 2) < (right - left + width) / 2 and top < y < bottom
                for left, top, right, bottom in in_view
            )
            is_in_the_open = track.filter.speed < WALKING_SPEED and not is_hidden
            return is_in_the_open and missed_for >= max(VANISHED_SECONDS, stayed_seconds / 10)

        self.tracks = [track for track in self.tracks if not is_lost(track)]


def _distances(
    xyxy: Boxes, predicted: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each box's squared Mahalanobis distance from each prediction, and twice its NLL."""
    left, top, right, bottom = xyxy.T[:, :, None]
    x, y, width, height, variance = predicted.T
    offset = ((left + right) / 2 - x) ** 2 / width**2 + ((top + bottom) / 2 - y) ** 2 / (
        width * height
    )
    growth = np.log((right - left) / width) ** 2 + np.log((bottom - top) / height) ** 2
    squared = np.where(offset <= MAX_JUMP**2, offset / variance + growth / SIZE_JITTER**2, np.inf)
    return squared, squared + 2 * np.log(variance)


def _corners(predicted: NDArray[np.float32]) -> Boxes:
    return corners_from(predicted[:, :2], predicted[:, 2:4])
