"""Scores a detector against labelled pictures, by COCO's rules."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edge_app.labels.records import LabelledImage
from edge_app.preprocess.geometry import Boxes, box_sides
from edge_app.tasks.detect import Detections

EVAL_MIN_SCORE = 0.001


@dataclass(frozen=True)
class DetectionScores:
    coco_lines: str
    """The twelve lines that pycocotools prints."""
    figures: dict[str, float]
    """ap50 and ap; precision, recall and f1 at IoU 0.5 and the working threshold."""
    precision_curves: dict[str, NDArray[np.float64]]
    """For each class with examples, precision at IoU 0.5 for recall 0, 0.01, ... 1."""


def score_detections(
    images: Sequence[LabelledImage],
    found: Sequence[Detections],
    labels: Sequence[str],
    threshold: float,
) -> DetectionScores:
    """Compare `found` with `images`. Both number their classes by `labels`."""
    truth: list[dict[str, Any]] = []
    guesses: list[dict[str, Any]] = []
    for number, (image, seen) in enumerate(zip(images, found)):
        truth += _annotations(number, image.xyxy, image.class_id, "iscrowd", image.ignored)
        guesses += _annotations(number, seen.xyxy, seen.class_id, "score", seen.score)
    with redirect_stdout(io.StringIO()):
        sets = (_coco(boxes, len(images), len(labels)) for boxes in (truth, guesses))
        evaluation = COCOeval(*sets, "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
    with redirect_stdout(io.StringIO()) as lines:
        evaluation.summarize()

    hits = claims = 0
    for result in evaluation.evalImgs:
        if result and result["aRng"] == evaluation.params.areaRng[0]:
            counted = (np.array(result["dtScores"]) >= threshold) & ~result["dtIgnore"][0].astype(
                bool
            )
            hits += int(np.count_nonzero(result["dtMatches"][0][counted]))
            claims += int(counted.sum())
    objects = sum(np.count_nonzero(~image.ignored) for image in images)
    figures = {
        "ap50": evaluation.stats[1],
        "ap": evaluation.stats[0],
        "precision": hits / max(claims, 1),
        "recall": hits / max(objects, 1),
        "f1": 2 * hits / max(claims + objects, 1),
    }
    curves = evaluation.eval["precision"][0, :, :, 0, -1].T
    return DetectionScores(
        lines.getvalue(),
        {name: round(float(value), 4) for name, value in figures.items()},
        {label: curve for label, curve in zip(labels, curves) if curve[0] >= 0},
    )


def _annotations(
    image_id: int, xyxy: Boxes, class_id: NDArray[np.intp], key: str, values: NDArray[Any]
) -> list[dict[str, Any]]:
    xywh = np.hstack((xyxy[:, :2], box_sides(xyxy))).tolist()
    return [
        {
            "image_id": image_id,
            "category_id": number,
            "bbox": box,
            "area": box[2] * box[3],
            key: value,
        }
        for box, number, value in zip(xywh, class_id.tolist(), values.tolist())
    ]


def _coco(annotations: list[dict[str, Any]], images: int, classes: int) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": number} for number in range(images)],
        "categories": [{"id": number} for number in range(classes)],
        # pycocotools takes an id of 0 to mean "no match".
        "annotations": [{"iscrowd": 0, **box, "id": n} for n, box in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco
