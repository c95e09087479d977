"""MINDIR files in other people's forms, through real Lite."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnx.parser
import pytest

from edge_app.bundles.bundle import BUILT_IN, open_bundle
from edge_app.bundles.spec import InputSpec
from edge_app.core.errors import WatchError
from edge_app.preprocess.tensor import as_tensor
from edge_app.runtime.processes import LiteProcess
from tests.support import pictures
from tests.support.app import ROOT, STAND_INS, results, run


def as_mindir(lite, graph, stem, shape):
    Path(stem).parent.mkdir(exist_ok=True)
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 7, opset_import: ["" : 11]> {graph}'), "model.onnx"
    )
    with closing(LiteProcess(lite)) as worker:
        paths = {"source": os.path.abspath("model.onnx"), "stem": os.path.abspath(stem)}
        worker.call("convert", **paths, shapes={"x": shape}, ascend=None, timeout_seconds=60)


def detector(lite, shape, rows):
    """A model that gives `rows`, times the mean of its input."""
    size, numbers = list(np.shape(rows)), ", ".join(map(str, np.ravel(rows).astype(float)))
    graph = f"""g (float{shape} x) => (float{size} y) {{
        rows = Constant <value = float{size} {{{numbers}}}> ()
        mean = ReduceMean <axes = [0, 1, 2, 3], keepdims = 0> (x)
        y = Mul (rows, mean) }}"""
    as_mindir(lite, graph, "theirs/net", shape)


WHITE_MEAN = np.mean((255 - np.array([123.675, 116.28, 103.53])) / [58.395, 57.12, 57.375])
MODELZOO = [1, 12, 320, 320], np.array([[[[[0.5, 0.25, 0.25, 0.125, 0.9, 0.1, 0.8]]]]]) / WHITE_MEAN


@pytest.mark.parametrize(
    ("preset", "shape", "rows"),
    [
        ("modelzoo-yolov5", *MODELZOO),
        (
            "mindyolo",
            [1, 3, 640, 640],
            [[[320, 160, 160, 80, 0.9, 0.1, 0.8], [9, 9, 9, 9, 0.1, 1, 1]]],
        ),
        ("mindyolo", [1, 3, 640, 640], [[[320, 160, 160, 80, 0.1, 0.72]]]),
    ],
)
def test_published_detector_forms(lite, preset, shape, rows):
    detector(lite, shape, rows)
    Path("theirs/model.yaml").write_text(
        f"preset: {preset}\nfile: net.mindir\nlabels: [face, mask]"
    )
    cv2.imwrite("white.png", np.full((800, 800, 3), 255, np.uint8))
    ((found,),) = (
        line["detections"]
        for line in results("--camera", "white.png", "--model", "theirs/net.mindir")
    )
    assert (found["label"], found["score"]) == ("mask", pytest.approx(0.72, abs=0.02))
    assert found["box"] == pytest.approx([300, 150, 500, 250], abs=4)


def test_the_published_ringmoe_form(lite):
    weights = np.zeros((3, 45))
    weights[[0, 1, 2], [12, 13, 21]] = 9  # Red is a desert, green a forest and blue a lake.
    graph = f"""g (float16[4, 3, 224, 224] x) => (float[4, 45] y) {{
        weights = Constant <value = float[3, 45] {{{", ".join(map(str, weights.ravel()))}}}> ()
        wide = Cast <to = 1> (x)
        colour = ReduceMean <axes = [2, 3], keepdims = 0> (wide)
        y = MatMul (colour, weights) }}"""
    as_mindir(lite, graph, "theirs/ringmoe_model_graph", [4, 3, 224, 224])
    Path("theirs/model.yaml").write_text("preset: ringmoe")
    with pytest.raises(WatchError, match="ringmoe_model_variables"):
        open_bundle("theirs")
    Path("theirs/ringmoe_model_variables").mkdir()
    cv2.imwrite("blue.png", np.full((300, 400, 3), (255, 0, 0), np.uint8))
    assert results("--camera", "blue.png", "--model", "theirs")[0]["scene"]["label"] == "lake"


def test_focus_stacks_rows_before_columns():
    picture = np.arange(4, dtype=np.uint8).reshape(2, 2, 1).repeat(3, axis=2)
    assert as_tensor(picture, InputSpec(shapes=[(32, 32)], layout="focus"))[
        0, ::3
    ].ravel().tolist() == [0, 2, 1, 3]


@pytest.mark.parametrize(
    ("model", "mode"),
    [("theirs/net.mindir", "cpu"), ("theirs/net.mindir", "DVPP"), ("ours.mindir", "dvpp")],
)
def test_run_infer_310(lite, monkeypatch, model, mode):
    monkeypatch.setenv("PYTHONPATH", str(STAND_INS / "acl_path"), prepend=os.pathsep)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    Path("aipro-watch").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m edge_app "$@"')
    Path("aipro-watch").chmod(0o755)
    Path("val").mkdir()
    if (
        model == "ours.mindir"
    ):  # What `export --file_format MINDIR` leaves: a file beside its bundle.
        shutil.copytree(BUILT_IN / "mask", "ours")
        Path(model).write_bytes(b"too new for this Lite")
        picture, boxes = pictures.bare(), [(1, [636, 190, 124, 140]), (2, [215, 180, 98, 112])]
    else:
        detector(lite, *MODELZOO)
        picture, boxes = np.full((400, 800, 3), 255, np.uint8), [(2, [300, 75, 200, 50])]
    cv2.imwrite("val/a.jpg", picture)
    document = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "name": "face"}, {"id": 2, "name": "mask"}],
        "annotations": [{"image_id": 1, "category_id": kind, "bbox": box} for kind, box in boxes],
    }
    Path("ann.json").write_text(json.dumps(document))
    subprocess.run(
        ["bash", ROOT / "scripts" / "run_infer_310.sh", model, "val", "ann.json", mode, "0"],
        check=True,
    )
    assert "on lite-cpu. AP50 1.000" in Path("acc.log").read_text()


def test_a_bare_mindir_needs_a_description():
    Path("net.mindir").touch()
    assert (
        "needs a model.yaml beside it"
        in run("--camera", "demo", "--model", "net.mindir", status=2).stderr
    )
