"""Tracking, on made-up walkers and on a real street."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from edge_app.alerts.tracking import Tracker
from edge_app.core.detections import Detections
from edge_app.core.geometry import Size, box_iou
from tests.support.replay import DETECTOR, FACE, MASK, Replay, seen

COCO_LIKE = DETECTOR.model_copy(update={"labels": ["person", "bicycle", "car", "truck", "dog"]})


@given(st.floats(2, 30), st.floats(0, 8))
def test_a_walker_is_one_track_and_one_event_at_any_rate_and_pace(rate, widths_a_second):
    replay = Replay(lambda t: seen((FACE, 40 * widths_a_second * t, 40)), 1.8, rate=rate)
    assert (replay.tracks, len(replay.events)) == ({1}, 1)


@given(st.floats(4, 30), st.floats(2, 5))
def test_two_who_cross_keep_their_tracks(rate, widths_a_second):
    def script(t):
        gone = 40 * widths_a_second * (t - 1.5)
        return seen((FACE, 300 + gone, 40), *([(MASK, 300 - gone, 40)] if abs(gone) > 20 else []))

    replay = Replay(script, 3, rate=rate)
    pairs = {(d.label, d.track) for result in replay.results for d in result.detections}
    assert pairs == {("face", 1), ("mask", 2)}


def test_a_walker_keeps_the_track_behind_a_door_frame():
    replay = Replay(lambda t: seen() if 1 < t < 2.2 else seen((FACE, 150 * t)), 3.5, rate=10)
    assert len(replay.events) == 1


@pytest.mark.parametrize("rate", [4, 10, 25])
def test_ten_people_who_step_onto_one_spot_a_second_apart_are_ten_events(rate):
    replay = Replay(lambda t: seen((FACE,)) if t % 2.5 < 1.5 else seen(), 25, rate=rate)
    assert len(replay.events) == 10


def test_someone_who_has_been_there_long_may_look_away_and_a_faint_box_keeps_a_track():
    assert len(Replay(lambda t: seen() if 30 < t < 31.5 else seen((FACE,)), 34).events) == 1
    assert len(Replay(lambda t: seen((FACE, 100, 60, 0.15 if 1 < t < 5 else 0.9)), 7).events) == 1


def test_a_confident_box_chooses_before_a_faint_one():
    replay = Replay(lambda t: seen((FACE, 100, 60, 0.3), (FACE, 110)) if t else seen((FACE,)), 1)
    assert replay.tracks == {1}


def test_with_many_classes_only_the_same_box_may_change_its_class():
    def tracks(second):
        def script(t):
            return seen((2, 100) if t < 1 else second, labels=COCO_LIKE.labels)

        return Replay(script, 2, spec=COCO_LIKE, labels="car").tracks

    assert (tracks((4, 120)), tracks((3, 102))) == ({1, 2}, {1})


def test_a_parked_object_stops_holding_the_gate_open_until_it_moves_or_is_missed():
    replay = Replay(lambda t: seen((FACE,)), 3)
    assert replay.engine.is_tracking
    replay.play(lambda t: seen((FACE,)), 3, 8)
    assert not replay.engine.is_tracking
    replay.play(lambda t: seen(), 10, 10.04)
    assert replay.engine.is_tracking
    replay.play(lambda t: seen((FACE, 100 + 30 * (t - 10))), 10.04, 12)
    assert (replay.engine.is_tracking, len(replay.events)) == (True, 1)


def test_a_change_of_resolution_keeps_the_track():
    replay = Replay(lambda t: seen((FACE, 400)), 1)
    found = seen((FACE, 400))
    halved = Detections(found.xyxy / 2, found.class_scores, found.class_names)
    replay.play(lambda t: halved, 1, 2, Size(320, 180))
    assert (replay.tracks, len(replay.events)) == ({1}, 1)


def idf1(folder, step, min_score=0.4):
    """As MOTChallenge defines it, on every `step`th frame."""
    truth, detections = (
        np.loadtxt(folder / f"{name}.csv", np.float32, delimiter=",")
        for name in ("truth", "detections")
    )

    def corners(rows):
        return np.hstack((rows[:, :2], rows[:, :2] + rows[:, 2:4]))

    tracker, shared, boxes = (
        Tracker(["person"], min_score, itertools.count()),
        np.zeros((99, 999)),
        0,
    )
    for frame in range(1, int(truth[:, 0].max()) + 1, step):
        real, rows = truth[truth[:, 0] == frame], detections[detections[:, 0] == frame]
        found = Detections(corners(rows[:, 1:]), rows[:, 5:], ["person"])
        tracks = tracker.update(found, Size(1920, 1080), frame / 30)
        shown = np.flatnonzero(found.confidence >= min_score)
        boxes += len(real) + len(shown)
        for person, row in np.argwhere(box_iou(corners(real[:, 2:]), found.xyxy[shown]) >= 0.5):
            shared[int(real[person, 1]), tracks[shown[row]].id] += 1
    return 2 * shared[linear_sum_assignment(shared, maximize=True)].sum() / boxes


@pytest.mark.parametrize("rate", [30, 5])
def test_idf1_on_a_real_street(data, rate):
    score = idf1(data / "tracking", 30 // rate)
    print(f"IDF1 at {rate} frames/s: {score:.3f}")
    assert score >= 0.5
