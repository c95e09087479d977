"""One camera's memory: its tracks and the state of its rules. It alone says who breaks one."""

from __future__ import annotations

import datetime as dt
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from edge_app.alerts.lines import LineCounter
from edge_app.alerts.results import Observation
from edge_app.alerts.rule_state import RuleState
from edge_app.alerts.rulebook import Rulebook
from edge_app.alerts.rules import Rule
from edge_app.alerts.standing import OutcomeCounter, Standing, Tally, combined
from edge_app.alerts.states import TASK_STATES, Look, TaskState, Thresholds
from edge_app.alerts.subjects import Subject
from edge_app.bundles.spec import ModelSpec

Models = Mapping[str, tuple[ModelSpec, Thresholds]]


@dataclass(frozen=True)
class Decision:
    observations: Mapping[str, Observation]
    """Each model's latest."""
    alerts: Sequence[Rule] = ()
    broken: Sequence[Rule] = ()
    """The rules that are being broken now, even if a cooldown keeps their alerts back."""
    triggered: Sequence[tuple[Rule, Subject]] = ()
    """What makes an event at this frame."""
    standings: Mapping[int, Standing] = field(default_factory=dict)
    """By track."""
    tallies: Sequence[Tally] = ()


class AlertEngine:
    """Applies a rulebook to the predictions of `models`, which are given by name."""

    def __init__(self, models: Models, rulebook: Rulebook) -> None:
        self._models = models
        self._ids = itertools.count(1)
        self._tasks: dict[str, TaskState[Any]] = {}
        self._observations: dict[str, Observation] = {}
        self._rules: list[RuleState] = []
        self._lines: list[LineCounter] = []
        self._outcomes = OutcomeCounter()
        self._forget_subjects()
        self.follow(models, rulebook)

    def follow(self, models: Models, rulebook: Rulebook) -> None:
        """Take new rules and thresholds. Tracks live on, and nobody makes a second event."""
        self._models = models
        for name, (_, thresholds) in models.items():
            self._tasks[name].thresholds = thresholds
        states = {state.rule.name: state for state in self._rules}
        self._rules = [states.get(rule.name) or RuleState(rule, models) for rule in rulebook.rules]
        for state, rule in zip(self._rules, rulebook.rules):
            state.rule = rule
        self._lines = [
            next((counter for counter in self._lines if counter.line == line), LineCounter(line))
            for line in rulebook.lines
        ]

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
        crossings = [crossing for line in self._lines for crossing in line.update(subjects)]
        triggered = [
            (state.rule, subject)
            for state in self._rules
            for subject in state.update(subjects, crossings, seconds, clock, at_once=at_once)
        ]
        standings = {
            subject.id: combined(state.standing_of(subject) for state in self._rules)
            for subject in subjects
            if subject.box
        }
        arrivals = (label for name in looks for label in self._observations[name].arrivals)
        tallies = [
            *(Tally(clock, "arrival", label) for label in arrivals),
            *(Tally(clock, crossing.direction, crossing.line) for crossing in crossings),
            *(Tally(clock, "event", rule.name) for rule, _ in triggered),
            *self._outcomes.update(subjects, standings, clock, at_once=at_once),
        ]
        broken = [state.rule for state in self._rules if state.is_broken]
        return Decision(
            dict(self._observations), self.alerts, broken, triggered, standings, tallies
        )

    def _forget_subjects(self) -> None:
        for name in self._models:
            self.forget_model(name)
