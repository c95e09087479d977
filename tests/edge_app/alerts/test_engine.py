"""Tracks, votes and rules, fed with made-up detections."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.alerts.engine import AlertEngine
from edge_app.alerts.rulebook import Rulebook
from edge_app.alerts.rules import Rule
from edge_app.alerts.states import Look, Thresholds
from edge_app.bundles.spec import ModelSpec
from edge_app.core.detections import Detections
from edge_app.tasks.classify import Classification
from edge_app.tasks.segment import Segmentation
from tests.support.replay import CLASSIFIER, DETECTOR, FACE, MASK, NOON, SIZE, Replay, seen


@given(st.floats(4, 60))
def test_the_frame_rate_hardly_changes_when_an_alert_starts_and_ends(rate):
    replay = Replay(lambda t: seen((FACE if t < 3 else MASK,)), 7, rate=rate)
    assert 0.4 <= replay.active[0] <= 0.41 + 1 / rate
    assert 4.4 - 2 / rate <= replay.active[-1] <= 4.8
    assert (len(replay.events), replay.arrivals) == (1, ["face"])


def test_a_very_slow_computer_still_alerts():
    assert Replay(lambda t: seen((FACE,)), 12, rate=1 / 3).active == [3, 6, 9]


@given(st.sets(st.integers(0, 24).map(lambda n: 5 * n)))
def test_single_wrong_frames_raise_nothing(wrong):
    assert not Replay(lambda t: seen((FACE if round(t * 25) in wrong else MASK,)), 5).active


@given(st.sets(st.integers(4, 40).map(lambda n: 3 * n)))
def test_missed_frames_neither_drop_the_alert_nor_repeat_the_event(missed):
    replay = Replay(lambda t: seen() if round(t * 25) in missed else seen((FACE,)), 5)
    assert (len(replay.active), len(replay.events)) == (115, 1)


@pytest.mark.parametrize(
    "script",
    [
        lambda t: seen(),
        lambda t: seen((FACE, 100, 8)),
        lambda t: seen((FACE, 100, 60, 0.3)),
        lambda t: seen((round(t * 25) % 2,)),
        lambda t: seen((FACE,)) if t < 0.3 else seen(),
        lambda t: seen((FACE, 100, 60, 0.3 if t else 0.55)),
    ],
    ids=["nobody", "too small", "faint", "undecided", "glimpsed", "one lucky frame"],
)
def test_the_unknown_raises_nothing(script):
    assert not Replay(script, 5, flag=0.001).active


def test_a_face_that_has_been_clear_may_fade_while_it_dwells():
    replay = Replay(lambda t: seen((FACE, 100, 60, 0.9 if t < 1 else 0.3)), 5, dwell_seconds=3)
    assert (replay.active[0], replay.active[-1]) == (3, replay.results[-1].seconds)


def test_a_walker_is_one_track_and_a_second_person_a_second_event():
    replay = Replay(
        lambda t: seen((FACE, 250 * t), *([(FACE, 20)] if t > 1.5 else [])), 2.4, rate=10
    )
    assert {detection.track for result in replay.results for detection in result.detections} == {
        1,
        2,
    }
    assert replay.events == pytest.approx([0.4, 2.0], abs=0.11)


def test_a_mask_that_comes_off_twice_is_one_event_but_two_alerts():
    replay = Replay(lambda t: seen((MASK if 1 < t < 5 else FACE,)), 7)
    assert len(replay.events) == 1
    assert 4 not in replay.active
    assert 6 in replay.active


def test_tracks_are_forgotten():
    replay = Replay(lambda t: seen() if 1 <= t < 4 else seen((FACE,)), 5)
    assert (replay.tracks, len(replay.events)) == ({1, 2}, 2)


@pytest.mark.parametrize(
    ("keys", "alerts"),
    [
        ({"zone": [(0, 0), (0.5, 0), (0.5, 1), (0, 1)]}, True),
        ({"zone": [(0.5, 0), (1, 0), (1, 1)]}, False),
        ({"zone": [(0, 0.4), (1, 0.4), (1, 1), (0, 1)]}, False),
        ({"zone": [(0, 0.4), (1, 0.4), (1, 1), (0, 1)], "anchor": "bottom"}, True),
        ({"days": "Mon-Fri"}, True),  # It is noon on a Monday.
        ({"days": "weekends"}, False),
        ({"days": ["wed", "Saturday - tues"]}, True),
        ({"days": "sun", "hours": "22:00-13:00"}, True),
        ({"days": "mon", "hours": "22:00-13:00"}, False),
        ({"min_size_pixels": 60}, True),
        ({"min_size_pixels": 61}, False),
        ({"min_score": 0.95}, False),
        ({"count": 2}, False),
        ({"dwell_seconds": 3}, False),
        ({"hours": "08:00-12:01"}, True),
        ({"hours": ["08:00-12:00", "13:00-24:00"]}, False),
        ({"hours": "22:00-06:00"}, False),
        ({"hours": "22:00-13:00"}, True),
    ],
)
def test_each_condition(keys, alerts):
    assert bool(Replay(lambda t: seen((FACE,)), 2, **keys).active) == alerts


def test_a_rule_may_ask_for_less_than_the_models_score():
    assert Replay(lambda t: seen((FACE, 100, 60, 0.3)), 2, min_score=0.2).active


def test_a_count_is_one_event_for_the_group():
    assert len(Replay(lambda t: seen((FACE, 0), (FACE, 200), (FACE, 400)), 2, count=3).events) == 1


@given(st.floats(0, 4), st.integers(0, 99))
def test_events_are_never_closer_than_the_cooldown(cooldown, seed):
    places = np.random.default_rng(seed).integers(4, size=12) * 150
    events = Replay(
        lambda t: seen((FACE, places[int(t)])), 12, rate=10, cooldown_seconds=cooldown
    ).events
    assert events
    assert (np.diff(events) >= cooldown).all()


def test_a_scene_is_smoothed_and_unknown_when_unsure():
    def script(t):
        chances = (
            [0.05, 0.9, 0.05]
            if t == 3 or 6 <= t < 10
            else [0.9, 0.05, 0.05]
            if t < 6
            else [0.34, 0.33, 0.33]
        )
        return Classification(np.array(chances, np.float32), CLASSIFIER.labels)

    replay = Replay(script, 18, rate=1, spec=CLASSIFIER, labels="harbor")
    labels = [result.scene.label for result in replay.results]
    assert labels[:6] == ["sea"] * 6
    assert (labels[8], labels[-1]) == ("harbor", "unknown")
    assert len(replay.events) == 1
    assert 7 <= replay.active[0] <= 8


def test_runners_up_are_listed_only_below_the_models_threshold_and_start_no_track():
    both = Detections(seen((MASK,)).xyxy, np.array([[0.45, 0.9]], np.float32), ["face", "mask"])
    for flag, labels in ((None, ["mask"]), (0.001, ["mask", "face"])):
        replay = Replay(lambda t: both, 2, flag=flag)
        assert [d["label"] for d in replay.results[-1].as_json()["detections"]] == labels
        assert not replay.active


def test_one_event_for_each_alert():
    def crowd(seconds):
        return seen(
            *[(FACE, left) for left in (0, 200, 400)[: int(seconds) + 1] if seconds % 8 < 4]
        )

    assert len(Replay(crowd, 10).events) == 6
    assert len(Replay(crowd, 10, event_per="alert").events) == 2


def test_a_segmenters_class_alerts_each_time_that_it_covers_enough_of_the_zone():
    spec = ModelSpec(
        task="segment",
        labels=["road", "person"],
        input={"shapes": [(32, 32)]},
        output={"form": "pixel-logits"},
    )

    def street(seconds):
        class_map = np.zeros((20, 20), np.uint8)
        class_map[:, :8] = 1
        class_map[: 3 if seconds % 6 >= 3 else 1, 10:] = 1
        return Segmentation(class_map, spec.labels)

    zone = [(0.5, 0), (1, 0), (1, 1), (0.5, 1)]
    replay = Replay(street, 12, spec=spec, labels="person", zone=zone, min_share=0.1)
    assert replay.events == pytest.approx([3.4, 9.4], abs=0.05)
    assert replay.results[0].as_json()["segments"] == {"road": 0.575, "person": 0.425}


def test_a_wavering_label_counts_for_a_rule_that_names_both():
    replay = Replay(lambda t: seen((round(t * 25) % 2,)), 2, labels=["face", "mask"])
    assert replay.events == pytest.approx([0.4])


def test_a_scene_that_wavers_between_a_rules_labels_dwells():
    def script(t):
        chances = [0.36, 0.3, 0.34] if t % 2 else [0.3, 0.36, 0.34]
        return Classification(np.array(chances, np.float32), CLASSIFIER.labels)

    keys = {"labels": ["sea", "harbor"], "dwell_seconds": 3}
    assert Replay(script, 9, rate=1, spec=CLASSIFIER, **keys).events == [3]


@pytest.mark.parametrize(("models", "events"), [([], 1), (["masks"], 0), (["any-face"], 1)])
def test_a_rule_may_listen_to_one_of_two_models_that_share_a_label(models, events):
    rule = Rule(name="no-mask", labels="face", models=models)
    known = DETECTOR, Thresholds.of(DETECTOR, None)
    engine = AlertEngine({"masks": known, "any-face": known}, Rulebook([rule]))
    triggered = []
    for seconds in np.arange(0, 2, 0.1):
        looks = {"masks": seen((MASK,)), "any-face": seen((FACE,))}
        looks = {name: Look(found, SIZE, seconds) for name, found in looks.items()}
        triggered += engine.update(looks, seconds, NOON).triggered
    assert len(triggered) == events


def test_a_cooldown_outlasts_a_reconnection():
    replay = Replay(lambda t: seen((FACE,)), 1, cooldown_seconds=60)
    replay.engine.forget()
    replay.play(lambda t: seen((FACE,)), 5, 63)
    assert replay.events == pytest.approx([0.4, 60.4], abs=0.05)


@pytest.mark.parametrize(
    ("helmet_at", "events"),
    [
        (lambda t: 125, 1),
        (lambda t: 125 if round(t * 25) % 2 == 0 else None, 1),
        (lambda t: 125 if t < 1 else None, 2),
        (lambda t: 400, 2),
    ],
    ids=["worn", "often missed", "taken off", "on a shelf"],
)
def test_without_alerts_on_whoever_of_two_neighbours_has_no_helmet(helmet_at, events):
    spec = DETECTOR.model_copy(update={"labels": ["person", "helmet"]})

    def script(t):
        helmet = [] if helmet_at(t) is None else [(1, helmet_at(t), 20)]
        return seen((0, 100, 70), (0, 122, 70), *helmet, labels=spec.labels)

    assert len(Replay(script, 5, spec=spec, labels="person", without="helmet").events) == events


def test_a_person_who_is_boxed_twice_wears_their_helmet_in_both():
    spec = DETECTOR.model_copy(update={"labels": ["person", "helmet"]})
    found = seen((0, 100, 120), (0, 100, 70), (1, 125, 20), labels=spec.labels)
    assert not Replay(lambda t: found, 2, spec=spec, labels="person", without="helmet").events
