"""Where each track stands with the rules, and how that is counted."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from edge_app.alerts.subjects import Subject

Standing = Literal["breaks", "unknown", "satisfies", "exempt"]
"""Where rules differ, the first of these wins. `unknown` includes those who have yet to dwell."""
Outcome = Literal["compliant", "corrected", "not_compliant"]
"""A track's whole visit so far. `corrected` broke a rule, and now satisfies it."""

SATISFIED_SECONDS = 0.4
"""As long as a rule's default dwell, so that a glimpse counts neither for nor against."""


class Tally(NamedTuple):
    """A change to one of the hourly counts."""

    clock: dt.datetime
    kind: Literal["arrival", "outcome", "event", "in", "out"]
    name: str
    """A label, an Outcome, a rule or a line."""
    change: int = 1


def combined(standings: Iterable[Standing]) -> Standing:
    """Once a rule is broken, the rest are not worked out."""
    seen: set[Standing] = {"exempt"}
    for standing in standings:
        if standing == "breaks":
            return standing
        seen.add(standing)
    return min(seen, key=get_args(Standing).index)


@dataclass
class _Visit:
    outcome: Outcome | None = None
    counted_at: dt.datetime | None = None
    satisfied_seconds: float | None = None


class OutcomeCounter:
    """Counts each track once. If its outcome changes, its count moves, within its first hour."""

    def __init__(self) -> None:
        self._visits: dict[int, _Visit] = {}

    def update(
        self,
        subjects: Sequence[Subject],
        standings: Mapping[int, Standing],
        clock: dt.datetime,
        *,
        at_once: bool,
    ) -> list[Tally]:
        tracks = [subject for subject in subjects if subject.box]
        self._visits = {track.id: self._visits.get(track.id) or _Visit() for track in tracks}
        tallies = []
        for track in tracks:
            visit, standing = self._visits[track.id], standings[track.id]
            outcome = "not_compliant" if standing == "breaks" else visit.outcome
            if standing != "satisfies":
                visit.satisfied_seconds = None
            else:
                if visit.satisfied_seconds is None:
                    visit.satisfied_seconds = track.seen_seconds
                held_seconds = track.seen_seconds - visit.satisfied_seconds + 1e-6
                if at_once or held_seconds >= SATISFIED_SECONDS:
                    outcome = "compliant" if outcome in (None, "compliant") else "corrected"
            if outcome and outcome != visit.outcome:
                visit.counted_at = visit.counted_at or clock
                if visit.outcome:
                    tallies.append(Tally(visit.counted_at, "outcome", visit.outcome, -1))
                tallies.append(Tally(visit.counted_at, "outcome", outcome))
                visit.outcome = outcome
        return tallies
