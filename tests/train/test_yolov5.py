"""Whole runs, at a tiny size."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from edge_app.core.errors import WatchError
from tests.support.app import ROOT, results, run
from tests.support.datasets import TINY_YOLO, squares
from tests.support.parts import free_port
from train.checkpoint import load_checkpoint, load_trained, weights_of
from train.session import prepare_run, prepare_second_stage

KEYS = {**TINY_YOLO, "data_dir": "data", "output_dir": "out"}


def test_from_labels_to_an_alert(lite):
    squares("data")
    Path("data/0.png").write_bytes(Path("data/0.png").read_bytes()[:200])
    Path("tiny.yaml").write_text(yaml.safe_dump(TINY_YOLO))
    done = run(
        "tiny.yaml",
        "--data_dir=data",
        "--max_epoch=150",
        "--alert_on=red",
        "--min_score=0.3",
        module="train",
    )
    assert "Training will take about " in done.stderr
    assert "Skipped damaged pictures: 1" in done.stderr
    assert {path.name for path in Path("runs/tiny").iterdir()} == {
        "best.ckpt",
        "last.ckpt",
        "history.csv",
        "history.png",
        "data-report.txt",
    }

    done = run(
        "--ckpt_file=runs/tiny/last.ckpt",
        "--file_name=bundle",
        "--file_format=MINDIR",
        module="export",
    )
    assert "MindSpore and MindSpore Lite" in done.stderr
    assert Path("bundle.mindir").stat().st_mode & 0o044
    run("eval", "data", "--model", "bundle", "--json", "figures.json")
    assert json.loads(Path("figures.json").read_text())["ap50"] > 0.8
    assert [
        results("--camera", f"data/{n}.png", "--model", "bundle.mindir")[0]["alerts"]
        for n in (1, 2)
    ] == [["red"], []]

    Path("alone").mkdir()
    Path("bundle.mindir").rename("alone/net.mindir")
    Path("alone/model.yaml").write_text("preset: mindyolo\nfile: net.mindir\nlabels: [a]")
    assert "newer than this Lite" in run("--camera", "demo", "--model", "alone", status=2).stderr


def test_a_resumed_run_gives_exactly_the_weights_of_an_unbroken_one():
    squares("data")
    keys = {**KEYS, "max_epoch": 4, "checkpoint_minutes": 0, "eval_shape": 64}
    unbroken = prepare_run(keys, {})
    train_one_iter = unbroken.train_one_iter

    def keep_a_copy(batch):
        if unbroken.step == 5:
            os.link("out/last.ckpt", "midway.ckpt")
        return train_one_iter(batch)

    unbroken.train_one_iter = keep_a_copy
    unbroken.run()
    resumed = prepare_run(keys, {"output_dir": "again", "resume": "midway.ckpt"})
    assert resumed.step == 5
    resumed.run()
    one, other = (load_checkpoint(Path(folder, "last.ckpt")) for folder in ("out", "again"))
    np.testing.assert_equal((one.weights, one.state), (other.weights, other.state))

    with pytest.raises(WatchError, match=r"holds a run with lr=0\.01, not 0\.5"):
        prepare_run(keys, {"lr": 0.5})
    damaged = bytearray(Path("midway.ckpt").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    Path("damaged.ckpt").write_bytes(damaged)
    with pytest.raises(WatchError, match="damaged"):
        load_checkpoint(Path("damaged.ckpt"))


def test_fine_tuning_takes_the_bundles_network_and_rebuilds_its_head():
    squares("data")
    keys = {**KEYS, "pretrained_checkpoint": "mask", "rename": {"red": "face"}}
    trainer, bundle = prepare_run(keys, {}), load_trained("mask").weights
    weights = weights_of(trainer.network)
    assert trainer.system.spec.labels == ["blue", "face"]
    assert trainer.system.spec.alert.name == "no-mask"
    np.testing.assert_array_equal(weights["focus.conv.weight"], bundle["focus.conv.weight"])
    new, old = (source["head3.weight"].reshape(3, 7, -1) for source in (weights, bundle))
    np.testing.assert_array_equal(new[:, [0, 1, 2, 3, 4, 6]], old[:, :6])
    with pytest.raises(WatchError, match="activation is silu, but mask has relu"):
        prepare_run(keys, {"activation": "silu"})
    frozen = prepare_run(keys, {"freeze": "focus"})
    assert trainer.trained_weights - frozen.trained_weights == 16 * (3 * 6 * 6 + 2)
    with pytest.raises(WatchError, match="Did you mean 'focus'"):
        prepare_run(keys, {"freeze": "fokus"})


def test_a_size_on_the_command_line_wins_over_the_recipes_widths():
    squares("data")
    trainer = prepare_run(KEYS, {"yolov5_version": "yolov5n"})
    assert trainer.network.focus.conv.weight.shape[0] == 16


def test_two_workers_under_msrun(monkeypatch):
    squares("data")
    Path("tiny.yaml").write_text(
        yaml.safe_dump({**TINY_YOLO, "per_batch_size": 4, "max_epoch": 12, "eval_shape": 64})
    )
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name, value in (
        ("VIRTUAL_ENV", sys.prefix),
        ("RECIPE", "tiny.yaml"),
        ("MASTER_PORT", str(free_port())),
    ):
        monkeypatch.setenv(name, value)
    subprocess.run(
        ["bash", ROOT / "scripts" / "run_distribute_train.sh", "data", "2"], check=True, timeout=400
    )
    progress = load_checkpoint(Path("runs/tiny/last.ckpt")).progress
    assert progress["step"] == 12 * 24 // (4 * 2)
    losses = [row["loss"] for row in progress["history"]]
    assert np.mean(losses[-6:]) < np.mean(losses[:6])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("--max_epochs=1", "Did you mean 'max_epoch'?"),
        ("--device_target=ascend", "cannot use the device Ascend"),
    ],
)
def test_bad_keys_get_one_message(change, words):
    assert words in run("mask", "--data_dir=.", change, module="train", status=2).stderr


def test_one_key_adds_a_second_stage_to_a_bundle_of_the_first_release(lite):
    squares("data")
    Path("tiny.yaml").write_text(yaml.safe_dump({**TINY_YOLO, "max_epoch": 1, "lr": 1e-4}))
    Path("stage.yaml").write_text("base: second-stage\nside: 32\nper_batch_size: 16\nmax_epoch: 8")
    start = f"--pretrained_checkpoint={ROOT / 'tests/released/bundle'}"
    run("tiny.yaml", "--data_dir=data", start, "--second_stage=stage.yaml", module="train")
    run("--ckpt_file=runs/tiny/last.ckpt", "--file_name=bundle", module="export")
    assert "format_version: 2" in Path("bundle/model.yaml").read_text()
    lines = results("--camera", "data", "--model", "bundle")
    assert {line["runtime"] for line in lines} == {"lite-cpu"}
    assert np.mean([bool(line["alerts"]) == (line["frame"] % 2) for line in lines]) > 0.9

    # A cascade that is fine-tuned on its own classes goes on with its second stage.
    keys = {**KEYS, "pretrained_checkpoint": "bundle", "max_epoch": 0.1}
    detector = prepare_run(keys, {})
    detector.checkpoint(with_state=False).save(Path("out/last.ckpt"))
    np.testing.assert_array_equal(
        weights_of(prepare_second_stage(detector).network)["head.weight"],
        load_trained("bundle").second_stage.weights["head.weight"],
    )


def test_a_checkpoint_of_the_first_release_resumes():
    squares("data")
    keys = {**KEYS, "max_epoch": 150, "alert_on": "red", "min_score": 0.3}
    trainer = prepare_run(keys, {"resume": ROOT / "tests/released/last.ckpt"})
    assert trainer.step == trainer.total_steps == 450
