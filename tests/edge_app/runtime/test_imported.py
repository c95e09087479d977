"""Other people's ONNX files, with nothing beside them."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_app import Model, WatchError
from edge_app.bundles.decoders import Head, decode_rows
from edge_app.core.geometry import Size
from tests.support import exports
from tests.support.app import run

NAMES = ["门", "other"]
FORMS = {
    "v5": (partial(exports.yolov5, names=NAMES), "yolov5"),
    "v5 in float16": (partial(exports.yolov5, names=NAMES, dtype=np.float16), "yolov5"),
    "v8": (partial(exports.anchor_free, names=NAMES), "anchor-free"),
    "v8 in float16": (partial(exports.anchor_free, names=NAMES, dtype=np.float16), "anchor-free"),
    "v8 unnamed": (partial(exports.anchor_free, names=None), "anchor-free"),
    "26, four classes": (
        partial(exports.anchor_free, names=[*NAMES, "c", "d"], bins=1),
        "anchor-free",
    ),
    "26 end to end": (
        partial(exports.anchor_free, names=NAMES, bins=1, end_to_end=True),
        "anchor-free",
    ),
    "v8 quantised": (partial(exports.anchor_free, names=NAMES, quantised=True), "columns"),
    "26 quantised": (
        partial(exports.anchor_free, names=NAMES, bins=1, end_to_end=True, quantised=True),
        "end-to-end",
    ),
    "yolox": (exports.yolox, "yolox"),
}


def red_square():
    picture = np.full((128, 128, 3), 90, np.uint8)
    picture[:64, 64:] = 0, 0, 255
    return picture


@pytest.mark.parametrize("kind", FORMS)
def test_each_form_finds_the_same_box(lite, kind, caplog):
    write, form = FORMS[kind]
    with Model(write(Path("best.onnx"))) as model:
        found = model(red_square())
        is_quantised = "quantised" in kind
        assert (model.name, model.spec.output.form) == ("best", form)
        assert (model.runtime.name, model.runtime.degraded) == (
            "onnx" if is_quantised else "lite-cpu",
            "",
        )
    assert ("The model is quantised" in caplog.text) == is_quantised
    assert found.labels == ["person" if kind in ("yolox", "v8 unnamed") else "门"]
    np.testing.assert_allclose(found.xyxy, [[64, 0, 128, 64]], atol=0.5)


@pytest.mark.parametrize(("write", "top"), [(FORMS["v8"][0], 16), (exports.yolox, 0)])
def test_each_family_is_padded_as_it_was_trained(write, top):
    with Model(write(Path("best.onnx")), runtime="onnx") as model:
        assert model.spec.input.placement(Size(128, 64)).paste == (0, top, 64, 32)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (partial(exports.anchor_free, names=["person"], extra=51, task="pose"), "is a pose model"),
        (partial(exports.anchor_free, names=["person"], extra=51), "as for a pose"),
        (partial(exports.anchor_free, names=None, extra=1), "its head has a third part"),
        (partial(exports.anchor_free, names=NAMES, head="RTDETRDecoder"), "is an RT-DETR"),
        (partial(exports.yolov5, names=NAMES, prototypes=True), "is a segmentation model"),
        (lambda path: path.write_text("<html>"), "is not an ONNX file"),
        (lambda path: path.touch(), "not one float picture"),
        (lambda path: None, "There is no file"),
    ],
)
def test_anything_else_is_refused_by_name(write, words):
    write(Path("best.onnx"))
    with pytest.raises(WatchError, match=words):
        Model("best.onnx")


def test_an_end_to_end_output_is_not_taken_for_two_classes():
    with pytest.raises(WatchError, match="end-to-end"):
        decode_rows([np.zeros((1, 300, 6))], Head(NAMES, Size(64, 64)), 0.5)


def test_the_command_line_says_how_to_export_and_how_to_alert():
    assert (
        "yolo export model=best.pt format=onnx"
        in run("--camera", "demo", "--model", "best.pt", status=2).stderr
    )
    cv2.imwrite("a.png", red_square())
    arguments = (
        "--camera",
        "a.png",
        "--model",
        exports.anchor_free(Path("best.onnx"), NAMES),
        "--runtime",
        "onnx",
    )
    advice = run(*arguments).stderr
    assert "The labels are: 门, other." in advice
    Path("rule.yaml").write_text(
        next(line for line in advice.splitlines() if "rules:" in line), "utf-8"
    )
    assert "ALERT seen" in run(*arguments, "--config", "rule.yaml").stdout
