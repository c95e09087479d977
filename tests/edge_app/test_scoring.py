from pathlib import Path

import numpy as np
import pytest

from edge_app.labels.records import LabelledImage
from edge_app.preprocess.geometry import Size
from edge_app.scoring import score_detections
from edge_app.tasks.detect import Detections

BOXES = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [60, 0, 70, 10]], np.float32)
TRUTH = LabelledImage(
    Path("a"), Size(99, 99), BOXES[:3], np.zeros(3, int), np.array([False, False, True])
)


def test_figures_worked_out_by_hand():
    # A hit, a box on the ignored object, a false alarm, and a hit below the threshold.
    found = Detections(BOXES[[0, 2, 3, 1]], np.array([0.9, 0.8, 0.7, 0.1]), np.zeros(4, int))
    scores = score_detections([TRUTH], [found], ["a", "unused"], 0.5)
    assert scores.figures["ap50"] == pytest.approx((51 + 50 * 2 / 3) / 101, abs=1e-4)
    assert (scores.figures["precision"], scores.figures["recall"]) == (0.5, 0.5)
    assert len(scores.coco_lines.splitlines()) == 12
    assert list(scores.precision_curves) == ["a"]


def test_no_detections_score_zero():
    assert set(score_detections([TRUTH], [Detections()], ["a"], 0.5).figures.values()) == {0}
