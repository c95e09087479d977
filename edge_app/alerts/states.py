"""For each task, what turns a model's predictions, frame after frame, into subjects for rules."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from edge_app.alerts.results import Observation, Scene, TrackedDetection
from edge_app.alerts.rules import Rule
from edge_app.alerts.subjects import Polygon, Subject, Vote
from edge_app.alerts.tracking import FAINT_SHARE, Tracker
from edge_app.bundles.spec import UNKNOWN, ModelSpec
from edge_app.core.detections import Detections
from edge_app.core.geometry import Box, Size
from edge_app.tasks.classify import Classification
from edge_app.tasks.segment import Segmentation

SCENE_VOTE_SECONDS = 2.5
"""Longer steadies the label, and follows a change of scene later."""
GLIMPSE_SECONDS = 0.3
"""A track with no label is worth frequent looks for this long after it was last seen."""

P = TypeVar("P")


@dataclass(frozen=True)
class Thresholds:
    """The confidence thresholds that matter for one model."""

    shown: float
    """Results keep detections from here up."""
    trusted: float
    """What a rule asks for, unless it names a score of its own."""
    tracked: float
    """The lowest that any rule asks for."""

    @classmethod
    def of(cls, spec: ModelSpec, min_score: float | None) -> Thresholds:
        """Lowering `min_score` does not make the alerts jumpy."""
        shown = spec.min_score if min_score is None else min_score
        trusted = max(shown, spec.min_score)
        return cls(shown, trusted, trusted)

    def under(self, rules: Sequence[Rule]) -> Thresholds:
        """`rules` are this model's."""
        asked = [rule.min_score for rule in rules if rule.min_score is not None]
        return replace(self, tracked=min([self.trusted, *asked]))

    @property
    def decoded(self) -> float:
        return min(self.shown, self.tracked * FAINT_SHARE)


@dataclass(frozen=True)
class Look(Generic[P]):
    """A model's prediction for the frame of this size and time."""

    prediction: P
    size: Size
    seconds: float
    in_zones: Mapping[Polygon, P] = field(default_factory=dict)
    """A classifier's predictions for the zones of its rules."""
    memory: Any = None
    """What the task would like to be given with a later frame."""


class TaskState(ABC, Generic[P]):
    """One model's memory of one camera."""

    def __init__(
        self, name: str, spec: ModelSpec, thresholds: Thresholds, ids: Iterator[int]
    ) -> None:
        self.name = name
        self.spec = spec
        self.thresholds = thresholds
        self.ids = ids
        self.subjects: Sequence[Subject] = ()

    @abstractmethod
    def update(self, look: Look[P], *, at_once: bool) -> Observation:
        """Take in a prediction, and set `subjects`. `at_once` is for a single picture."""

    @property
    def is_tracking(self) -> bool:
        """Whether something is in view that needs frequent looks to be followed."""
        return False

    @property
    def sees_object(self) -> bool:
        return False


class DetectorState(TaskState[Detections]):
    def __init__(
        self, name: str, spec: ModelSpec, thresholds: Thresholds, ids: Iterator[int]
    ) -> None:
        super().__init__(name, spec, thresholds, ids)
        self._tracker = Tracker(spec.labels, thresholds.tracked, ids)
        self._seconds = 0.0

    def update(self, look: Look[Detections], *, at_once: bool) -> Observation:
        found, shown, self._seconds = look.prediction, self.thresholds.shown, look.seconds
        min_side = self.spec.min_side_in(look.size)
        self._tracker.min_score = self.thresholds.tracked
        tracks = self._tracker.update(found, look.size, look.seconds, min_side=min_side)
        self.subjects = [
            Subject(
                track.id,
                self.name,
                track.seen_seconds,
                track.vote.scores if track.is_legible else {},
                look.size,
                track.box,
                track.label,
            )
            for track in self._tracker.tracks
        ]
        detections = [
            TrackedDetection(label, score, box, track.id, track.label)
            if track
            else TrackedDetection(label, score, box)
            for (label, score, box), track in zip(_rows(found), tracks)
            if score >= shown
        ]
        second = _rows(found.runners_up(shown)) if shown < self.spec.min_score else ()
        arrivals = self._tracker.take_arrivals(at_once=at_once)
        return Observation(
            detections,
            [TrackedDetection(*row) for row in second],
            arrivals=[track.label for track in arrivals if track.label],
        )

    @property
    def is_tracking(self) -> bool:
        return any(
            not track.is_parked
            and (track.label or self._seconds - track.seen_seconds < GLIMPSE_SECONDS)
            for track in self._tracker.tracks
        )

    @property
    def sees_object(self) -> bool:
        return any(track.label for track in self._tracker.tracks)


def _rows(found: Detections) -> Iterator[tuple[str, float, Box]]:
    return zip(found.labels, found.confidence.tolist(), map(tuple, found.xyxy.tolist()))


class ClassifierState(TaskState[Classification]):
    """Smooths the probabilities over time. The picture, and each zone, is one lasting subject."""

    def __init__(
        self, name: str, spec: ModelSpec, thresholds: Thresholds, ids: Iterator[int]
    ) -> None:
        super().__init__(name, spec, thresholds, ids)
        self._votes: dict[Polygon | None, tuple[int, Vote]] = {}

    def update(self, look: Look[Classification], *, at_once: bool) -> Observation:
        subjects = []
        self._votes = {z: vote for z, vote in self._votes.items() if not z or z in look.in_zones}
        for zone, prediction in [(None, look.prediction), *look.in_zones.items()]:
            if zone not in self._votes:
                self._votes[zone] = next(self.ids), Vote(SCENE_VOTE_SECONDS)
            number, vote = self._votes[zone]
            vote.cast(dict(zip(self.spec.labels, prediction.probabilities.tolist())), look.seconds)
            subjects.append(
                Subject(number, self.name, look.seconds, vote.scores, look.size, zone=zone)
            )
        self.subjects = subjects
        label, score = self._votes[None][1].leader()
        return Observation(scene=Scene(label if score >= self.thresholds.shown else UNKNOWN, score))


class SegmenterState(TaskState[Segmentation]):
    """Each class is one lasting subject, whose region changes."""

    def __init__(
        self, name: str, spec: ModelSpec, thresholds: Thresholds, ids: Iterator[int]
    ) -> None:
        super().__init__(name, spec, thresholds, ids)
        self._numbers = [next(ids) for _ in spec.labels]

    def update(self, look: Look[Segmentation], *, at_once: bool) -> Observation:
        class_map = look.prediction.class_map
        self.subjects = [
            Subject(
                number, self.name, look.seconds, {label: 1}, look.size, region=class_map == class_id
            )
            for class_id, (number, label) in enumerate(zip(self._numbers, self.spec.labels))
        ]
        return Observation(segments=look.prediction)


TASK_STATES: dict[str, type[TaskState[Any]]] = {
    "detect": DetectorState,
    "classify": ClassifierState,
    "segment": SegmenterState,
}
