"""Object detection: box decoding and non-maximum suppression."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.errors import ModelError
from edge_app.images import Content
from edge_app.preprocess import cpu
from edge_app.preprocess.geometry import Boxes, Size, box_sides
from edge_app.preprocess.tensor import prepare
from edge_app.runtime.base import Runtime, Tensors
from edge_app.spec import ModelSpec

MAX_CANDIDATES = 6000
MAX_DETECTIONS = 500


@dataclass(frozen=True)
class Detections:
    """Objects as parallel arrays."""

    xyxy: Boxes = field(default_factory=lambda: np.empty((0, 4), np.float32))
    score: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    class_id: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))

    def __post_init__(self) -> None:
        if self.xyxy.shape != (len(self), 4) or len(self.class_id) != len(self):
            raise ValueError("Each detection needs one box, one score and one class.")

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: NDArray[Any] | slice) -> Detections:
        return Detections(self.xyxy[rows], self.score[rows], self.class_id[rows])


class Detector:
    """Finds a model's objects in a picture of any size, best first, in that picture's pixels."""

    def __init__(
        self, spec: ModelSpec, runtime: Runtime, min_score: float, place: cpu.Place = cpu.place
    ) -> None:
        self.spec = spec
        self.runtime = runtime
        self.min_score = min_score
        self._place = place

    def __call__(self, content: Content) -> Detections:
        output = self.spec.output
        batch, placement = prepare(content, self.spec.input, self._place)
        tensors = self.runtime.infer(batch)
        if output.form == "yolov5":
            found = decode_yolov5(tensors, self.spec, self.min_score)
        else:
            found = decode_rows(tensors, self.spec, self.min_score, placement.target)
        found = suppress(found, output.nms_iou, by_class=output.nms_by_class)
        xyxy = placement.to_source(found.xyxy)
        return Detections(xyxy, found.score, found.class_id)[box_sides(xyxy).min(axis=1) > 0]


def decode_yolov5(maps: Tensors, spec: ModelSpec, min_score: float) -> Detections:
    """The boxes that score at least `min_score`, in input pixels.

    No score exceeds its objectness, so only the few cells whose objectness passes are decoded.
    """
    depth = 5 + len(spec.labels)
    expected = [len(anchors) * depth for anchors in spec.output.anchors]
    if [raw.shape[1] for raw in maps] != expected:
        raise _misfit(maps, spec)
    odds = min(max(min_score, 1e-9), 1 - 1e-9)
    min_logit = math.log(odds / (1 - odds))
    logits, priors = [], []
    for raw, stride, anchors in zip(maps, spec.output.strides, spec.output.anchors):
        cells = raw[0].reshape(len(anchors), depth, -1)
        anchor, cell = np.divmod(np.flatnonzero(cells[:, 4] >= min_logit), cells.shape[2])
        if len(cell):
            prior = np.empty((len(cell), 5), np.float32)
            prior[:, 1], prior[:, 0] = np.divmod(cell, raw.shape[3])
            prior[:, 2:4], prior[:, 4] = np.array(anchors)[anchor], stride
            logits.append(cells[anchor, :, cell])
            priors.append(prior)
    if not logits:
        return Detections()
    value = 0.5 + 0.5 * np.tanh(0.5 * np.concatenate(logits))  # A sigmoid that cannot overflow.
    prior = np.concatenate(priors)
    centre = (2 * value[:, :2] - 0.5 + prior[:, :2]) * prior[:, 4:]
    half = 2 * value[:, 2:4] ** 2 * prior[:, 2:4]
    score = value[:, 4] * value[:, 5:].max(axis=1)
    xyxy = np.concatenate((centre - half, centre + half), axis=1)
    return Detections(xyxy, score, value[:, 5:].argmax(axis=1))[score >= min_score]


def decode_rows(tensors: Tensors, spec: ModelSpec, min_score: float, size: Size) -> Detections:
    """Outputs that the model has decoded itself: rows of centre, sides, objectness and classes.

    ModelZoo spreads them over all of its outputs, in fractions of the input. mindyolo puts them
    in its first, in pixels, and its YOLOv8 has no objectness.
    """
    is_modelzoo, classes = spec.output.form == "modelzoo", len(spec.labels)
    tables = tensors if is_modelzoo else tensors[:1]
    depth = tables[0].shape[-1]
    if depth - classes not in ((5,) if is_modelzoo else (4, 5)):
        raise _misfit(tensors, spec)
    rows = np.concatenate([table[0].reshape(-1, depth) for table in tables], dtype=np.float32)
    objectness = rows[:, 4] if depth - classes == 5 else np.ones(len(rows), np.float32)
    rows, objectness = rows[objectness >= min_score], objectness[objectness >= min_score]
    scores = rows[:, -classes:] * objectness[:, None]
    xywh = rows[:, :4] * np.array(size * 2 if is_modelzoo else 1, np.float32)
    xyxy = np.concatenate((xywh[:, :2] - xywh[:, 2:] / 2, xywh[:, :2] + xywh[:, 2:] / 2), axis=1)
    found = Detections(xyxy.astype(np.float32), scores.max(axis=1), scores.argmax(axis=1))
    return found[found.score >= min_score]


def _misfit(tensors: Tensors, spec: ModelSpec) -> ModelError:
    return ModelError(
        f"The model's outputs {[tensor.shape for tensor in tensors]} do not fit the "
        f"{len(spec.labels)} labels and the {spec.output.form} form in its model.yaml."
    )


def suppress(found: Detections, max_iou: float, *, by_class: bool = False) -> Detections:
    """Keep the best of each overlapping group. Unless `by_class`, an object gets one label.

    The work is bounded: MAX_CANDIDATES are looked at, and MAX_DETECTIONS kept.
    """
    if len(found) < 2:
        return found
    xywh: Any = np.concatenate((found.xyxy[:, :2], box_sides(found.xyxy)), axis=1, dtype=float)
    if by_class:  # Move each class to a place of its own.
        xywh[:, 0] += found.class_id * (float(np.ptp(found.xyxy)) + 1)
    kept = cv2.dnn.NMSBoxes(xywh, found.score.tolist(), 0, max_iou, top_k=MAX_CANDIDATES)
    return found[np.asarray(kept, np.intp)[:MAX_DETECTIONS]]
