import math

import mindspore as ms
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mindspore import nn

from edge_app.bundles.decoders import decode_ssd
from edge_app.bundles.spec import ModelSpec
from edge_app.core.geometry import Size
from train.data.mosaic import Sample
from train.losses.multibox import MIN_NEGATIVES, NOT_COUNTED, Matcher, MultiboxLoss, prior_boxes
from train.networks.ssd import MAP_SIDES, STRIDES, prior_shapes

SPEC = ModelSpec(
    task="detect",
    labels=["a", "b"],
    input={"shapes": [(300, 300)]},
    output={
        "form": "ssd",
        "strides": STRIDES,
        "anchors": prior_shapes([30, 60, 111, 162, 213, 264, 315]),
    },
)
PRIORS = prior_boxes(SPEC.output, MAP_SIDES)


def match(box, ignored=False):
    sample = Sample(None, np.array([box], np.float32), np.array([1]), np.array([ignored]))
    return [targets[0] for targets in Matcher(PRIORS, 0.5)([sample])]


def test_the_published_priors():
    assert len(PRIORS) == 8732
    assert [len(shapes) for shapes in SPEC.output.anchors] == [4, 6, 6, 6, 4, 4]
    assert PRIORS[1].tolist() == [12 - 15, 4 - 15, 12 + 15, 4 + 15]
    assert SPEC.output.anchors[0][1:] == [(42.4, 42.4), (42.4, 21.2), (21.2, 42.4)]


@settings(max_examples=30)
@given(st.floats(0, 150), st.floats(0, 150), st.floats(5, 150), st.floats(5, 150))
def test_the_apps_decoding_inverts_the_matching(left, top, width, height):
    box = [left, top, left + width, top + height]
    wanted, offsets = match(box)
    rows = np.hstack((offsets, 30 * np.eye(3, dtype=np.float32)[wanted.astype(int)]))
    ends = np.cumsum([len(a) * side**2 for a, side in zip(SPEC.output.anchors, MAP_SIDES)])
    maps = [
        level.reshape(-1, side, side, 7).transpose(0, 3, 1, 2).reshape(1, -1, side, side)
        for level, side in zip(np.split(rows, ends[:-1]), MAP_SIDES)
    ]
    found = decode_ssd(maps, SPEC.head(Size(300, 300)), 0.5)
    assert set(found.class_id) == {1}
    np.testing.assert_allclose(found.xyxy, [box] * len(found), atol=0.01)


def test_an_ignored_box_is_neither_object_nor_background():
    assert set(match([50, 50, 80, 80], ignored=True)[0]) == {0, NOT_COUNTED}


@pytest.fixture(scope="module")
def evaluate():
    """The loss for one picture with 40 priors of one class, given their rows."""

    class Given(nn.Cell):
        def construct(self, raw):
            return (raw,)

    differentiate = ms.value_and_grad(MultiboxLoss(Given(), 1, smoothing=0), 0, has_aux=True)

    def figures_and_gradient(rows, wanted):
        arrays = rows.T.reshape(1, 6, 5, 8), wanted[None], np.zeros((1, 40, 4))
        (_, metrics), gradient = differentiate(*(ms.Tensor(a.astype(np.float32)) for a in arrays))
        return metrics.asnumpy().tolist(), gradient.asnumpy()

    return figures_and_gradient


def test_the_loss_worked_out_by_hand(evaluate):
    rows, wanted = np.zeros((40, 6)), np.zeros(40)
    wanted[:5], wanted[39] = 1, NOT_COUNTED
    rows[0, :2], rows[20, 0] = (0.5, -3), 9
    rows[5:, 5] = np.log(np.arange(1, 36))  # Prior 4 + k has odds of k to 1 for the wrong class.
    box = (0.5 * 0.5**2 + 3 - 0.5) / 5
    classes = (5 * math.log(2) + sum(math.log(1 + odds) for odds in range(20, 35))) / 5
    assert evaluate(rows, wanted)[0] == pytest.approx([box + classes, box, classes], rel=1e-3)


def test_empty_pictures_and_empty_and_perfect_predictions(evaluate):
    nothing, one, rows = np.zeros(40), np.eye(40)[0], np.zeros((40, 6))
    assert evaluate(rows, nothing)[0][0] == pytest.approx(MIN_NEGATIVES * math.log(2), rel=1e-3)
    for predicted, wanted, loss in ((nothing, nothing, 0), (one, one, 0), (nothing, one, 60)):
        rows[:, 5] = 120 * predicted - 60
        metrics, gradient = evaluate(rows, wanted)
        assert metrics[0] == pytest.approx(loss, abs=1e-3)
        assert np.isfinite(gradient).all()
