"""From each form of a detector's outputs to the boxes that score enough, in input pixels."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edge_app.bundles.bundle import Tensors
from edge_app.bundles.spec import ModelSpec
from edge_app.core.detections import Detections
from edge_app.core.errors import ModelError
from edge_app.core.geometry import Size
from edge_app.tasks.classify import softmax

SSD_CENTRE_UNIT = 0.1
SSD_SIDE_UNIT = 0.2
"""SSD's "variances": an offset of 1, as a share and as a logarithm of a prior's side."""

Floats = NDArray[np.float32]


def decode_yolov5(maps: Tensors, spec: ModelSpec, min_score: float, size: Size) -> Detections:
    """An anchor's rows are its box, its objectness and its classes. No score exceeds objectness."""
    logits, prior = _likely_cells(maps, spec, min_score, lambda cells: cells[:, 4])
    doubled = 1 + np.tanh(0.5 * logits)  # Twice a sigmoid, in a form that cannot overflow.
    centre = prior[:, :2] + (doubled[:, :2] - 1) * prior[:, 4:]
    sides = doubled[:, 2:4] ** 2 * prior[:, 2:4]
    return _detections(centre, sides, 0.25 * doubled[:, 4:5] * doubled[:, 5:], spec, min_score)


def decode_ssd(maps: Tensors, spec: ModelSpec, min_score: float, size: Size) -> Detections:
    """A prior's rows are its offsets, and the logits of the background and of its classes."""
    rows, prior = _likely_cells(maps, spec, min_score, lambda c: c[:, 5:].max(axis=1) - c[:, 4])
    probabilities = softmax(rows[:, 4:])
    centre = prior[:, :2] + rows[:, :2] * SSD_CENTRE_UNIT * prior[:, 2:4]
    sides = np.exp(np.minimum(rows[:, 2:4] * SSD_SIDE_UNIT, 8)) * prior[:, 2:4]
    return _detections(centre, sides, probabilities[:, 1:], spec, min_score)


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
    xywh = rows[:, :4] * np.array(size.per_edge if is_modelzoo else 1, np.float32)
    return _detections(xywh[:, :2], xywh[:, 2:], scores, spec, min_score)


DECODERS = {
    "yolov5": decode_yolov5,
    "ssd": decode_ssd,
    "modelzoo": decode_rows,
    "mindyolo": decode_rows,
}


def _likely_cells(
    maps: Tensors, spec: ModelSpec, min_score: float, best_logit: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """The rows of the few anchors that might score enough, so that only they are decoded.

    With them come their priors.
    """
    depth = 5 + len(spec.labels)
    if [raw.shape[1] for raw in maps] != [len(anchors) * depth for anchors in spec.output.anchors]:
        raise _misfit(maps, spec)
    probability = min(max(min_score, 1e-9), 1 - 1e-9)
    min_logit = math.log(probability / (1 - probability))
    rows, priors = [np.empty((0, depth), np.float32)], [np.empty((0, 5), np.float32)]
    for raw, stride, anchors in zip(maps, spec.output.strides, spec.output.anchors):
        cells = raw[0].reshape(len(anchors), depth, -1)
        likely = (best_logit(cells) >= min_logit).ravel().nonzero()[0]
        if len(likely):
            anchor, cell = divmod(likely, cells.shape[2])
            rows.append(cells[anchor, :, cell])
            priors.append(priors_of_map(*raw.shape[2:], stride, tuple(anchors))[likely])
    return np.concatenate(rows), np.concatenate(priors)


@lru_cache(maxsize=64)
def priors_of_map(
    rows: int, columns: int, stride: int, anchors: tuple[tuple[float, float], ...]
) -> Floats:
    """The centre, the sides and the stride of each prediction, by anchor, row and column."""
    anchor, row, column = np.indices((len(anchors), rows, columns)).reshape(3, -1)
    centres = (np.column_stack((column, row)) + 0.5) * stride
    parts = centres, np.array(anchors)[anchor], np.full(len(anchor), stride)
    return np.column_stack(parts).astype(np.float32)


def _detections(
    centre: Floats, sides: Floats, class_scores: Floats, spec: ModelSpec, min_score: float
) -> Detections:
    half = sides / 2
    xyxy = np.concatenate((centre - half, centre + half), axis=1, dtype=np.float32)
    found = Detections(xyxy, class_scores, spec.labels)
    return found[found.confidence >= min_score]


def _misfit(tensors: Tensors, spec: ModelSpec) -> ModelError:
    return ModelError(
        f"The model's outputs {[tensor.shape for tensor in tensors]} do not fit the "
        f"{len(spec.labels)} labels and the {spec.output.form} form in its model.yaml."
    )
