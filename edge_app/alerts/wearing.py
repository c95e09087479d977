"""For a rule's `without`: who has one of those things on them, voted over the track."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_app.alerts.subjects import Subject, Vote

VOTE_SECONDS = 1.0
"""Longer rides out more frames in which a helmet is missed, and notices later that it is off."""
WORN_SHARE = 0.25
"""A small thing is missed far more often than it is imagined, so a share of the frames will do."""
MIN_INSIDE = 0.5
"""How much of a thing's box must lie inside its wearer's."""
SAME_PERSON_INSIDE = 0.9
"""Detectors often box a person twice, whole and to the waist. Both boxes then wear the thing."""


class WearingVote:
    def __init__(self) -> None:
        self._votes: dict[int, tuple[Vote, float]] = {}

    def lacking(self, people: Sequence[Subject], things: Sequence[Subject]) -> list[Subject]:
        """Those of `people` who have none of `things`. Each thing has at most one wearer."""
        wearers = _wearers(people, things)
        votes = {}
        for number, person in enumerate(people):
            vote, voted_seconds = self._votes.get(person.id, (Vote(VOTE_SECONDS), -np.inf))
            if person.seen_seconds > voted_seconds:
                vote.cast({"worn": float(number in wearers)}, person.seen_seconds)
            votes[person.id] = vote, person.seen_seconds
        self._votes = votes
        return [person for person in people if votes[person.id][0].scores["worn"] < WORN_SHARE]


def _wearers(people: Sequence[Subject], things: Sequence[Subject]) -> set[int]:
    """Of the people whose boxes hold a thing, its wearer is the one whose middle is nearest."""
    if not (people and things):
        return set()
    outer = np.array([person.box for person in people])[None]  # [1, people, 4]
    inner = np.array([thing.box for thing in things])[:, None]  # [things, 1, 4]
    inside = _share_inside(inner, outer)
    across = abs(outer[..., 0] + outer[..., 2] - inner[..., 0] - inner[..., 2])
    distance = np.where(inside >= MIN_INSIDE, across / (outer[..., 2] - outer[..., 0]), np.inf)
    is_worn = np.isfinite(distance.min(axis=1))
    wearers = distance.argmin(axis=1)[is_worn]
    nested = _share_inside(outer.swapaxes(0, 1), outer) >= SAME_PERSON_INSIDE  # [people, people]
    is_same = (nested | nested.T)[wearers] & (inside[is_worn] >= MIN_INSIDE)
    return set(np.flatnonzero(is_same.any(axis=0)).tolist())


def _share_inside(inner: NDArray[np.float64], outer: NDArray[np.float64]) -> NDArray[np.float64]:
    shared = np.minimum(outer[..., 2:], inner[..., 2:]) - np.maximum(outer[..., :2], inner[..., :2])
    return np.asarray(shared.clip(0).prod(axis=2) / (inner[..., 2:] - inner[..., :2]).prod(axis=2))
