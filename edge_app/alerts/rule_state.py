"""One rule on one camera, over time: dwell, hysteresis, hold and cooldown."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Mapping, Sequence

from edge_app.alerts.lines import Crossing
from edge_app.alerts.rules import Rule
from edge_app.alerts.standing import Standing
from edge_app.alerts.states import Thresholds
from edge_app.alerts.subjects import HYSTERESIS, Subject
from edge_app.alerts.wearing import WearingVote
from edge_app.bundles.spec import ModelSpec

CONFIRM_SECONDS = 0.4
"""A subject needs a rule's whole score for this long, so that one lucky frame raises nothing."""
CROSSED_SECONDS = 1.0
"""A track breaks a rule about a line for this long after it has crossed."""


class RuleState:
    """`rule` may be replaced by an edited one of the same name."""

    def __init__(self, rule: Rule, models: Mapping[str, tuple[ModelSpec, Thresholds]]) -> None:
        self.rule = rule
        self._labels = {name: spec.labels for name, (spec, _) in models.items()}
        self._trusted = {name: thresholds.trusted for name, (_, thresholds) in models.items()}
        self._event_seconds = -math.inf
        self.clear()

    def clear(self) -> None:
        """End the alert and forget its subjects, but not the last event's time."""
        self.active = self._is_on_duty = False
        self._since: dict[int, float] = {}
        self._crossed_seconds: dict[int, float] = {}
        self._confirmed: set[int] = set()
        self._dwelling: set[int] = set()
        self._equipped: set[int] = set()
        self._reported: set[int] = set()
        self._met_seconds = -math.inf
        self._wearing = WearingVote()

    @property
    def is_broken(self) -> bool:
        return len(self._dwelling) >= self.rule.count

    def update(
        self,
        subjects: Sequence[Subject],
        crossings: Sequence[Crossing],
        seconds: float,
        clock: dt.datetime,
        *,
        at_once: bool = False,
    ) -> list[Subject]:
        """Advance to `seconds`, and give the subjects that make an event now. Each does so once.

        `at_once` is for a single picture, which has no past to dwell in or future to hold for.
        """
        rule = self.rule
        dwell_seconds = 0 if at_once or rule.crosses else rule.dwell_seconds
        hold_seconds = 0 if at_once else rule.hold_seconds
        self._is_on_duty = rule.is_on_duty(clock)
        self._note_crossings(crossings, seconds)
        matching = list(filter(self._matches, subjects)) if self._is_on_duty else []
        self._equipped = self._wearers(subjects) if rule.without else set()
        matching = [subject for subject in matching if subject.id not in self._equipped]
        self._since = {s.id: self._since.get(s.id, s.seen_seconds) for s in matching}
        # A scene or a segmenter's class never leaves, so it is new again once its alert is over.
        self._reported.intersection_update(s.id for s in subjects if self.active or s.box)
        # Time counts only up to the last sighting, so a face that was glimpsed once never dwells.
        stays = [(s, s.seen_seconds - self._since[s.id] + 1e-6) for s in matching]
        self._confirmed = {s.id for s, stay in stays if stay >= min(dwell_seconds, CONFIRM_SECONDS)}
        dwelling = [s for s, stay in stays if stay >= dwell_seconds]
        self._dwelling = {subject.id for subject in dwelling}

        is_cool = seconds - self._event_seconds >= rule.cooldown_seconds
        if not self.is_broken or not (self.active or is_cool):
            self.active = self.active and seconds - self._met_seconds < hold_seconds
            return []
        is_ongoing = self.active and not at_once
        self.active, self._met_seconds = True, seconds
        new = [subject for subject in dwelling if subject.id not in self._reported]
        if rule.event_per == "alert":
            new = [] if is_ongoing else dwelling[:1]
        if not new or not is_cool:
            return []
        self._reported.update(subject.id for subject in new)
        self._event_seconds = seconds
        return new[:1] if rule.count > 1 or rule.cooldown_seconds else new

    def standing_of(self, track: Subject) -> Standing:
        """As of the last update."""
        rule, labels = self.rule, self._labels[track.model]
        if track.id in self._dwelling:
            return "breaks" if self.is_broken else "exempt"
        if not (self._is_on_duty and rule.reads(track.model, labels) and self._covers(track)):
            return "exempt"
        if track.id in self._equipped:
            return "satisfies"
        if track.score_for(rule.satisfying(labels)) >= self._trusted[track.model] * HYSTERESIS > 0:
            return "satisfies"
        is_something_else = track.label and track.label not in rule.labels
        return "exempt" if is_something_else else "unknown"

    def _matches(self, subject: Subject) -> bool:
        rule, score = self.rule, subject.score_for(self.rule.labels)
        needed = self._trusted[subject.model] if rule.min_score is None else rule.min_score
        if subject.id in self._confirmed or rule.crosses:
            needed *= HYSTERESIS
        return score > 0 and score >= needed and self._covers(subject)

    def _covers(self, subject: Subject) -> bool:
        has_crossed = not self.rule.crosses or subject.id in self._crossed_seconds
        return has_crossed and self.rule.covers(subject)

    def _note_crossings(self, crossings: Sequence[Crossing], seconds: float) -> None:
        crossed = self._crossed_seconds.items()
        self._crossed_seconds = {n: at for n, at in crossed if seconds - at < CROSSED_SECONDS}
        for track, line, direction in crossings:
            if line == self.rule.crosses and self.rule.direction in (direction, "both"):
                self._crossed_seconds[track] = seconds
                self._reported.discard(track)

    def _wearers(self, subjects: Sequence[Subject]) -> set[int]:
        """Everyone is voted on, in the zone or not, since a helmet may be a neighbour's."""
        objects = [subject for subject in subjects if subject.box]
        people = [subject for subject in objects if subject.score_for(self.rule.labels)]
        things = [
            subject
            for subject in objects
            if subject.score_for(self.rule.without) > self._trusted[subject.model] * HYSTERESIS
        ]
        return {p.id for p in people} - {p.id for p in self._wearing.lacking(people, things)}
