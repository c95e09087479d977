"""U-Net's losses against plain loops over pixels, and its augmentation."""

import itertools
import math

import mindspore as ms
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mindspore import nn

from edge_app.core.geometry import Size
from edge_app.datasets.masks import UNLABELLED
from train.data.masked import JointAugmentation, drop_blocks
from train.losses.segment import SegmentLoss

FACTORS = {
    "cross_entropy": 1,
    "weighted_cross_entropy": 2,
    "dice": 3,
    "iou": 4,
    "sensitivity_specificity": 5,
    "crf": 6,
}
WEIGHTS = [1, 2, 5]
RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(100, 140, (2, 4, 5, 3), np.uint8)
MASKS = RANDOM.choice([0, 1, 2, UNLABELLED], (2, 4, 5)).astype(np.uint8)


class GivenLogits(nn.Cell):
    def with_drops(self, pixels, keep):
        return keep[0]


@pytest.fixture(scope="module")
def evaluate():
    loss = SegmentLoss(
        GivenLogits(),
        FACTORS,
        class_weights=WEIGHTS,
        scored=[False, True, True],
        sensitivity_share=0.7,
    )
    differentiate = ms.value_and_grad(loss, 2, has_aux=True)

    def figures_and_gradient(masks, logits):
        arrays = PIXELS, masks, logits.astype(np.float32)
        (_, metrics), gradient = differentiate(*map(ms.Tensor, arrays))
        return dict(zip(["loss", *FACTORS], metrics.asnumpy().tolist())), gradient.asnumpy()

    return figures_and_gradient


def by_loops(logits):
    odds = np.exp(logits).transpose(0, 2, 3, 1)
    shares = odds / odds.sum(axis=3, keepdims=True)
    known = [(shares[at], MASKS[at]) for at in np.ndindex(MASKS.shape) if MASKS[at] != UNLABELLED]
    found = dict.fromkeys(FACTORS, 0)
    for share, true in known:
        found["cross_entropy"] -= math.log(share[true]) / len(known)
        weight = WEIGHTS[true] / sum(WEIGHTS[other] for _, other in known)
        found["weighted_cross_entropy"] -= weight * math.log(share[true])
    for kind in (1, 2):
        tp = sum(share[kind] for share, true in known if true == kind)
        fn = sum(1 - share[kind] for share, true in known if true == kind)
        fp = sum(share[kind] for share, true in known if true != kind)
        tn = sum(1 - share[kind] for share, true in known if true != kind)
        found["dice"] += (1 - (2 * tp + 1) / (2 * tp + fp + fn + 1)) / 2
        found["iou"] += (1 - (tp + 1) / (tp + fp + fn + 1)) / 2
        score = 0.7 * (tp + 1) / (tp + fn + 1) + 0.3 * (tn + 1) / (tn + fp + 1)
        found["sensitivity_specificity"] += (1 - score) / 2
    for down, across in ((1, 0), (0, 1)):
        places = list(itertools.product(range(2), range(4 - down), range(5 - across)))
        for n, y, x in places:
            here, there = (n, y, x), (n, y + down, x + across)
            distance = math.dist(PIXELS[here] / 255, PIXELS[there] / 255)
            clash = 1 - shares[here] @ shares[there]
            found["crf"] += math.exp(-(distance**2) / 0.02) * clash / len(places) / 2
    return {"loss": sum(FACTORS[name] * value for name, value in found.items()), **found}


def test_each_loss_and_their_weighted_sum(evaluate):
    logits = np.random.default_rng(1).normal(size=(2, 3, 4, 5))
    assert evaluate(MASKS, logits)[0] == pytest.approx(by_loops(logits), rel=1e-3)


def certain_of(masks):
    return 500.0 * (masks[:, None] == np.arange(3).reshape(1, 3, 1, 1))


@pytest.mark.parametrize("masks", [MASKS % 3, MASKS * 0], ids=["mixed", "all background"])
def test_a_perfect_prediction_costs_nothing(evaluate, masks):
    metrics, gradient = evaluate(masks, certain_of(masks))
    assert [metrics[name] for name in FACTORS if name != "crf"] == pytest.approx([0] * 5, abs=1e-4)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize("masks", [MASKS, MASKS | UNLABELLED], ids=["labelled", "unlabelled"])
def test_an_empty_prediction_has_finite_gradients(evaluate, masks):
    metrics, gradient = evaluate(masks, certain_of(MASKS * 0))
    assert np.isfinite([*metrics.values(), *gradient.ravel()]).all()
    assert (metrics["dice"] > 0.8) == (masks is MASKS)


@settings(max_examples=30)
@given(st.integers(0, 9999))
def test_a_picture_and_its_mask_move_alike(seed):
    mask = np.kron(np.random.default_rng(0).integers(3, size=(6, 8)), np.ones((30, 30)))
    mask = mask.astype(np.uint8)
    picture = np.eye(3, dtype=np.uint8)[mask] * 255
    augment = JointAugmentation(96, 0.4, 20, 0.3, True, 0, 0)
    moved, moved_mask = augment(picture, mask, Size(160, 128), np.random.default_rng(seed))
    labelled, is_pure = moved_mask != UNLABELLED, moved.max(axis=2) > 220
    assert labelled.mean() > 0.6
    assert not (is_pure & ~labelled).any()
    np.testing.assert_array_equal(moved.argmax(axis=2)[is_pure], moved_mask[is_pure])


def test_dropblock_drops_whole_squares_and_keeps_the_mean():
    keep = drop_blocks((4, 8, 40, 40), 0.1, 5, np.random.default_rng(0))
    assert (keep == 0).mean() == pytest.approx(0.095, abs=0.01)
    assert keep.mean() == pytest.approx(1, abs=1e-3)
    one = drop_blocks((1, 1, 20, 20), 25 / 400, 5, np.random.default_rng(0))[0, 0] == 0
    assert (one.sum(), one.any(axis=0).sum(), one.any(axis=1).sum()) == (25, 5, 5)
