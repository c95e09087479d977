from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edge_app.bundles.spec import ModelSpec
from edge_app.core.detections import Detections
from edge_app.core.geometry import Size
from edge_app.datasets.records import LabelledImage
from edge_app.evaluation.metrics import (
    ap50_by_size,
    pixel_confusion,
    score_detections,
    score_segments,
)

BOXES = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [60, 0, 70, 10]], np.float32)
TRUTH = LabelledImage(
    Path("a"), Size(99, 99), BOXES[:3], np.zeros(3, int), np.array([False, False, True])
)


def test_figures_worked_out_by_hand():
    # A hit, a box on the ignored object, a false alarm, and a hit below the threshold.
    found = Detections(BOXES[[0, 2, 3, 1]], np.array([[0.9], [0.8], [0.7], [0.1]]), "a")
    scores = score_detections([TRUTH], [found], ["a", "unused"], 0.5)
    assert scores.metrics["ap50"] == pytest.approx((51 + 50 * 2 / 3) / 101, abs=1e-4)
    assert (scores.metrics["precision"], scores.metrics["recall"]) == (0.5, 0.5)
    assert len(scores.coco_lines.splitlines()) == 12
    assert list(scores.precision_curves) == ["a"]
    assert scores.ap50_by_class(11) == {"a": pytest.approx((6 + 5 * 2 / 3) / 11, abs=1e-4)}


def test_no_detections_score_zero():
    assert set(score_detections([TRUTH], [Detections.empty("a")], ["a"], 0.5).metrics.values()) == {
        0
    }


def test_sizes_are_scored_apart_and_small_boxes_can_be_left_out():
    boxes = np.array([[0, 0, 10, 50], [20, 0, 60, 40]], np.float32)
    truth = LabelledImage(Path("a"), Size(99, 99), boxes, np.zeros(2, int), np.zeros(2, bool))
    found = [Detections(boxes[1:], np.array([[0.9]]), "a")]
    assert ap50_by_size([truth], found, 1) == {"under 16": 0, "32 to 96": 1}
    assert score_detections([truth.ignoring_under(20)], found, ["a"], 0.5).metrics["ap50"] == 1


def test_mean_iou_leaves_out_the_background_absent_classes_and_unlabelled_pixels():
    spec = ModelSpec(
        task="segment",
        labels=["floor", "a", "b", "absent"],
        background="floor",
        input={"shapes": [(16, 16)]},
        output={"form": "pixel-logits"},
    )
    mask, answer = np.array([[[0, 1, 1, 1, 2, 2, 255, 0]], [[0, 1, 1, 2, 2, 0, 3, 0]]], np.uint8)
    scores = score_segments(pixel_confusion(mask, answer, 4), spec)
    assert scores.iou_by_class == {"a": 0.6667, "b": 0.3333}
    assert scores.metrics == {"mean_iou": 0.5, "pixel_accuracy": 0.7143}


def test_precision_and_recall_count_past_a_hundred_objects():
    boxes = np.array([[20 * n, 0, 20 * n + 10, 10] for n in range(150)], np.float32)
    truth = replace(TRUTH, xyxy=boxes, class_id=np.zeros(150, int), ignored=np.zeros(150, bool))
    metrics = score_detections(
        [truth], [Detections(boxes, np.ones((150, 1)), "a")], "a", 0.5
    ).metrics
    assert (metrics["precision"], metrics["recall"]) == (1, 1)
