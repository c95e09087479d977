"""From each form of a detector's outputs to the boxes that score enough, in input pixels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_app.core.detections import Detections
from edge_app.core.errors import ModelError
from edge_app.core.geometry import Size, corners_from

SSD_CENTRE_UNIT = 0.1
SSD_SIDE_UNIT = 0.2
"""SSD's "variances": an offset of 1, as a share and as a logarithm of a prior's side."""
END_TO_END_SHAPE = (300, 6)

Tensors = Sequence[NDArray[Any]]
"""A model's outputs."""
Floats = NDArray[np.float32]
Anchors = tuple[tuple[float, float], ...]
_ONE_A_CELL: Anchors = ((1, 1),)


class Head(NamedTuple):
    """What a decoder must know about the model."""

    labels: Sequence[str]
    size: Size
    strides: Sequence[int] = ()
    anchors: Sequence[Sequence[tuple[float, float]]] = ()


def decode_yolov5(maps: Tensors, head: Head, min_score: float) -> Detections:
    """A map for each stride, [1, anchors x (box 4, objectness, classes), rows, columns]."""
    # No score exceeds objectness.
    logits, prior = _likely_cells(maps, head, min_score, lambda cells: cells[:, 4])
    prior_centre, anchor, stride = prior[:, :2], prior[:, 2:4], prior[:, 4:]
    values = sigmoid(logits)
    centre = prior_centre + (2 * values[:, :2] - 1) * stride
    sides = (2 * values[:, 2:4]) ** 2 * anchor
    return _detections(centre, sides, values[:, 4:5] * values[:, 5:], head, min_score)


def decode_ssd(maps: Tensors, head: Head, min_score: float) -> Detections:
    """A map for each stride, [1, priors x (offsets 4, background, classes), rows, columns]."""
    rows, prior = _likely_cells(maps, head, min_score, lambda c: c[:, 5:].max(axis=1) - c[:, 4])
    prior_centre, prior_sides = prior[:, :2], prior[:, 2:4]
    centre = prior_centre + rows[:, :2] * SSD_CENTRE_UNIT * prior_sides
    sides = np.exp(np.minimum(rows[:, 2:4] * SSD_SIDE_UNIT, 8)) * prior_sides
    return _detections(centre, sides, softmax(rows[:, 4:])[:, 1:], head, min_score)


def decode_anchor_free(maps: Tensors, head: Head, min_score: float) -> Detections:
    """Two maps for each stride: [1, 4 x bins, rows, columns] and [1, classes, rows, columns].

    The first holds each edge's distance from the cell: as it is with one bin, and with more as
    the logits of a distribution (DFL).
    """
    classes = len(head.labels)
    if [raw.shape[1] for raw in maps[1::2]] != [classes] * len(head.strides):
        raise _misfit(maps, head)
    min_logit = _logit(min_score)
    edges, logits, priors = [], [], []
    for box_map, class_map, stride in zip(maps[::2], maps[1::2], head.strides):
        cells = class_map[0].reshape(classes, -1)
        likely = (cells.max(axis=0) >= min_logit).nonzero()[0]
        edges.append(box_map[0].reshape(box_map.shape[1], -1)[:, likely].T)
        logits.append(cells[:, likely].T)
        priors.append(priors_of_map(*class_map.shape[2:], stride, _ONE_A_CELL)[likely])
    prior, bins = np.concatenate(priors), maps[0].shape[1] // 4
    raw = np.concatenate(edges, dtype=np.float32).reshape(-1, 4, bins)
    cells_away = softmax(raw) @ np.arange(bins, dtype=np.float32) if bins > 1 else raw[..., 0]
    centre, reach = prior[:, :2], cells_away * prior[:, 4:]
    xyxy = np.concatenate((centre - reach[:, :2], centre + reach[:, 2:]), axis=1)
    return Detections(xyxy, sigmoid(np.concatenate(logits)), head.labels)


def decode_yolox(tensors: Tensors, head: Head, min_score: float) -> Detections:
    """[1, cells, (offset 2, logarithm of sides 2, objectness, classes)], with boxes in cells."""
    prior = _grid_of(head.size, tuple(head.strides))
    if tensors[0].shape[1:] != (len(prior), 5 + len(head.labels)):
        raise _misfit(tensors, head)
    likely = tensors[0][0, :, 4] >= min_score
    rows, prior = tensors[0][0, likely].astype(np.float32), prior[likely]
    centre = prior[:, :2] + (rows[:, :2] - 0.5) * prior[:, 4:]
    sides = np.exp(np.minimum(rows[:, 2:4], 8)) * prior[:, 4:]
    return _detections(centre, sides, rows[:, 4:5] * rows[:, 5:], head, min_score)


def decode_rows(tensors: Tensors, head: Head, min_score: float) -> Detections:
    """[1, boxes, (centre 2, sides 2, objectness if there is room, classes)], in pixels."""
    if tensors[0].shape[1:] == END_TO_END_SHAPE:
        raise ModelError(
            f"The model's output {tensors[0].shape} is an end-to-end detector's. In its "
            "model.yaml, set output: {form: end-to-end, nms_iou: 1}."
        )
    return _from_table(tensors[0][0].reshape(-1, tensors[0].shape[-1]), tensors, head, min_score)


def decode_columns(tensors: Tensors, head: Head, min_score: float) -> Detections:
    """[1, (centre 2, sides 2, classes), boxes], in pixels."""
    columns = tensors[0][0]
    if len(columns) != 4 + len(head.labels):
        raise _misfit(tensors, head)
    likely = columns[4:].max(axis=0) >= min_score
    return _from_table(columns[:, likely].T, tensors, head, min_score)


def decode_modelzoo(tensors: Tensors, head: Head, min_score: float) -> Detections:
    """Rows with objectness, spread over all of the outputs, in fractions of the input."""
    if any(tensor.shape[-1] != 5 + len(head.labels) for tensor in tensors):
        raise _misfit(tensors, head)
    rows = np.concatenate([tensor[0].reshape(-1, tensor.shape[-1]) for tensor in tensors])
    found = _from_table(rows, tensors, head, min_score)
    xyxy = found.xyxy * np.array(head.size.per_edge, np.float32)
    return Detections(xyxy, found.class_scores, head.labels)


def decode_end_to_end(tensors: Tensors, head: Head, min_score: float) -> Detections:
    """[1, boxes, (corners 4, score, class)], in pixels."""
    rows = tensors[0][0].astype(np.float32)
    if rows.shape[1:] != (6,) or not (rows[:, 5] < len(head.labels)).all():
        raise _misfit(tensors, head)
    rows = rows[(rows[:, 4] >= min_score) & (rows[:, 4] > 0)]
    xyxy, score, class_id = rows[:, :4], rows[:, 4], rows[:, 5].astype(int)
    scores = np.zeros((len(rows), len(head.labels)), np.float32)
    scores[np.arange(len(rows)), class_id] = score
    return Detections(xyxy, scores, head.labels)


def sigmoid(logits: NDArray[Any]) -> Floats:
    """In a form that cannot overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits), np.float32)


def softmax(logits: NDArray[Any]) -> Floats:
    """Along the last axis."""
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float32)
    return np.asarray(exponentials / exponentials.sum(axis=-1, keepdims=True))


@lru_cache(maxsize=64)
def priors_of_map(rows: int, columns: int, stride: int, anchors: Anchors) -> Floats:
    """[predictions, (centre 2, sides 2, stride)], by anchor, row and column."""
    anchor, row, column = np.indices((len(anchors), rows, columns)).reshape(3, -1)
    centres = (np.column_stack((column, row)) + 0.5) * stride
    parts = centres, np.array(anchors)[anchor], np.full(len(anchor), stride)
    return np.column_stack(parts).astype(np.float32)


@lru_cache(maxsize=8)
def _grid_of(size: Size, strides: tuple[int, ...]) -> Floats:
    return np.concatenate(
        [priors_of_map(size.height // s, size.width // s, s, _ONE_A_CELL) for s in strides]
    )


def _logit(probability: float) -> float:
    inside = min(max(probability, 1e-9), 1 - 1e-9)
    return math.log(inside / (1 - inside))


def _likely_cells(
    maps: Tensors, head: Head, min_score: float, best_logit: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """The rows of the few anchors that might score enough, so that only they are decoded.

    With them come their priors.
    """
    depth, min_logit = 5 + len(head.labels), _logit(min_score)
    if [raw.shape[1] for raw in maps] != [len(anchors) * depth for anchors in head.anchors]:
        raise _misfit(maps, head)
    rows, priors = [np.empty((0, depth), np.float32)], [np.empty((0, 5), np.float32)]
    for raw, stride, anchors in zip(maps, head.strides, head.anchors):
        cells = raw[0].reshape(len(anchors), depth, -1)
        likely = (best_logit(cells) >= min_logit).ravel().nonzero()[0]
        if len(likely):
            anchor, cell = divmod(likely, cells.shape[2])
            rows.append(cells[anchor, :, cell])
            priors.append(priors_of_map(*raw.shape[2:], stride, tuple(anchors))[likely])
    return np.concatenate(rows), np.concatenate(priors)


def _from_table(rows: NDArray[Any], tensors: Tensors, head: Head, min_score: float) -> Detections:
    classes = len(head.labels)
    if rows.shape[1] - classes not in (4, 5):
        raise _misfit(tensors, head)
    has_objectness = rows.shape[1] - classes == 5
    rows = (rows[rows[:, 4] >= min_score] if has_objectness else rows).astype(np.float32)
    scores = rows[:, -classes:] * (rows[:, 4:5] if has_objectness else 1)
    return _detections(rows[:, :2], rows[:, 2:4], scores, head, min_score)


def _detections(
    centre: Floats, sides: Floats, class_scores: Floats, head: Head, min_score: float
) -> Detections:
    found = Detections(corners_from(centre, sides), class_scores, head.labels)
    return found[found.confidence >= min_score]


def _misfit(tensors: Tensors, head: Head) -> ModelError:
    return ModelError(
        f"The model's outputs {[tensor.shape for tensor in tensors]} do not fit the "
        f"{len(head.labels)} labels and the form in its model.yaml."
    )
