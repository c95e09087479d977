"""The three stages, the adapters and distillation, at a tiny size."""

from collections import Counter
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from safetensors.numpy import save_file

from edge_app.core.errors import WatchError
from edge_app.core.images import read_image
from edge_app.sources.demo import SAMPLE_PICTURE
from export.bundles import export_bundle
from tests.support.datasets import TINY_SWIN, colour_fields
from train.checkpoint import load_checkpoint, put_weights, weights_of
from train.device import MindSporeRuntime
from train.networks.attention import WindowAttention
from train.networks.experts import ExpertGroup
from train.session import prepare_run
from train.systems.ringmoe import RingMoeSystem

PIXELS = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 3), np.uint8)


def logits(checkpoint):
    return MindSporeRuntime(RingMoeSystem.restore(checkpoint)).infer(PIXELS)[0]


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    """Gives a function that trains, and gives the checkpoints from before and after."""
    folder = tmp_path_factory.mktemp("stages")
    data = colour_fields(folder / "data")

    def train(name, start=None, **keys):
        if start:
            keys["pretrained_checkpoint"] = str(folder / start / "last.ckpt")
        if "teacher" in keys:
            keys["teacher"] = str(folder / keys["teacher"] / "last.ckpt")
        trainer = prepare_run(
            {**TINY_SWIN, "data_dir": data, "output_dir": folder / name, **keys}, {}
        )
        first = {name: array.copy() for name, array in trainer.ema.items()}
        trainer.run()
        after = load_checkpoint(folder / name / "last.ckpt")
        return type(after)(after.spec, first, after.recipe), after

    return train


@pytest.fixture(scope="module")
def dense(stage):
    return stage("dense", max_epoch=10, attention="cosine")[1]


def test_the_dense_stage_learns(dense):
    assert dense.spec.accuracy == {"accuracy": 1}


def test_growing_changes_no_output_and_a_student_can_be_exported(stage, dense, lite):
    before, second = stage("experts", "dense", expert_groups=1, expert_from_block=2)
    np.testing.assert_allclose(logits(before), logits(dense), atol=1e-5)
    before, third = stage(
        "cross", "experts", expert_groups=2, expert_from_block=2, kl_loss_ratio=0.8
    )
    np.testing.assert_allclose(logits(before), logits(second), atol=1e-5)

    logged = third.progress["history"][-1]
    assert logged["distillation"] > 0
    assert sum(logged[f"load_cross_{n}"] for n in range(4)) == pytest.approx(1)
    routers = [third.weights[f"blocks.2.mlp.groups.{n}.router.weight"] for n in (0, 1)]
    assert not np.allclose(*routers)

    picture = read_image(SAMPLE_PICTURE)
    with pytest.raises(WatchError, match=r"only the dense form runs on the board.*scene-student"):
        export_bundle(third, Path("bundle"), picture)
    export_bundle(
        stage("student", "dense", teacher="cross", kl_loss_ratio=0.8)[1], Path("bundle"), picture
    )
    assert Path("bundle/model.onnx").exists()


@pytest.mark.parametrize(("switch", "mark"), [("peft", ".lora_"), ("convpass", ".convpass_")])
def test_an_adapter_trains_only_itself_and_the_head(stage, dense, lite, switch, mark):
    before, after = stage(switch, "dense", **{switch: True})
    np.testing.assert_allclose(logits(before), logits(dense), atol=1e-5)
    changed = {
        name
        for name in after.weights
        if not np.array_equal(after.weights[name], before.weights[name])
    }
    assert any(mark in name for name in changed)
    assert all(mark in name or name.startswith("head") for name in changed)
    network = export_bundle(after, Path("bundle"), read_image(SAMPLE_PICTURE))
    np.testing.assert_allclose(MindSporeRuntime(network).infer(PIXELS)[0], logits(after), atol=0.02)
    assert b"lora" not in Path("bundle/model.onnx").read_bytes()


def test_each_token_meets_one_expert_or_the_shared_one_when_that_is_full():
    group = ExpertGroup(4, 4).set_train()
    weights = weights_of(group)
    weights["router.weight"] = np.eye(4, dtype=np.float32)
    weights["narrow_bias"] = np.repeat(np.arange(1, 5, dtype=np.float32), 4)
    put_weights(group, weights)
    tokens = np.eye(4, dtype=np.float32)[[0, 0, 0, 0, 0, 1, 2, 3]]
    outputs, metrics = group(ms.Tensor(tokens), ms.Tensor(tokens * 0 - 1), ms.Tensor(0.0))
    assert outputs.asnumpy()[:, 0].tolist() == [1, 1, 1, -1, -1, 2, 3, 4]
    assert (metrics.asnumpy()[1:] * 8).tolist() == [5, 1, 1, 1]


def test_a_shifted_window_does_not_join_opposite_edges():
    attention = WindowAttention(4, 1, 8, 4, shifted=True, cosine=False, lora_rank=0)
    tokens = np.zeros((64, 4), np.float32)
    tokens[0] = 1
    reached = np.flatnonzero(abs(attention(ms.Tensor(tokens)).asnumpy()).sum(axis=1) > 1e-12)
    assert reached.tolist() == [0, 1, 8, 9]


def test_classes_are_balanced_and_unfitting_weights_are_refused():
    keys = {**TINY_SWIN, "data_dir": colour_fields("data"), "output_dir": "out"}
    system = prepare_run(keys, {}).system
    drawn = [system.batch(np.random.default_rng(n), n)[1].argmax(axis=1) for n in range(5)]
    assert Counter(np.concatenate(drawn).tolist()) == {0: 10, 1: 10, 2: 10}
    save_file({"swin.embeddings.norm.weight": np.ones(96, np.float32)}, "other.safetensors")
    with pytest.raises(WatchError, match="has no weight that fits"):
        prepare_run(keys, {"pretrained_backbone": "other.safetensors"})
    with pytest.raises(WatchError, match="does not tile"):
        prepare_run(keys, {"window": 3})
