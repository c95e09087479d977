"""One camera's memory: its tracks and the state of its rules."""

from __future__ import annotations

import datetime as dt
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from edge_app.alerts.results import Observation
from edge_app.alerts.rule_state import RuleState
from edge_app.alerts.rules import Rule
from edge_app.alerts.states import TASK_STATES, Look, TaskState, Thresholds
from edge_app.alerts.subjects import Subject
from edge_app.bundles.spec import ModelSpec


@dataclass(frozen=True)
class Decision:
    observations: Mapping[str, Observation]
    """Each model's latest."""
    alerts: Sequence[Rule]
    triggered: Sequence[tuple[Rule, Subject]]
    """What makes an event at this frame."""


class AlertEngine:
    """Applies `rules` to the predictions of `models`, which are given by name."""

    def __init__(
        self, models: Mapping[str, tuple[ModelSpec, Thresholds]], rules: Sequence[Rule]
    ) -> None:
        self._models = models
        self._ids = itertools.count(1)
        self._tasks: dict[str, TaskState[Any]] = {}
        self._observations: dict[str, Observation] = {}
        trusted = {name: thresholds.trusted for name, (_, thresholds) in models.items()}
        self._rules = [RuleState(rule, trusted) for rule in rules]
        self._forget_subjects()

    def forget(self) -> None:
        """Drop every track and alert, as when the camera is lost. Cooldowns run on."""
        self._forget_subjects()
        for state in self._rules:
            state.clear()

    def forget_model(self, name: str) -> None:
        """Drop what one model has seen, as when it fails."""
        spec, thresholds = self._models[name]
        self._tasks[name] = TASK_STATES[spec.task](name, spec, thresholds, self._ids)
        self._observations.pop(name, None)

    @property
    def alerts(self) -> list[Rule]:
        return [state.rule for state in self._rules if state.active]

    @property
    def is_tracking(self) -> bool:
        return any(task.is_tracking for task in self._tasks.values())

    @property
    def sees_object(self) -> bool:
        return any(task.sees_object for task in self._tasks.values())

    def update(
        self,
        looks: Mapping[str, Look[Any]],
        seconds: float,
        clock: dt.datetime,
        *,
        at_once: bool = False,
    ) -> Decision:
        """Advance to `seconds`, with what some models saw. `at_once` is for a single picture."""
        if at_once:
            self._forget_subjects()
        for name, look in looks.items():
            self._observations[name] = self._tasks[name].update(look, at_once=at_once)
        subjects = [subject for task in self._tasks.values() for subject in task.subjects]
        triggered = [
            (state.rule, subject)
            for state in self._rules
            for subject in state.update(subjects, seconds, clock, at_once=at_once)
        ]
        return Decision(dict(self._observations), self.alerts, triggered)

    def _forget_subjects(self) -> None:
        for name in self._models:
            self.forget_model(name)
