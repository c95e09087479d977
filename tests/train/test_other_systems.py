"""FSE-YOLOv7, SSD and U-Net at a tiny size, from labels to a bundle that Lite runs."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_app.core.errors import WatchError
from edge_app.core.images import read_image
from edge_app.sources.demo import SAMPLE_PICTURE
from export.bundles import export_bundle
from tests.support.app import ROOT, RunningApp, results, run, write_config
from tests.support.datasets import masked_squares, squares
from train.checkpoint import load_checkpoint
from train.networks.yolov7 import YoloV7
from train.session import prepare_run

TINY = {
    "data_dir": "data",
    "output_dir": "out",
    "width": 2,
    "optimizer": "adamw",
    "lr": 0.02,
    "warmup_epochs": 1,
    "colour_jitter": 0.1,
    "eval_interval": 1000,
    "val_share": 0.25,
}
UNET = {
    **TINY,
    "system": "unet",
    "labels": ["floor", "blue", "red"],
    "background": "floor",
    "input_shapes": [[96, 64]],
    "crop_size": 48,
    "width": 4,
    "per_batch_size": 4,
    "losses": {"weighted_cross_entropy": 1, "dice": 1, "crf": 0.1},
}


def train_and_score(keys, *options):
    """The figures of training's own validation, and those of `eval` through Lite."""
    prepare_run(keys, {}).run()
    checkpoint = load_checkpoint(Path("out/last.ckpt"))
    export_bundle(checkpoint, Path("bundle"), read_image(SAMPLE_PICTURE))
    run("eval", "data", "--model=bundle", "--runtime=lite-cpu", "--json=figures.json", *options)
    return checkpoint.spec.accuracy, json.loads(Path("figures.json").read_text())


def test_yolov7_inspects_a_large_board_and_pulses_the_reject_pin_once(lite):
    squares("data", names=("red",))
    keys = {
        **TINY,
        "system": "yolov7",
        "tiny_stem": True,
        "activation": "relu",
        "rename": {"red": "spur"},
        "fit": "tiles",
        "overlap_pixels": 48,
        "input_shapes": [[96, 96]],
        "crop_size": 64,
        "scale_jitter": 0,
        "mixup": 0.2,
        "quarter_turns": True,
        "per_batch_size": 4,
        "max_epoch": 40,
        "lr": 0.01,
        "min_score": 0.25,
    }
    assert train_and_score(keys, "--rename=red=spur")[1]["ap50"] > 0.7
    assert Path("precision-recall.png").exists()

    board = np.random.default_rng(0).integers(90, 130, (200, 300, 3), np.uint8)
    Path("boards").mkdir()
    cv2.imwrite("boards/1.png", board)
    board[60:84, 85:109] = board[150:174, 230:254] = 40, 40, 230
    cv2.imwrite("boards/2.png", board)
    example = (ROOT / "docs/examples/reject-boards.yaml").read_text()
    Path("c.yaml").write_text(
        example.replace("open, short, mousebite, spur, copper, pin-hole", "spur")
    )
    with RunningApp("--config=c.yaml", "--model=bundle", "--camera=boards", "--results=r") as app:
        assert app.process.wait(60) == 0
    sound, faulty = map(json.loads, Path("r").read_text().splitlines())
    assert (sound["alerts"], faulty["alerts"]) == ([], ["defective-board"])
    assert len(faulty["detections"]) >= 2
    assert np.count_nonzero(np.diff(app.levels()) == 1) == 1


def test_each_switch_of_yolov7_adds_its_own_weights():
    def added_by(**switch):
        keys = {"width": 2, "activation": "relu", "tiny_stem": False}
        plain = dict.fromkeys(("frelu", "se", "p2"), False)
        without, with_it = (
            {weight.name for weight in YoloV7(1, **keys, **switches).get_parameters()}
            for switches in (plain, plain | switch)
        )
        return with_it - without

    assert {name.split(".")[0] for name in added_by(frelu=True)} == {"stem", "stages"}
    assert {name.split(".")[0] for name in added_by(se=True)} == {"gates"}
    assert {"skips.3.conv.weight", "heads.3.weight"} <= added_by(p2=True)


def test_ssd(lite):
    squares("data", names=("red",))
    keys = {**TINY, "system": "ssd", "width": 4, "per_batch_size": 2, "max_epoch": 12, "lr": 0.01}
    keys |= {"mosaic": 0, "plain_views": 1, "scale_jitter": 0.1}
    assert train_and_score(keys, "--ap-points=11", "--min-size=20")[1]["ap50"] > 0.5
    with pytest.raises(WatchError, match="only 300x300"):
        prepare_run(keys, {"eval_shape": 640})


def test_unet_tints_a_picture_and_alerts_on_a_share_of_a_zone(lite):
    masked_squares("data")
    validated, metrics = train_and_score({**UNET, "max_epoch": 30})
    assert min(validated["mean_iou"], metrics["mean_iou"]) > 0.7
    assert list(metrics["iou_by_class"]) == ["blue", "red"]

    picture = np.full((128, 192, 3), 110, np.uint8)
    picture[40:88, 20:68] = 40, 40, 230
    cv2.imwrite("left.png", picture)
    halves = {"left": (0, 0.5), "right": (0.5, 1)}
    rules = [
        {"name": name, "labels": "red", "min_share": 0.1, "zone": [[a, 0], [b, 0], [b, 1], [a, 1]]}
        for name, (a, b) in halves.items()
    ]
    config = write_config(camera="left.png", model="bundle", rules=rules, save="tinted.png")
    (line,) = results("--config", config)
    assert line["alerts"] == ["left"]
    assert line["segments"]["red"] == pytest.approx(48 * 48 / 128 / 192, abs=0.03)
    tinted = cv2.imread("tinted.png")
    assert (tinted[80, 44] != picture[80, 44]).any()
    assert (tinted[115, 30] == picture[115, 30]).all()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"labels": "floor,blue"}, "holds the value 2, but the labels run from 0 to 1"),
        ({"labels": "floor,blue,red,green"}, r"No training mask holds the value 3 \(green\)"),
        ({"background": "flor"}, "Did you mean 'floor'"),
        ({"losses": {"dise": 1}}, "dice"),
    ],
)
def test_unet_refuses_labels_that_do_not_fit_the_masks(change, words):
    masked_squares("data")
    with pytest.raises(WatchError, match=words):
        prepare_run(UNET, change)
