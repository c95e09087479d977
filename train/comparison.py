"""After fine-tuning: the new detector beside the one that it started from, on held-out pictures."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_app.core.images import read_image
from edge_app.datasets.records import LabelledImage
from edge_app.evaluation.metrics import EVAL_MIN_SCORE, count_matches, score_detections
from edge_app.tasks import task_type
from train.trained import open_detector

log = logging.getLogger(__name__)

MIN_BOXES = 20
"""With fewer, one box moves a class's figures by 5 points or more."""
COLUMNS = ("AP50", "missed", "false")


def compare(old: str, new: str, images: Sequence[LabelledImage], labels: Sequence[str]) -> str:
    """A table by class. Misses and false positives are at each model's own threshold."""
    before, after = (_figures(source, images, labels) for source in (old, new))
    counted = np.concatenate([image.class_id[~image.ignored] for image in images])
    rows = [["class", "boxes", *(f"{column} (old, new)" for column in COLUMNS)]]
    for label, boxes in zip(labels, np.bincount(counted, minlength=len(labels))):
        pairs = zip(before.get(label, "---"), after[label])
        rows.append([label, str(boxes), *(" -> ".join(pair) for pair in pairs)])
        if boxes < MIN_BOXES:
            log.warning("'%s' has only %d held-out boxes, too few to judge it by.", label, boxes)
    widths = [max(map(len, cells)) for cells in zip(*rows)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([f"On {len(images)} held-out pictures:", *lines])


def _figures(
    source: str, images: Sequence[LabelledImage], labels: Sequence[str]
) -> dict[str, Sequence[str]]:
    """The COLUMNS of each label that the model has."""
    spec, runtime = open_detector(source, with_second_stage=True)
    own = [label.casefold() for label in spec.labels]
    shared = {
        n: own.index(name.casefold()) for n, name in enumerate(labels) if name.casefold() in own
    }
    if not shared:
        return {}
    detect = task_type(spec)(spec, runtime, EVAL_MIN_SCORE)
    found = [detect(read_image(image.path)).with_runners_up(EVAL_MIN_SCORE) for image in images]
    figures: dict[str, Sequence[str]] = {}
    for class_id, own_id in shared.items():
        truth = [_as_only_class(image, class_id, own_id) for image in images]
        seen = [detections[detections.class_id == own_id] for detections in found]
        curves = score_detections(truth, seen, spec.labels, spec.min_score).ap50_by_class()
        right, predicted = count_matches(truth, seen, len(own), spec.min_score)
        missed = sum(np.count_nonzero(~image.ignored) for image in truth) - right
        ap50 = next((f"{value:.3f}" for value in curves.values()), "-")
        figures[labels[class_id]] = ap50, str(missed), str(predicted - right)
    return figures


def _as_only_class(image: LabelledImage, class_id: int, new_id: int) -> LabelledImage:
    kept = image.class_id == class_id
    return replace(
        image,
        xyxy=image.xyxy[kept],
        class_id=np.full(kept.sum(), new_id),
        ignored=image.ignored[kept],
    )
