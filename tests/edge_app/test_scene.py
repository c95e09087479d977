"""The built-in classifier: alone, beside the detector, and tile by tile."""

import json
from pathlib import Path

import cv2
import numpy as np

from edge_app.bundles.bundle import open_bundle
from tests.support import pictures
from tests.support.app import results, run, write_config


def test_each_model_keeps_its_own_rate():
    clip = pictures.write_clip(Path("a.avi"), pictures.demo_pictures()[45:90])
    both = results("--camera", clip, "--model", "mask", "--model", "scene")
    assert len(both) == 45
    assert all("scene" in line and line["detections"] for line in both)
    assert [line["frame"] for line in results("--camera", clip, "--model", "scene")] == [0, 15, 30]


def test_a_rule_on_a_scene_label_and_unknown_below_the_threshold():
    cv2.imwrite("a.png", pictures.bare())
    label = results("--camera", "a.png", "--model", "scene", "--min-score", 0)[0]["scene"]["label"]
    assert label in open_bundle("scene").spec.labels
    config = write_config(
        camera="a.png",
        model="scene",
        min_score=1,
        rules=[{"name": "seen", "labels": label, "min_score": 0}],
    )
    (line,) = results("--config", config)
    assert (line["scene"]["label"], line["alerts"]) == ("unknown", ["seen"])


def test_a_map_labels_each_tile(data):
    names = ["forest", "desert", "harbor", "parking_lot"]
    tiles = [cv2.imread(str(min((data / "resisc45" / "train" / name).iterdir()))) for name in names]
    cv2.imwrite("wide.tif", np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])]))
    run("map", "wide.tif", "--results", "tiles.jsonl")
    lines = [json.loads(line) for line in Path("tiles.jsonl").read_text().splitlines()]
    assert [line["label"] for line in lines] == names
    assert lines[3]["box"] == [256, 256, 512, 512]
    assert cv2.imread("wide-map.png").shape[1] > 512
