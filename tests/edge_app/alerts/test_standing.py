"""Who breaks a rule, who satisfies it, and how they are counted."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.alerts.rulebook import Rulebook
from edge_app.alerts.rules import Rule
from tests.support.replay import DETECTOR, FACE, MASK, NOON, Replay, seen

NIGHT_VISITOR = Rule(name="night-visitor", labels=["face", "mask"], hours="22:00-06:00")
RIGHT_HALF = [(0.5, 0), (1, 0), (1, 1), (0.5, 1)]


def last_standings(replay):
    result = replay.results[-1]
    return [result.standing_of(detection) for detection in result.detections]


@pytest.mark.parametrize(
    ("label", "keys", "standing", "outcomes"),
    [
        (MASK, {"others": [NIGHT_VISITOR]}, "satisfies", {"compliant": 1}),
        (
            MASK,
            {"others": [NIGHT_VISITOR], "clock": NOON.replace(hour=23)},
            "breaks",
            {"not_compliant": 1},
        ),
        (FACE, {}, "breaks", {"not_compliant": 1}),
        (FACE, {"zone": RIGHT_HALF}, "exempt", {}),
        (MASK, {"zone": RIGHT_HALF}, "exempt", {}),
        (FACE, {"hours": "13:00-14:00"}, "exempt", {}),
        (FACE, {"dwell_seconds": 30}, "unknown", {}),
        (FACE, {"count": 2}, "exempt", {}),
        (MASK, {"satisfied_by": []}, "exempt", {}),
    ],
)
def test_one_person(label, keys, standing, outcomes):
    replay = Replay(lambda t: seen((label,)), 2, **keys)
    assert (last_standings(replay), replay.counts("outcome")) == ([standing], outcomes)
    assert replay.results[-1].all_comply == (standing == "satisfies")
    assert len(replay.events) == (standing == "breaks")


@pytest.mark.parametrize(
    ("labels", "outcome"),
    [
        ((FACE, MASK), "corrected"),
        ((MASK, FACE), "not_compliant"),
        ((FACE, MASK, FACE), "not_compliant"),
    ],
)
def test_someone_who_changes_is_counted_once_as_they_end(labels, outcome):
    replay = Replay(lambda t: seen((labels[int(t / 2)],)), 2 * len(labels))
    assert (replay.counts("outcome"), len(replay.events)) == ({outcome: 1}, 1)


def test_a_rule_is_broken_during_its_cooldown_too():
    replay = Replay(lambda t: seen((FACE,)) if t < 1 or t > 6 else seen(), 8, cooldown_seconds=60)
    last = replay.results[-1]
    assert (len(replay.events), list(last.alerts), len(last.broken)) == (1, [], 1)


@pytest.mark.parametrize(
    ("labels", "keys", "standings"),
    [
        (["person", "car", "dog", "cat"], {"labels": "person"}, ["breaks", "exempt", "exempt"]),
        (["head", "helmet", "person"], {"labels": "head"}, ["breaks", "satisfies", "exempt"]),
    ],
)
def test_another_kind_of_object_does_not_comply(labels, keys, standings):
    spec, found = DETECTOR.model_copy(update={"labels": labels}), [(0, 9), (1, 200), (2, 400)]
    assert (
        last_standings(Replay(lambda t: seen(*found, labels=labels), 1, spec=spec, **keys))
        == standings
    )


def test_an_edit_keeps_the_tracks_and_makes_no_second_event():
    replay = Replay(lambda t: seen((FACE,)), 1)
    for start, keys, standing in (
        (1, {"hold_seconds": 0}, "breaks"),
        (2, {"zone": RIGHT_HALF}, "exempt"),
    ):
        replay.engine.follow(replay.models, Rulebook([Rule(name="rule", labels="face", **keys)]))
        replay.play(lambda t: seen((FACE,)), start, start + 1)
        assert (last_standings(replay), replay.tracks, len(replay.events)) == ([standing], {1}, 1)


@given(st.lists(st.sampled_from([(), (FACE,), (MASK,)]), max_size=30), st.sampled_from([4, 10]))
def test_those_who_broke_the_rule_are_as_many_as_its_events(scenes, rate):
    def script(t):
        return seen(*filter(None, [scenes[int(2 * t)]]))

    replay = Replay(script, len(scenes) / 2, rate=rate)
    outcomes = replay.counts("outcome")
    assert outcomes["corrected"] + outcomes["not_compliant"] == len(replay.events)
    assert sum(outcomes.values()) <= len(replay.tracks)
