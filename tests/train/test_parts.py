"""Losses, targets, augmentation and schedules, against values worked out by hand.

Functions are compiled with `ms.jit`: under NumPy 2, MindSpore 2.10 fails its first eager operation.
"""

import math
from dataclasses import fields
from pathlib import Path

import cv2
import mindspore as ms
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mindspore import nn

from edge_app.bundles.decoders import decode_yolov5
from edge_app.bundles.spec import InputSpec, ModelSpec
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Size
from edge_app.core.schema import parse
from edge_app.datasets import read_labelled
from tests.support import pictures
from tests.support.datasets import squares
from train.data.crops import hide_surroundings
from train.data.false_alarms import find_false_alarms
from train.data.mosaic import Augmentation, MosaicSampler, Sample
from train.data.pictures import PictureStore, hold_out
from train.losses.ciou import ciou
from train.losses.classify import cross_entropy, distillation
from train.losses.yolo import Assigner, YoloLoss, fit_anchors
from train.networks.blocks import Focus, FReLU
from train.optimizers import group_weights, learning_rate
from train.recipe import Recipe, built_in_recipes, parse_changes, read_recipe
from train.systems import system_named

PLACES = {"data_dir": ".", "output_dir": "."}
SPEC = ModelSpec(
    task="detect",
    labels=["a", "b"],
    input={"shapes": [(64, 64)]},
    output={
        "form": "yolov5",
        "strides": [8, 16],
        "anchors": [[(8, 8), (16, 12)], [(30, 30), (50, 60)]],
    },
)


def tensor(values):
    return ms.Tensor(np.array(values, np.float32))


def test_ciou_and_its_gradients():
    centre, sides = tensor([[1, 1], [5, 5], [0, 0]]), tensor([[2, 2], [3, 4], [0, 0]])
    true = tensor([[2, 1], [5, 5], [0, 0]]), tensor([[4, 2], [3, 4], [0, 0]])
    aspect = 4 / math.pi**2 * (math.atan(2) - math.atan(1)) ** 2
    expected = 0.5 - 1 / 20 - aspect**2 / (0.5 + aspect)
    np.testing.assert_allclose(
        ms.jit(ciou)(centre, sides, *true)[0].asnumpy(), [expected, 1, 0], atol=1e-5
    )
    gradients = ms.grad(ms.jit(ciou), (0, 1), has_aux=True)(centre, sides, *true)[0]
    assert all(np.isfinite(gradient.asnumpy()).all() for gradient in gradients)


def test_classifier_losses():
    logits, teacher = tensor([[0, math.log(3)]]), tensor([[0, 0]])
    entropy = ms.jit(cross_entropy)(logits, tensor([[0, 1]]))
    assert entropy.asnumpy() == pytest.approx(-math.log(0.75), rel=1e-4)
    divergence = 0.5 * math.log(0.5 / 0.1) + 0.5 * math.log(0.5 / 0.9)
    found = ms.jit(distillation)(logits, teacher, 0.5)
    assert found.asnumpy() == pytest.approx(divergence / 4, rel=1e-4)


def test_focus_is_slicing_followed_by_a_3x3_convolution():
    focus, x = Focus(4, "relu"), np.random.default_rng(0).normal(size=(1, 3, 8, 12))
    offsets = [(0, 0), (1, 0), (0, 1), (1, 1)]
    sliced = np.concatenate([x[..., row::2, column::2] for row, column in offsets], axis=1)
    weight = focus.conv.weight.asnumpy()
    kernel = np.concatenate([weight[..., row::2, column::2] for row, column in offsets], axis=1)
    published = nn.Conv2d(12, 4, 3, pad_mode="pad", padding=1, weight_init=tensor(kernel))
    np.testing.assert_allclose(
        focus.conv(tensor(x)).asnumpy(), published(tensor(sliced)).asnumpy(), atol=1e-5
    )


def test_frelu_takes_the_larger_of_a_value_and_its_neighbourhood():
    frelu = FReLU(1).set_train(False)
    frelu.conv.weight.set_data(tensor([[[[0, 0, 0], [1, 0, 0], [0, 0, 0]]]]))  # The left neighbour.
    found = frelu(tensor([[[[-1, 5, 2, -3]]]])).asnumpy().ravel()
    np.testing.assert_allclose(found, [0, 5, 5, 2], atol=0.01)


def ideal_maps(box):
    """The maps that the targets for one box ask for, and those targets."""
    sample = Sample(None, np.array([box], np.float32), np.array([1]), np.array([False]))
    slots, rows, counted = targets = Assigner(SPEC.output, 64)([sample])
    flat = np.full((len(counted), 7), -30.0)
    for slot, row in zip(slots[rows[:, 7] > 0], rows):
        odds = np.clip([*(row[:2] + 0.5) / 2, *np.sqrt(row[2:4] / row[4:6]) / 2], 1e-6, 1 - 1e-6)
        flat[slot] = [*np.log(odds / (1 - odds)), 30, -30, 30]
    levels = (flat[:128].reshape(2, 8, 8, 7), flat[128:].reshape(2, 4, 4, 7))
    return [
        level.transpose(0, 3, 1, 2).reshape(1, 14, *level.shape[1:3]).astype(np.float32)
        for level in levels
    ], targets


@given(st.floats(0, 30), st.floats(0, 30), st.floats(8, 33), st.floats(8, 33))
def test_the_apps_decoding_inverts_the_assignment(left, top, width, height):
    box = [left, top, left + width, top + height]
    found = decode_yolov5(ideal_maps(box)[0], SPEC.head(Size(64, 64)), 0.5)
    assert set(found.class_id) == {1}
    np.testing.assert_allclose(found.xyxy, [box] * len(found), atol=0.01)


def test_the_yolo_loss_for_perfect_even_and_empty_predictions():
    class Given(nn.Cell):
        def construct(self, flat):
            return flat[:, :896].reshape(1, 14, 8, 8), flat[:, 896:].reshape(1, 14, 4, 4)

    loss = YoloLoss(Given(), 2, box_gain=1, class_gain=1, smoothing=0)
    differentiate = ms.value_and_grad(loss, 0, has_aux=True)

    def metrics(flat, targets):
        (_, parts), gradient = differentiate(tensor([flat]), *map(ms.Tensor, targets))
        assert np.isfinite([*parts.asnumpy(), *gradient.asnumpy()[0]]).all()
        return parts.asnumpy().tolist()

    maps, targets = ideal_maps([11, 20, 31, 37])
    perfect = np.concatenate(maps, axis=None)
    assert metrics(perfect, targets)[0] == pytest.approx(0, abs=1e-3)
    assert metrics(perfect * 0 - 100, targets)[0] > 1
    # With no object, each of the 160 predictions pays log 2 for even odds, over the floor of 10.
    empty = Assigner(SPEC.output, 64)([Sample(None, np.empty((0, 4)), *np.empty((2, 0), bool))])
    expected = 16 * math.log(2)
    assert metrics(perfect * 0, empty) == pytest.approx([expected, 0, expected, 0], abs=1e-2)


def test_ignored_boxes_are_neither_object_nor_background():
    sample = Sample(None, np.array([[0, 0, 7, 7]], np.float32), np.array([0]), np.array([True]))
    _, rows, counted = Assigner(SPEC.output, 64)([sample])
    assert (rows[:, 7].sum(), np.flatnonzero(counted == 0).tolist()) == (0, [0, 64, 128, 144])


def test_anchors_find_the_clusters():
    sides = np.repeat([[90, 70], [10, 12], [30, 20]], 20, axis=0).astype(np.float32)
    assert fit_anchors(sides, 3).tolist() == [[10, 12], [30, 20], [90, 70]]


def sampler_of(images, alarms=(), **changes):
    keys = {key.name: 0 for key in fields(Augmentation)} | {"crop_size": 256, "mosaic": 1}
    keys |= {"min_tile_side": 64, "scale_jitter": 0.5, "flip": True, "quarter_turns": True}
    model_input = InputSpec(shapes=[(192, 128)])
    return MosaicSampler(
        images, PictureStore(80, 1), model_input, Augmentation(**keys | changes), alarms
    )


def test_mixup_blends_two_mosaics_and_keeps_the_objects_of_both():
    images = read_labelled(squares("data")).images
    plain, mixed = (sampler_of(images, mixup=m).sample(np.random.default_rng(0)) for m in (0, 1))
    assert 0 < len(plain.xyxy) < len(mixed.xyxy)
    np.testing.assert_array_equal(mixed.xyxy[: len(plain.xyxy)], plain.xyxy)
    assert 150 < np.median(mixed.picture[plain.picture > 220]) < 200


def test_tiles_are_aimed_at_a_models_false_alarms():
    Path("data").mkdir()
    cv2.imwrite("data/a.png", pictures.bare())
    Path("data/a.txt").write_text("0 0.28 0.42 0.16 0.3")  # Only the left face has a label.
    images = read_labelled(Path("data")).images
    ((number, box),) = alarms = find_false_alarms("mask", images)
    assert (number, box[0] > 480) == (0, True)
    sampler = sampler_of(images, alarms, false_alarm_share=1, crop_size=64, scale_jitter=0)
    assert not any(len(sampler.sample(np.random.default_rng(n)).xyxy) for n in range(9))


def test_mosaic_boxes_sit_on_their_objects():
    images = read_labelled(squares("data")).images
    sampler = sampler_of(images, plain_views=0.2)

    @settings(max_examples=30)
    @given(st.integers(0, 9999))
    def check(seed):
        sample = sampler.sample(np.random.default_rng(seed))
        rest = sample.picture.max(axis=2) > 200
        for box, kind, ignored in zip(
            np.rint(sample.xyxy).astype(int), sample.class_id, sample.ignored
        ):
            left, top, right, bottom = box
            assert ignored or np.median(sample.picture[top:bottom, left:right, 2 * kind]) > 200
            rest[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2] = False
        assert rest.mean() < 0.02

    check()


def test_the_split_is_seeded_and_ignores_order():
    images = read_labelled(squares("data")).images
    held = [
        {image.path for image in hold_out(order, 0.25, seed)[1]}
        for order, seed in ((images, 0), (images[::-1], 0), (images, 1))
    ]
    assert held[0] == held[1] != held[2]
    assert len(held[0]) == 8


@pytest.mark.parametrize(
    ("keys", "rates"),
    [
        ({}, [0.5 * (1 + math.cos(math.pi / 10)) / 2, 0.5, 0]),
        (
            {"T_max": 5, "eta_min": 0.1, "warmup_epochs": 0},
            [0.1 + 0.9 * (1 + math.cos(math.pi / 5)) / 2, 0.1, 0.1],
        ),
        ({"lr_scheduler": "exponential", "lr_epochs": "4,8"}, [0.5, 0.1, 0.01]),
    ],
)
def test_schedules(keys, rates):
    recipe = Recipe(
        **{"system": "", "lr": 1, "max_epoch": 10, "warmup_epochs": 2, **PLACES, **keys}
    )
    assert [learning_rate(recipe, epoch) for epoch in (1, 5, 10)] == pytest.approx(rates)


@pytest.mark.parametrize(
    ("name", "steps", "tolerance"),
    [("sgd", [7.6, 0.19], 1e-4), ("adamw", [1, 1], 1e-4), ("muon", [0.283, 0.283], 0.33)],
)
def test_the_first_step_of_each_optimiser(name, steps, tolerance):
    weight = ms.Parameter(np.zeros((2, 2), np.float32), "weight")
    twin = ms.Parameter(np.zeros((2, 2), np.float32), "twin")
    recipe = Recipe(system="", optimizer=name, **PLACES)
    (group,) = group_weights([weight, twin], recipe, lambda name: 1)
    direction = group.rule(tensor([4, 0, 0, 0.1, 0, 4, 0.1, 0]), tensor([0] * 8), tensor(1))
    expected = [np.diag(steps), np.diag(steps)[:, ::-1]]
    np.testing.assert_allclose(direction.asnumpy(), np.ravel(expected), rtol=tolerance)


def newton_schulz(gradient):
    x = gradient / np.linalg.norm(gradient)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x * 0.2 * max(x.shape) ** 0.5


@pytest.mark.parametrize("rank", [96, 3])
def test_muon_gives_each_weight_what_newton_schulz_does_in_double_precision(rank):
    random = np.random.default_rng(0)
    shapes = [(96, 864), (160, 96), (96, 96), (96, 864)]
    weights = [ms.Parameter(np.zeros(s, np.float32), f"w{n}") for n, s in enumerate(shapes)]
    (group,) = group_weights(weights, Recipe(system="", optimizer="muon", **PLACES), lambda _: 1)
    gradients = [
        random.normal(size=(rows, rank)) @ random.normal(size=(rank, columns)) / 100**number
        for number, (rows, columns) in enumerate(weight.shape for weight in group.weights)
    ]
    vector = np.concatenate(gradients, axis=None)
    direction = group.rule(tensor(vector), tensor(vector * 0), tensor(1)).asnumpy()
    expected = np.concatenate([newton_schulz(gradient) for gradient in gradients], axis=None)
    np.testing.assert_allclose(direction, expected, atol=1e-3)


@pytest.mark.parametrize("name", built_in_recipes())
def test_built_in_recipes_are_valid(name):
    keys = read_recipe(name)
    assert parse(system_named(keys["system"]).recipe_type, {**keys, **PLACES}, name).lr > 0


def test_changes_are_read_as_users_type_them():
    words = [
        "--lr=1e-3",
        "--data_dir",
        "a b",
        "--peft",
        "--rename={a: b}",
        "--resume_yolov5=x.ckpt",
    ]
    assert parse_changes(words) == {
        "lr": "1e-3",
        "data_dir": "a b",
        "peft": "true",
        "rename": {"a": "b"},
        "resume": "x.ckpt",
    }
    Path("loop.yaml").write_text("base: loop.yaml")
    with pytest.raises(WatchError, match="circle"):
        read_recipe("loop.yaml")


@pytest.mark.parametrize(
    ("size", "millions"), [("n", 1.8), ("s", 7.1), ("m", 21), ("l", 46), ("x", 86)]
)
def test_each_size_has_yolov5s_number_of_weights(size, millions):
    system = system_named("yolov5")
    network = system.build_network(
        system.recipe_type(system="", yolov5_version=f"yolov5{size}", **PLACES), SPEC
    )
    assert sum(weight.size for weight in network.trainable_params()) / 1e6 == pytest.approx(
        millions, rel=0.03
    )


def test_hiding_the_surroundings_leaves_the_box_whole():
    random, patch = np.random.default_rng(0), np.full((100, 100, 3), 255, np.uint8)
    hidden = np.stack([hide_surroundings(patch, 0.5, random) for _ in range(100)]) != 255
    assert not hidden[:, 25:75, 25:75].any()
    assert all(0.5 < hidden[:, row, column].mean() < 0.9 for row, column in [(5, 50), (50, 95)])
    assert (patch == 255).all()
