"""One camera's memory: its tracks and the state of its rules."""

from __future__ import annotations

import datetime as dt
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from edge_app.alerts.results import Result
from edge_app.alerts.rules import Rule, RuleState
from edge_app.alerts.states import TASK_STATES, TaskState, Thresholds
from edge_app.alerts.subjects import Subject
from edge_app.bundles.spec import ModelSpec
from edge_app.core.geometry import Size

LIVE_SECONDS = 0.25


class AlertEngine:
    """Applies `rules` to the findings of `models`, which are given by name."""

    def __init__(
        self, models: Mapping[str, tuple[ModelSpec, Thresholds]], rules: Sequence[Rule]
    ) -> None:
        self._models = models
        self._rules = rules
        self._seconds = 0.0
        self._ids = itertools.count(1)
        self._task_states: dict[str, TaskState] = {}
        self.forget()

    def forget(self) -> None:
        """Drop every track and alert, as when the camera is lost."""
        self._forget_subjects()
        self._states = [RuleState(rule, self._min_score(rule)) for rule in self._rules]

    def forget_model(self, name: str) -> None:
        """Drop what one model has seen, as when it fails."""
        spec, thresholds = self._models[name]
        self._task_states[name] = TASK_STATES[spec.task](spec, thresholds, self._ids)

    @property
    def alerts(self) -> list[Rule]:
        return [state.rule for state in self._states if state.active]

    @property
    def needs_every_movement(self) -> bool:
        return any(state.needs_every_movement for state in self._task_states.values())

    @property
    def has_live_track(self) -> bool:
        """Whether an object is in view, as opposed to being remembered in case it returns."""
        subjects = (subject for state in self._task_states.values() for subject in state.subjects)
        return any(
            s.box and (s.label or self._seconds - s.seen_seconds < LIVE_SECONDS) for s in subjects
        )

    def update(
        self, findings: Mapping[str, Any], size: Size, result: Result, clock: dt.time
    ) -> list[tuple[Rule, Subject]]:
        """Fill in `result`, and give what makes an event at this frame."""
        self._seconds = result.seconds
        is_still = result.path is not None
        if is_still:
            self._forget_subjects()
        for name, state in self._task_states.items():
            if name in findings:
                state.update(findings[name], size, result)
            else:
                state.coast(result)
        subjects = [subject for state in self._task_states.values() for subject in state.subjects]
        triggered = [
            (state.rule, subject)
            for state in self._states
            for subject in state.update(subjects, size, result.seconds, clock, at_once=is_still)
        ]
        result.alerts = self.alerts
        return triggered

    def _forget_subjects(self) -> None:
        for name in self._models:
            self.forget_model(name)

    def _min_score(self, rule: Rule) -> float:
        if rule.min_score is not None:
            return rule.min_score
        return min(
            t.trusted for spec, t in self._models.values() if set(rule.labels) & set(spec.labels)
        )
