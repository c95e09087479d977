"""For each task, what turns a model's findings, frame after frame, into subjects for the rules."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.alerts.results import Result, Scene, Segments, TrackedDetection
from edge_app.alerts.rules import Rule
from edge_app.alerts.subjects import HYSTERESIS, Box, Subject, Vote
from edge_app.alerts.tracking import Tracker
from edge_app.bundles.spec import UNKNOWN, ModelSpec
from edge_app.core.detections import Detections
from edge_app.core.geometry import Size
from edge_app.core.images import Picture

PIXELATED_SCORE = 0.1
"""A snapshot hides whatever scores this much: a blurred hand costs less than a face left clear."""
SCENE_VOTE_SECONDS = 2.5
"""Longer steadies the label, and follows a change of scene later."""


@dataclass(frozen=True)
class Thresholds:
    """The scores that matter for one model."""

    shown: float
    """Results keep detections from here up."""
    trusted: float
    """What a rule asks for, unless it names a score of its own."""
    tracked: float
    """The lowest that any rule asks for."""

    @classmethod
    def of(cls, spec: ModelSpec, min_score: float | None, rules: Sequence[Rule]) -> Thresholds:
        """Lowering `min_score` to study faint detections does not make the alerts jumpy."""
        shown = spec.min_score if min_score is None else min_score
        trusted = max(shown, spec.min_score)
        asked = [
            r.min_score
            for r in rules
            if r.min_score is not None and set(r.labels) & set(spec.labels)
        ]
        return cls(shown, trusted, min([trusted, *asked]))

    @property
    def decoded(self) -> float:
        return min(self.shown, self.tracked * HYSTERESIS, PIXELATED_SCORE)


class TaskState(ABC):
    """Turns one model's findings, frame after frame, into subjects."""

    needs_every_movement = False
    """Whether it has no tracks that could ask for more frames once something is found."""

    def __init__(self, spec: ModelSpec, thresholds: Thresholds, ids: Iterator[int]) -> None:
        self.spec = spec
        self.thresholds = thresholds
        self.ids = ids

    @abstractmethod
    def update(self, finding: Any, size: Size, result: Result) -> None:
        """Take in a finding, and write what it shows into `result`."""

    def coast(self, result: Result) -> None:  # noqa: B027
        """Write what still holds into the result of a frame that the model did not look at."""

    @property
    @abstractmethod
    def subjects(self) -> Sequence[Subject]: ...


class DetectorState(TaskState):
    def __init__(self, spec: ModelSpec, thresholds: Thresholds, ids: Iterator[int]) -> None:
        super().__init__(spec, thresholds, ids)
        self._tracker = Tracker(spec.labels, thresholds.tracked, ids)
        self._detections: list[TrackedDetection] = []

    def update(self, finding: Detections, size: Size, result: Result) -> None:
        min_side = self.spec.min_side / self.spec.input.scale_for(size)
        tracks = self._tracker.update(finding, result.seconds, min_side=min_side)
        rows = zip(finding.class_id.tolist(), finding.score.tolist(), finding.xyxy.tolist(), tracks)
        self._detections = [
            TrackedDetection(
                self.spec.labels[class_id],
                score,
                tuple(box),
                *((track.id, track.label) if track else ()),
            )
            for class_id, score, box, track in rows
            if score >= self.thresholds.shown
        ]
        result.detections += self._detections
        if self.thresholds.shown < self.spec.min_score:
            second = finding.runners_up(self.thresholds.shown)
            names = [self.spec.labels[class_id] for class_id in second.class_id.tolist()]
            boxes = map(tuple, second.xyxy.tolist())
            result.runners_up += map(TrackedDetection, names, second.score.tolist(), boxes)
        result.all_boxes += [*map(tuple, finding.xyxy.tolist()), *self._tracked_boxes()]
        result.arrivals += self._tracker.take_arrivals(at_once=result.path is not None)

    def coast(self, result: Result) -> None:
        result.earlier_detections += self._detections
        result.all_boxes += self._tracked_boxes()

    def _tracked_boxes(self) -> list[Box]:
        return [track.box for track in self._tracker.tracks if track.box]

    @property
    def subjects(self) -> Sequence[Subject]:
        return self._tracker.tracks


class ClassifierState(TaskState):
    """Smooths a classifier's probabilities over time. Each change of label is a new subject."""

    def __init__(self, spec: ModelSpec, thresholds: Thresholds, ids: Iterator[int]) -> None:
        super().__init__(spec, thresholds, ids)
        self._vote = Vote(SCENE_VOTE_SECONDS)
        self._subjects: list[Subject] = []
        self._scene: Scene | None = None

    def update(self, finding: NDArray[np.float32], size: Size, result: Result) -> None:
        self._vote.cast(dict(zip(self.spec.labels, finding.tolist())), result.seconds)
        label, score = self._vote.leader()
        is_same = self._subjects and self._subjects[0].label == label
        number = self._subjects[0].id if is_same else next(self.ids)
        self._subjects = [Subject(number, result.seconds, label, score)]
        self._scene = Scene(label if score >= self.thresholds.shown else UNKNOWN, score)
        self.coast(result)

    def coast(self, result: Result) -> None:
        result.scene = result.scene or self._scene

    @property
    def subjects(self) -> Sequence[Subject]:
        return self._subjects


class SegmenterState(TaskState):
    """Each of a segmenter's classes is one lasting subject, whose region changes."""

    needs_every_movement = True

    def __init__(self, spec: ModelSpec, thresholds: Thresholds, ids: Iterator[int]) -> None:
        super().__init__(spec, thresholds, ids)
        self._numbers = [next(ids) for _ in spec.labels]
        self._subjects: list[Subject] = []
        self._segments: Segments | None = None

    def update(self, finding: Picture, size: Size, result: Result) -> None:
        self._subjects = [
            Subject(number, result.seconds, label, 1.0, region=finding == class_id)
            for class_id, (number, label) in enumerate(zip(self._numbers, self.spec.labels))
        ]
        self._segments = Segments(finding, self.spec.labels, self.spec.background)
        self.coast(result)

    def coast(self, result: Result) -> None:
        result.segments = result.segments or self._segments

    @property
    def subjects(self) -> Sequence[Subject]:
        return self._subjects


TASK_STATES: dict[str, type[TaskState]] = {
    "detect": DetectorState,
    "classify": ClassifierState,
    "segment": SegmenterState,
}
