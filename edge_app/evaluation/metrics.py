"""Scores a model against labelled pictures: boxes by COCO's rules, and pixels by IoU."""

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

from edge_app.bundles.spec import ModelSpec
from edge_app.core.detections import Detections
from edge_app.core.geometry import box_sides, size_of
from edge_app.core.images import Picture
from edge_app.datasets.records import LabelledImage
from edge_app.tasks.segment import resized_map

EVAL_MIN_SCORE = 0.001
SIZE_BANDS = {"under 16": (0, 16), "16 to 32": (16, 32), "32 to 96": (32, 96), "96 up": (96, 1e5)}
"""A box's shorter side, in the picture's pixels."""


@dataclass(frozen=True)
class DetectionScores:
    coco_lines: str
    """The twelve lines that pycocotools prints."""
    metrics: dict[str, float]
    """ap50 and ap; precision, recall and f1 at IoU 0.5 and the working threshold."""
    precision_curves: dict[str, NDArray[np.float64]]
    """For each class with examples, precision at IoU 0.5 for recall 0, 0.01, ... 1."""

    def ap50_by_class(self, points: int = 101) -> dict[str, float]:
        """The mean precision at so many recalls: COCO takes 101, and VOC 2007 takes 11."""
        step = 100 // (points - 1)
        return {
            label: round(float(curve[::step].mean()), 4)
            for label, curve in self.precision_curves.items()
        }


def score_detections(
    images: Sequence[LabelledImage],
    found: Sequence[Detections],
    labels: Sequence[str],
    threshold: float,
) -> DetectionScores:
    """Compare `found` with `images`. Both number their classes by `labels`."""
    evaluation = _evaluate(images, found, len(labels))
    with redirect_stdout(io.StringIO()) as lines:
        evaluation.summarize()

    true_positives, predicted = count_matches(images, found, len(labels), threshold)
    objects = sum(np.count_nonzero(~image.ignored) for image in images)
    metrics = {
        "ap50": evaluation.stats[1],
        "ap": evaluation.stats[0],
        "precision": true_positives / max(predicted, 1),
        "recall": true_positives / max(objects, 1),
        "f1": 2 * true_positives / max(predicted + objects, 1),
    }
    curves = evaluation.eval["precision"][0, :, :, 0, -1].T
    return DetectionScores(
        lines.getvalue(),
        {name: round(float(value), 4) for name, value in metrics.items()},
        {label: curve for label, curve in zip(labels, curves) if curve[0] >= 0},
    )


def count_matches(
    images: Sequence[LabelledImage], found: Sequence[Detections], classes: int, threshold: float
) -> tuple[int, int]:
    """The true positives, and all that were predicted. COCO's own figures stop at 100 a picture."""
    confident = [seen[seen.confidence >= threshold] for seen in found]
    most = max(map(len, confident), default=0) or 1
    evaluation = _evaluate(
        images, confident, classes, areaRng=[[0, 1e10]], iouThrs=[0.5], maxDets=[most]
    )
    true_positives = predicted = 0
    for result in filter(None, evaluation.evalImgs):
        counted = ~result["dtIgnore"][0].astype(bool)
        true_positives += int(np.count_nonzero(result["dtMatches"][0][counted]))
        predicted += int(counted.sum())
    return true_positives, predicted


def ap50_by_size(
    images: Sequence[LabelledImage], found: Sequence[Detections], classes: int
) -> dict[str, float]:
    """For each of the SIZE_BANDS that holds an object."""
    ranges = list(map(list, SIZE_BANDS.values()))
    precision = _evaluate(images, found, classes, by_size=True, areaRng=ranges, iouThrs=[0.5]).eval[
        "precision"
    ]
    bands = (band[band >= 0] for band in np.moveaxis(precision[0, ..., -1], -1, 0))
    return {name: round(float(b.mean()), 4) for name, b in zip(SIZE_BANDS, bands) if b.size}


def _evaluate(
    images: Sequence[LabelledImage],
    found: Sequence[Detections],
    classes: int,
    *,
    by_size: bool = False,
    **settings: Any,
) -> COCOeval:
    def annotations(
        image_id: int, boxes: LabelledImage | Detections, key: str, values: NDArray[Any]
    ) -> list[dict[str, Any]]:
        sides = box_sides(boxes.xyxy)
        # pycocotools sorts boxes into bands by whatever it is given as their area.
        areas = sides.min(axis=1) + 1e-3 if by_size else sides.prod(axis=1)
        columns = boxes.class_id, np.hstack((boxes.xyxy[:, :2], sides)), areas, values
        return [
            {"image_id": image_id, **dict(zip(("category_id", "bbox", "area", key), row))}
            for row in zip(*(column.tolist() for column in columns))
        ]

    truth, guesses = [], []
    for number, (image, seen) in enumerate(zip(images, found)):
        truth += annotations(number, image, "iscrowd", image.ignored)
        guesses += annotations(number, seen, "score", seen.confidence)
    with redirect_stdout(io.StringIO()):
        sets = (_coco(boxes, len(images), classes) for boxes in (truth, guesses))
        evaluation = COCOeval(*sets, "bbox")
        vars(evaluation.params).update(settings)
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation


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


@dataclass(frozen=True)
class SegmentScores:
    metrics: dict[str, float]
    """mean_iou, over the classes that occur other than the background; and pixel_accuracy."""
    iou_by_class: dict[str, float]


def pixel_confusion(mask: Picture, class_map: Picture, classes: int) -> NDArray[np.intp]:
    """Counts of the mask's labelled pixels. Rows are the true classes, columns the answers."""
    labelled = mask < classes
    pairs = (
        mask[labelled].astype(np.intp) * classes + resized_map(class_map, size_of(mask))[labelled]
    )
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def score_segments(confusion: NDArray[np.intp], spec: ModelSpec) -> SegmentScores:
    true_positives = confusion.diagonal()
    unions = confusion.sum(axis=0) + confusion.sum(axis=1) - true_positives
    by_class = {
        label: float(hit / union)
        for label, hit, union in zip(spec.labels, true_positives, unions)
        if union and label != spec.background
    }
    metrics = {
        "mean_iou": sum(by_class.values()) / max(len(by_class), 1),
        "pixel_accuracy": float(true_positives.sum() / max(confusion.sum(), 1)),
    }
    return SegmentScores(*({k: round(v, 4) for k, v in d.items()} for d in (metrics, by_class)))
