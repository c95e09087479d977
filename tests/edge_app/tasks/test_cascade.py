"""The cascade's own logic, with a detector that proposes fixed boxes and a judge of colours."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.bundles.spec import ModelSpec
from edge_app.runtime.base import Runtime
from edge_app.tasks import zoom
from edge_app.tasks.cascade import Cascade, crop_around, standardised

SPEC = ModelSpec(
    task="detect",
    labels=["blue", "green"],
    input={"shapes": [(320, 192)]},
    output={"form": "mindyolo"},
    cascade={"max_crops": 5},
)


class Stages(Runtime):
    """Proposes `count` boxes in a row, as faintly green. A red crop is nothing."""

    def __init__(self, count):
        self.rows = [[20 + 30 * n, 96, 10, 10, 0.1, 0.3 - n / 100] for n in range(count)]
        self.calls = 0

    def infer(self, batch):
        if batch.shape != SPEC.cascade.tensor_shape:
            return [np.array([self.rows], np.float32)]
        self.calls += 1
        return [batch[:, 24:32, 24:32].mean(axis=(1, 2)) / 10]


def frame(*colours):
    picture = np.zeros((1152, 1920, 3), np.uint8)
    for number, colour in enumerate(colours):
        picture[546:606, 90 + 180 * number : 150 + 180 * number, colour] = 200
    return picture


def test_the_second_stage_corrects_a_label_lifts_a_score_and_drops_a_false_positive():
    found = Cascade(SPEC, Stages(3), 0.35)(frame(0, 2, 1))
    assert found.labels == ["green", "blue"]
    assert found.confidence == pytest.approx([0.28**0.5, 0.15**0.5], abs=0.01)
    np.testing.assert_allclose(found.xyxy[1], [90, 546, 150, 606], atol=0.1)


def test_the_work_in_a_crowd_is_bounded_and_the_rest_keep_the_detectors_scores():
    runtime = Stages(9)
    found = Cascade(SPEC, runtime, 0.1)(frame(*[1] * 9))
    assert (runtime.calls, len(found)) == (2, 9)
    assert found.confidence[5:] == pytest.approx([0.25, 0.24, 0.23, 0.22])


def test_a_settled_object_is_judged_twice_a_second_and_a_change_is_noticed(monkeypatch):
    monkeypatch.setattr(zoom, "MAX_WHOLE_SCALE", 0)
    runtime, memory, labels = Stages(1), None, []
    cascade = Cascade(SPEC, runtime, 0.1)
    for number in range(20):
        found, memory = cascade.follow(frame(int(number >= 8)), number / 10, memory)
        labels += found.labels
    assert (runtime.calls, labels) == (4, ["blue"] * 10 + ["green"] * 10)


@given(st.integers(-20, 180), st.integers(-20, 80), st.integers(8, 60))
def test_a_crop_is_centred_on_its_box_at_the_edge_too(left, top, side):
    picture = np.dstack([*np.indices((100, 200))[::-1], np.zeros((100, 200))]).astype(np.uint8)
    crop = crop_around(picture, np.array([left, top, left + side, top + side]), 1.6, 56)
    centre = np.clip([left + side / 2 - 0.5, top + side / 2 - 0.5], 0, [199, 99])
    assert crop[27:29, 27:29, :2].mean(axis=(0, 1)) == pytest.approx(centre, abs=1)


def test_a_dark_crop_is_standardised_to_the_bright_one():
    crop = np.random.default_rng(0).integers(0, 64, (56, 56, 3), np.uint8)
    assert abs(standardised(crop).astype(int) - standardised(crop * 4)).max() <= 1


class Nearsighted(Stages):
    """Proposes the green square only where it is 14 pixels wide or more."""

    def infer(self, batch):
        if batch.shape == SPEC.cascade.tensor_shape:
            return super().infer(batch)
        self.rows.append(batch.shape)
        left, top, width, height = cv2.boundingRect(cv2.inRange(batch[0], (0, 150, 0), (9, 255, 9)))
        box = left + width / 2, top + height / 2, width, height
        return [np.array([[[*box, 0, 0.9 * (width >= 14)]]], np.float32)]


@pytest.mark.parametrize(("side", "step", "looks"), [(40, 30, 9), (40, 0, 5), (200, 30, 5)])
def test_only_something_distant_that_moves_gets_a_closer_look(side, step, looks):
    runtime, memory = Nearsighted(0), None
    cascade = Cascade(SPEC, runtime, 0.3)
    for number in range(5):
        picture, left = frame(), 1500 + step * number
        picture[900 : 900 + side, left : left + side, 1] = 200
        found, memory = cascade.follow(picture, number / 10, memory)
    expected = [[left, 900, left + side, 900 + side]] if step else np.empty((0, 4))
    np.testing.assert_allclose(found.xyxy, expected, atol=8)
    assert len(runtime.rows) == looks
