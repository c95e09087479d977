"""Fine-tuning on an owner's frames."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import pictures
from tests.support.app import run
from tests.support.datasets import TINY_YOLO, squares
from train.checkpoint import load_trained
from train.data.pictures import hold_out
from train.data.scenes import mixed
from train.session import prepare_run


def split(names):
    items = [SimpleNamespace(path=Path(name)) for name in names]
    return [[item.path.name for item in part] for part in hold_out(items, 0.2, 0)]


def test_a_videos_frames_stay_on_one_side():
    for form in ("{}_frame{:06d}.jpg", "{}_mp4-{}_jpg.rf.0a1b.jpg", "{}_jpg.rf.{}.jpg"):
        parts = split(form.format(video, n) for video in "abcde" for n in range(10))
        assert [len({name[0] for name in part}) for part in parts] == [4, 1]
    assert split(f"door_frame{n:02d}.jpg" for n in range(10))[1] == [
        "door_frame08.jpg",
        "door_frame09.jpg",
    ]
    assert len(split(f"IMG_{n}.jpg" for n in range(10))[1]) == 2


def test_it_keeps_the_classes_the_threshold_and_the_statistics_and_compares_the_models():
    clip = pictures.write_clip("door.avi", pictures.demo_pictures()[40:100])
    run("collect", "frames", "--camera", clip, "--runtime", "onnx")
    keys = "--max_epoch=1", "--crop_size=96", "--second_stage=false", "--rename={mask: null}"
    done = run("finetune", "--data_dir=frames", *keys, module="train")
    old, new = load_trained("mask"), load_trained("runs/finetune/best.ckpt")
    assert (new.spec.labels, new.spec.min_score, new.spec.alert) == (
        old.spec.labels,
        old.spec.min_score,
        old.spec.alert,
    )
    changed = {
        name for name in new.weights if not np.array_equal(new.weights[name], old.weights[name])
    }
    assert changed and not any("moving" in name for name in changed)
    assert [line.split()[0] for line in done.stdout.splitlines()[1:4]] == ["class", "face", "mask"]
    assert "'mask' has only 0 held-out boxes" in done.stderr


def test_best_is_never_chosen_on_a_test_split(monkeypatch):
    bests = []
    for split in ("val", "test"):
        squares(f"{split}-data/train", count=4)
        squares(f"{split}-data/{split}", count=2)
        keys = {**TINY_YOLO, "data_dir": f"{split}-data", "output_dir": split}
        trainer = prepare_run(keys, {})
        trainer.history.append({"epoch": 0})
        for trainer.step, score in ((1, 0.9), (2, 0.1)):
            monkeypatch.setattr(trainer.system, "validate", lambda _, score=score: {"ap50": score})
            trainer._validate()
        bests.append(load_trained(f"{split}/best.ckpt").progress["step"])
    assert bests == [1, 2]


def test_mixed_pictures_have_labels_in_the_same_shares():
    shades = [np.full((40, 40, 3), level, np.uint8) for level in (0, 200) * 8]
    blends, targets = mixed(
        shades, np.eye(2, dtype=np.float32)[[0, 1] * 8], np.random.default_rng(0), 1
    )
    assert [blend.mean() / 200 for blend in blends] == pytest.approx(targets[:, 1], abs=0.01)
    assert targets.max(axis=1).mean() < 0.9
