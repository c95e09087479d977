import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.alerts.lines import Line
from edge_app.core.detections import Detections
from edge_app.core.geometry import Size
from tests.support.replay import DETECTOR, FACE, MASK, Replay, seen

GATE = Line(name="gate", points=[(0.5, 0), (0.5, 1)])
ON_THE_LINE = 290


def crossings(replay, name="gate"):
    return replay.counts("in")[name], replay.counts("out")[name]


def walk(t):
    """There, and back."""
    return 100 + 200 * min(t, 4 - t)


@given(st.floats(5, 30))
def test_each_way_counts_once_at_any_frame_rate(rate):
    assert crossings(Replay(lambda t: seen((FACE, walk(t))), 4, rate=rate, lines=[GATE])) == (1, 1)


def test_swaying_on_the_line_counts_nothing_more():
    def script(t):
        return seen(
            (FACE, min(100 + 100 * t, ON_THE_LINE + 8 * math.sin(9 * t) + 99 * max(t - 6, 0)))
        )

    assert crossings(Replay(script, 8, lines=[GATE])) == (1, 0)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"points": [(0.5, 1), (0.5, 0)]}, (0, 1)),
        ({"points": [(0.5, 0.4), (0.5, 1)]}, (0, 0)),
        ({"points": [(0.5, 0.4), (0.5, 1)], "anchor": "bottom"}, (1, 0)),
        ({"labels": "mask"}, (0, 0)),
    ],
)
def test_its_ends_its_anchor_and_its_labels(keys, expected):
    line = Line(**GATE.as_json() | keys)
    assert crossings(Replay(lambda t: seen((FACE, walk(t))), 2, lines=[line])) == expected


@pytest.mark.parametrize(
    ("label", "direction", "events"),
    [(FACE, "in", [1]), (FACE, "both", [1, 3.1]), (MASK, "both", [])],
)
def test_a_rule_fires_on_a_crossing(label, direction, events):
    keys = {"lines": [GATE], "crosses": "gate", "direction": direction}
    replay = Replay(lambda t: seen((label, walk(t))), 4, **keys)
    assert replay.events == pytest.approx(events, abs=0.1)


def count_street(rows, across, step):
    """`rows` are frame, left, top, width, height and score."""

    def script(t):
        boxes = rows[rows[:, 0] == round(t * 30) + 1]
        corners = np.hstack((boxes[:, 1:3], boxes[:, 1:3] + boxes[:, 3:5]))
        return Detections(corners, boxes[:, 5:], ["person"])

    spec = DETECTOR.model_copy(update={"labels": ["person"], "min_score": 0.4})
    lines = [Line(name=str(x), points=[(x, 0), (x, 1)]) for x in across]
    replay = Replay(script, 0, rate=30 / step, spec=spec, labels="person", lines=lines)
    replay.play(script, 0, rows[:, 0].max() / 30, Size(1920, 1080))
    return np.array([crossings(replay, str(x)) for x in across])


@pytest.mark.parametrize("rate", [30, 10])
def test_three_lines_on_a_real_street(data, rate):
    truth, detections = (
        np.loadtxt(data / "tracking" / f"{name}.csv", np.float32, delimiter=",")
        for name in ("truth", "detections")
    )
    across, true = (0.25, 0.5, 0.75), Counter()
    for person in np.unique(truth[:, 1]):
        rows = truth[truth[:, 1] == person]
        centres = (rows[:, 2] + rows[:, 4] / 2)[np.argsort(rows[:, 0])] / 1920
        for x in across:
            true.update((x, step) for step in set(np.diff((centres > x).astype(int))))
    expected = np.array([[true[x, 1], true[x, -1]] for x in across])
    nameless = np.column_stack((np.delete(truth, 1, axis=1), np.ones(len(truth), np.float32)))
    counted, detected = (count_street(rows, across, 30 // rate) for rows in (nameless, detections))
    print(f"True {expected.tolist()}, counted {counted.tolist()}, detected {detected.tolist()}")
    assert abs(counted - expected).max() <= 1
