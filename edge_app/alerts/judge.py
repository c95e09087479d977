"""One camera's memory: its tracks and the state of its rules."""

from __future__ import annotations

import datetime as dt
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from edge_app.alerts.rules import Rule, RuleState
from edge_app.alerts.subjects import KEEP_FACTOR, Subject
from edge_app.alerts.tracking import Tracker
from edge_app.messages import Result, Sighting
from edge_app.preprocess.geometry import Size, scale_in_use
from edge_app.spec import ModelSpec
from edge_app.tasks.detect import Detections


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
        asked = [r.min_score for r in rules if r.min_score is not None and set(r.labels) & set(spec.labels)]
        return cls(shown, trusted, min([trusted, *asked]))

    @property
    def decoded(self) -> float:
        return min(self.shown, self.tracked * KEEP_FACTOR)


class Follower(ABC):
    """Turns one model's findings, frame after frame, into subjects."""

    def __init__(self, spec: ModelSpec, thresholds: Thresholds, ids: Iterator[int]) -> None:
        self.spec = spec
        self.thresholds = thresholds

    @abstractmethod
    def update(self, finding: Any, size: Size, result: Result) -> None:
        """Take in a finding, and write what it shows into `result`."""

    @property
    @abstractmethod
    def subjects(self) -> Sequence[Subject]: ...


class ObjectFollower(Follower):
    def __init__(self, spec: ModelSpec, thresholds: Thresholds, ids: Iterator[int]) -> None:
        super().__init__(spec, thresholds, ids)
        self._tracker = Tracker(spec.labels, thresholds.tracked, ids)

    def update(self, finding: Detections, size: Size, result: Result) -> None:
        min_side = self.spec.min_side / scale_in_use(size, self.spec.input.shapes)
        tracks = self._tracker.update(finding, result.seconds, min_side=min_side)
        rows = zip(finding.class_id.tolist(), finding.score.tolist(), finding.xyxy.tolist(), tracks)
        result.sightings += (
            Sighting(self.spec.labels[class_id], score, tuple(box), *((track.id, track.label) if track else ()))
            for class_id, score, box, track in rows
            if score >= self.thresholds.shown
        )
        result.arrivals += self._tracker.take_arrivals(at_once=result.path is not None)

    @property
    def subjects(self) -> Sequence[Subject]:
        return self._tracker.tracks


FOLLOWERS: dict[str, type[Follower]] = {"detect": ObjectFollower}


class Judge:
    """Applies `rules` to the findings of `models`, which are given by name."""

    def __init__(self, models: Mapping[str, tuple[ModelSpec, Thresholds]], rules: Sequence[Rule]) -> None:
        self._models = models
        self._rules = rules
        self._ids = itertools.count(1)
        self._followers: dict[str, Follower] = {}
        self.forget()

    def forget(self) -> None:
        """Drop every track and alert, as when the camera is lost."""
        self._forget_subjects()
        self._states = [RuleState(rule, self._min_score(rule)) for rule in self._rules]

    def forget_model(self, name: str) -> None:
        """Drop what one model has seen, as when it fails."""
        spec, thresholds = self._models[name]
        self._followers[name] = FOLLOWERS[spec.task](spec, thresholds, self._ids)

    @property
    def alerts(self) -> list[Rule]:
        return [state.rule for state in self._states if state.active]

    @property
    def has_tracks(self) -> bool:
        return any(subject.box for follower in self._followers.values() for subject in follower.subjects)

    def update(
        self, findings: Mapping[str, Any], size: Size, result: Result, clock: dt.time
    ) -> list[tuple[Rule, Subject]]:
        """Fill in `result`, and give what makes an event at this frame."""
        is_still = result.path is not None
        if is_still:
            self._forget_subjects()
        for name, finding in findings.items():
            self._followers[name].update(finding, size, result)
        subjects = [subject for follower in self._followers.values() for subject in follower.subjects]
        offences = [
            (state.rule, subject)
            for state in self._states
            for subject in state.update(subjects, size, result.seconds, clock, at_once=is_still)
        ]
        result.alerts = self.alerts
        return offences

    def _forget_subjects(self) -> None:
        for name in self._models:
            self.forget_model(name)

    def _min_score(self, rule: Rule) -> float:
        if rule.min_score is not None:
            return rule.min_score
        return min(t.trusted for spec, t in self._models.values() if set(rule.labels) & set(spec.labels))
