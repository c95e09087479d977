"""One rule on one camera, over time: dwell, hysteresis, hold and cooldown."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Mapping, Sequence

from edge_app.alerts.rules import Rule
from edge_app.alerts.subjects import HYSTERESIS, Subject
from edge_app.alerts.wearing import WearingVote

CONFIRM_SECONDS = 0.4
"""A subject needs a rule's whole score for this long, so that one lucky frame raises nothing."""


class RuleState:
    """`trusted` has each model's threshold, for a rule that names none."""

    def __init__(self, rule: Rule, trusted: Mapping[str, float]) -> None:
        self.rule = rule
        self._trusted = trusted
        self._min_scores = {
            model: score if rule.min_score is None else rule.min_score
            for model, score in trusted.items()
        }
        self._event_seconds = -math.inf
        self.clear()

    def clear(self) -> None:
        """End the alert and forget its subjects, but not the last event's time."""
        self.active = False
        self._since: dict[int, float] = {}
        self._confirmed: set[int] = set()
        self._reported: set[int] = set()
        self._met_seconds = -math.inf
        self._wearing = WearingVote()

    def update(
        self,
        subjects: Sequence[Subject],
        seconds: float,
        clock: dt.datetime,
        *,
        at_once: bool = False,
    ) -> list[Subject]:
        """Advance to `seconds`, and give the subjects that make an event now. Each does so once.

        `at_once` is for a single picture, which has no past to dwell in or future to hold for.
        """
        rule = self.rule
        dwell_seconds, hold_seconds = (0, 0) if at_once else (rule.dwell_seconds, rule.hold_seconds)
        matching = list(filter(self._matches, subjects)) if rule.is_on_duty(clock) else []
        if rule.without:
            matching = self._lacking(matching, subjects)
        self._since = {s.id: self._since.get(s.id, s.seen_seconds) for s in matching}
        # A scene or a segmenter's class never leaves, so it is new again once its alert is over.
        self._reported.intersection_update(s.id for s in subjects if self.active or s.box)
        # Time counts only up to the last sighting, so a face that was glimpsed once never dwells.
        stays = [(s, s.seen_seconds - self._since[s.id] + 1e-6) for s in matching]
        self._confirmed = {s.id for s, stay in stays if stay >= min(dwell_seconds, CONFIRM_SECONDS)}
        dwelling = [s for s, stay in stays if stay >= dwell_seconds]

        is_cool = seconds - self._event_seconds >= rule.cooldown_seconds
        if len(dwelling) < rule.count or not (self.active or is_cool):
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

    def _matches(self, subject: Subject) -> bool:
        score = subject.score_for(self.rule.labels)
        needed = self._min_scores[subject.model] * (
            HYSTERESIS if subject.id in self._confirmed else 1
        )
        return score > 0 and score >= needed and self.rule.covers(subject)

    def _lacking(self, matching: Sequence[Subject], subjects: Sequence[Subject]) -> list[Subject]:
        """Everyone is voted on, in the zone or not, since a helmet may be a neighbour's."""
        objects = [subject for subject in subjects if subject.box]
        people = [subject for subject in objects if subject.score_for(self.rule.labels)]
        things = [
            subject
            for subject in objects
            if subject.score_for(self.rule.without) > self._trusted[subject.model] * HYSTERESIS
        ]
        lacking = {person.id for person in self._wearing.lacking(people, things)}
        return [subject for subject in matching if subject.id in lacking]
