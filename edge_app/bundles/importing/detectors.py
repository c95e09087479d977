"""Recognises Ultralytics' and YOLOX's exports, and refuses all else by name."""

from __future__ import annotations

import ast
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import yaml

from edge_app.bundles.decoders import Head, Tensors, sigmoid
from edge_app.bundles.forms import FORMS
from edge_app.bundles.importing import graphs
from edge_app.bundles.importing.graphs import GraphError
from edge_app.core.detections import Detections
from edge_app.core.errors import WatchError
from edge_app.core.files import sha256_of
from edge_app.core.geometry import Size
from edge_app.core.images import Picture

log = logging.getLogger(__name__)

COCO_NAMES = Path(__file__).with_name("coco-names.txt")
DEFAULT_SIDE = 640
STRIDE_SETS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
ANCHORS_PER_CELL = 3
NMS_IOU = {"mindyolo": 0.45, "yolox": 0.45, "columns": 0.7, "end-to-end": 1}
"""What each family's own code uses."""
INPUT_TYPES: dict[int, Any] = {
    onnx.TensorProto.FLOAT: np.float32,
    onnx.TensorProto.FLOAT16: np.float16,
}
CHECKED_BOXES = 30
BOX_TOLERANCE, SCORE_TOLERANCE = 0.02, 0.02
"""Of a box's size, and absolute. They allow for an original that computes in float16."""
TASK_NAMES = {
    "pose": "a pose model",
    "segment": "a segmentation model",
    "classify": "a classifier",
    "obb": "a detector of turned boxes",
}

Keys = dict[str, Any]


def write_bundle(path: Path, folder: Path) -> None:
    """Write model.yaml and model.onnx, which has been checked against the file at `path`."""
    log.info("Importing %s. This happens once.", path.name)
    try:
        original = onnx.load(path)
    except Exception as error:  # Its errors share no base class.
        raise WatchError(f"{path} is damaged, or is not an ONNX file.") from error
    try:
        model, keys = _imported(original)
    except GraphError as what:
        raise WatchError(
            f"{path} is {what}. The ONNX files that need no model.yaml are the detection exports "
            "of YOLOv5, v8, 11 and 26, and of YOLOX."
        ) from None
    onnx.save(model, folder / "model.onnx")
    keys["sha256"] = sha256_of(folder / "model.onnx")
    (folder / "model.yaml").write_text(yaml.safe_dump(keys, allow_unicode=True), encoding="utf-8")


def _imported(original: onnx.ModelProto) -> tuple[onnx.ModelProto, Keys]:
    metadata = {entry.key: entry.value for entry in original.metadata_props}
    _refuse_other_tasks(original, metadata)
    batch, size, dtype = _input_of(original, metadata)
    is_yolox = not metadata.get("names") and _starts_with_focus(original)
    pixels = _test_picture(size)[None].repeat(batch, axis=0)

    def run_original(divisor: int) -> Tensors:
        planes = pixels.transpose(0, 3, 1, 2).astype(np.float32) / divisor
        return graphs.run(original, planes.astype(dtype))[:1]

    expected = run_original(255)
    names = _literal(metadata.get("names"))
    output, classes = _form_of(original, expected[0].shape, size, names, metadata, is_yolox)
    is_yolox = is_yolox and expected[0].shape[1] in _cell_counts(size)
    divisor = 1 if is_yolox else 255
    expected = run_original(divisor) if is_yolox else expected
    labels = _labels(names, classes)
    wanted = _decoded(expected, output, Head(labels, size))
    if not (wanted.class_scores <= 2).all() or (wanted.class_scores < 0).any():
        raise GraphError("a model whose outputs are not boxes with scores")

    model = graphs.copy_of(original)
    graphs.repair(model)
    graphs.take_pixels(model, batch, size, divisor)
    graphs.cut_at(model, [model.graph.output[0].name])
    is_quantised = bool(graphs.operators(model) & graphs.QUANTISED_OPERATORS)
    candidates = [(model, output)]
    if not (is_quantised or is_yolox):
        candidates[:0] = _cut_at_head(model, pixels, expected, output, Head(labels, size))
    for candidate, keys in candidates:
        if _agree(_decoded(graphs.run(candidate, pixels), keys, Head(labels, size)), wanted):
            return candidate, {
                "task": "detect",
                "labels": labels,
                "input": {
                    "shapes": [list(size)],
                    "batch": batch,
                    "fit": "letterbox-corner" if is_yolox else "letterbox-centre",
                    "colour": "bgr" if is_yolox else "rgb",
                },
                "output": {**keys, "nms_by_class": True, "box_voting": False},
                "min_score": 0.3 if is_yolox else 0.25,
                "min_side": 6,
                "quantised": is_quantised,
            }
    raise GraphError("a model that gives other boxes once it is repaired for MindSpore Lite")


def _refuse_other_tasks(model: onnx.ModelProto, metadata: Mapping[str, str]) -> None:
    task = metadata.get("task", "detect")
    if task != "detect":
        raise GraphError(TASK_NAMES.get(task, f"a model for the task '{task}'"))
    if "rtdetr" in f"{metadata.get('head')} {metadata.get('description')}".lower().replace("-", ""):
        raise GraphError("an RT-DETR")
    # Early YOLOv5 exports add their three raw maps, which have five dimensions.
    others = [len(graphs.stated_shape(value)) for value in model.graph.output[1:]]
    if any(dimensions != 5 for dimensions in others):
        raise GraphError(
            "a segmentation model" if others == [4] else "a model with several outputs"
        )


def _input_of(model: onnx.ModelProto, metadata: Mapping[str, str]) -> tuple[int, Size, Any]:
    """Its batch size, its picture size and its type."""
    inputs = graphs.image_inputs(model.graph)
    shape = graphs.stated_shape(inputs[0]) if len(inputs) == 1 else []
    dtype = INPUT_TYPES.get(inputs[0].type.tensor_type.elem_type) if inputs else None
    if len(shape) != 4 or shape[1] not in (0, 3) or not dtype:
        raise GraphError("a model whose input is not one float picture, [1, 3, height, width]")
    height, width = _literal(metadata.get("imgsz")) or (DEFAULT_SIDE, DEFAULT_SIDE)
    return shape[0] or 1, Size(shape[3] or width, shape[2] or height), dtype


def _starts_with_focus(model: onnx.ModelProto) -> bool:
    name = graphs.image_inputs(model.graph)[0].name
    return any(
        node.op_type in ("Slice", "Reshape") for node in model.graph.node if name in node.input
    )


def _cell_counts(size: Size) -> dict[int, tuple[int, ...]]:
    """The strides that give each number of cells."""
    return {
        sum((size.width // s) * (size.height // s) for s in strides): strides
        for strides in STRIDE_SETS
    }


def _form_of(
    model: onnx.ModelProto,
    shape: tuple[int, ...],
    size: Size,
    names: Any,
    metadata: Mapping[str, str],
    has_focus: bool,
) -> tuple[Keys, int]:
    """model.yaml's `output` for the graph as it stands, and the number of its classes."""
    cells, operators = _cell_counts(size), graphs.operators(model)
    rows, columns = shape[1:] if len(shape) == 3 else (0, 0)
    picks_best = metadata.get("end2end") == "True" or operators & {"TopK", "NonMaxSuppression"}
    keys: Keys
    if columns == 6 and picks_best and names:
        keys, classes = {"form": "end-to-end"}, len(names)
    elif columns in cells and rows > 4 and not (has_focus and rows in cells):
        keys, classes = {"form": "columns"}, rows - 4
    elif rows / ANCHORS_PER_CELL in cells and columns > 5:
        keys, classes = {"form": "mindyolo"}, columns - 5
    elif rows in cells and columns > 5 and has_focus:
        is_decoded = "Exp" in operators
        keys = (
            {"form": "mindyolo"} if is_decoded else {"form": "yolox", "strides": list(cells[rows])}
        )
        classes = columns - 5
    else:
        raise GraphError(f"a model whose output, {list(shape)}, is of no known form")
    if names and len(names) != classes:
        raise GraphError(
            f"a model with {classes} numbers a box for its {len(names)} classes, as for a pose"
        )
    return {**keys, "nms_iou": NMS_IOU[keys["form"]]}, classes


def _labels(names: Any, classes: int) -> list[str]:
    coco = COCO_NAMES.read_text(encoding="utf-8").splitlines()
    if not names:
        return coco if classes == len(coco) else [str(number) for number in range(classes)]
    listed = [
        str(names[key]) for key in (sorted(names) if isinstance(names, dict) else range(classes))
    ]
    return [name if listed.index(name) == n else f"{name}-{n}" for n, name in enumerate(listed)]


def _cut_at_head(
    whole: onnx.ModelProto, pixels: Picture, expected: Tensors, output: Keys, head: Head
) -> list[tuple[onnx.ModelProto, Keys]]:
    """The graph without its box decoding, if its head can be found.

    Lite cannot convert that part, and float16 is too coarse for it.
    """
    names = graphs.head_outputs(whole.graph)
    if not names:
        return []
    model = graphs.copy_of(whole)
    graphs.cut_at(model, names)
    levels: dict[int, list[tuple[str, Any]]] = {}
    for name, raw in zip(names, graphs.run(model, pixels)):
        levels.setdefault(head.size.width // raw.shape[-1], []).append((name, raw))
    strides, counts = sorted(levels), {len(maps) for maps in levels.values()}
    if output["form"] != "mindyolo" and max(counts) > 2:
        raise GraphError("a pose, segmentation or turned-box model: its head has a third part")
    keys = {**output, "strides": strides}
    maps = [raw for stride in strides for _, raw in levels[stride]]
    if output["form"] == "mindyolo":
        if counts != {1} or sum(raw[0].size for raw in maps) != expected[0][0].size:
            return []
        keys.update(form="yolov5", anchors=_anchors(maps, expected[0][0]))
    else:
        channels = [raw.shape[1] for raw in maps]
        if counts != {2} or set(channels[1::2]) != {len(head.labels)} or channels[0] % 4:
            return []
        keys.update(form="anchor-free", nms_iou=output["nms_iou"])
        if "NonMaxSuppression" in graphs.operators(whole):
            keys["nms_iou"] = NMS_IOU["columns"]
    graphs.cut_at(model, [name for stride in strides for name, _ in levels[stride]])
    return [(model, keys)]


def _anchors(maps: Tensors, rows: np.ndarray) -> list[list[list[float]]]:
    """Worked back from the sides that the original gave, wherever its exporter has put them."""
    anchors, start = [], 0
    for raw in maps:
        logits = raw[0].reshape(ANCHORS_PER_CELL, rows.shape[1], -1)[:, 2:4].transpose(0, 2, 1)
        sides = rows[start : start + logits.size // 2, 2:4].reshape(logits.shape)
        factors = np.maximum((2 * sigmoid(logits)) ** 2, 1e-9)
        anchors.append(np.median(sides / factors, axis=1).astype(float).round(2).tolist())
        start += logits.size // 2
    return anchors


def _decoded(tensors: Tensors, output: Keys, head: Head) -> Detections:
    decode = FORMS[output["form"]].decode
    assert decode
    anchors = [list(map(tuple, level)) for level in output.get("anchors", ())]
    return decode(tensors, head._replace(strides=output.get("strides", ()), anchors=anchors), 0)


def _agree(found: Detections, wanted: Detections) -> bool:
    """Whether each of the original's best boxes is among those found."""
    for box in wanted[np.argsort(-wanted.confidence)[:CHECKED_BOXES]]:
        slack = 1 + BOX_TOLERANCE * float(np.ptp(box.xyxy))
        is_near = abs(found.xyxy - box.xyxy).max(axis=1, initial=0) <= slack
        scores = found.class_scores[is_near, box.class_id[0]]
        if not (abs(scores - box.confidence) <= SCORE_TOLERANCE).any():
            return False
    return True


def _test_picture(size: Size) -> Picture:
    blotches = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    return np.asarray(cv2.resize(blotches, size, interpolation=cv2.INTER_CUBIC), np.uint8)


def _literal(text: str | None) -> Any:
    try:
        return ast.literal_eval(text) if text else None
    except (ValueError, SyntaxError):
        raise GraphError("a model whose metadata cannot be read") from None
