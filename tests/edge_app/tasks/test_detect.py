import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.bundles.decoders import decode_yolov5
from edge_app.bundles.spec import ModelSpec
from edge_app.core.detections import MAX_DETECTIONS, Detections, nms, vote_on_boxes
from edge_app.core.errors import ModelError
from edge_app.core.geometry import Size, box_iou
from edge_app.runtime.base import Runtime
from edge_app.tasks.detect import Detector

SPEC = ModelSpec(
    task="detect",
    labels=["a", "b"],
    input={"shapes": [(64, 32)]},
    output={"form": "yolov5", "strides": [8], "anchors": [[(10, 20), (30, 40)]]},
)


def scattered(seed, count, spread=100):
    random = np.random.default_rng(seed)
    corner = random.uniform(0, spread, (count, 2))
    xyxy = np.hstack((corner, corner + random.uniform(1, 60, (count, 2)))).astype(np.float32)
    return Detections(xyxy, random.uniform(0.01, 1, (count, 2)).astype(np.float32), "ab")


@given(st.integers(0, 999), st.integers(0, 60), st.floats(0.1, 0.9), st.booleans())
def test_nms_keeps_what_the_plain_algorithm_keeps(seed, count, max_iou, by_class):
    found = scattered(seed, count)
    overlap, kept = box_iou(found.xyxy, found.xyxy), []
    for row in np.argsort(-found.confidence):
        rivals = [
            other for other in kept if not by_class or found.class_id[other] == found.class_id[row]
        ]
        if (overlap[row, rivals] <= max_iou).all():
            kept.append(row)
    np.testing.assert_array_equal(nms(found, max_iou, by_class=by_class).xyxy, found.xyxy[kept])


def test_nms_is_bounded_and_keeps_the_best():
    found = scattered(0, 50_000, spread=10_000)
    kept = nms(found, 0.5)
    assert len(kept) == MAX_DETECTIONS
    assert kept.confidence[0] == found.confidence.max()


def test_voting_moves_a_box_towards_its_neighbours_and_no_others():
    xyxy = np.array([[0, 0, 50, 50], [5, 0, 55, 50], [40, 0, 90, 50]], np.float32)
    candidates = Detections(xyxy, np.array([[0.8], [0.4], [0.7]], np.float32), "a")
    found = vote_on_boxes(nms(candidates, 0.45), candidates)
    np.testing.assert_allclose(found.xyxy, [[1, 0, 51, 50], xyxy[2]], atol=1e-4)
    many = scattered(0, 5000, spread=2000)
    kept = nms(many, 0.45)
    assert (box_iou(vote_on_boxes(kept, many).xyxy, kept.xyxy).diagonal() > 0.4).all()


def test_one_cell_decodes_to_the_box_worked_out_by_hand():
    raw = np.full((1, 2, 7, 4, 8), -1000, np.float32)
    raw[0, 1, :, 2, 5] = [0, np.log(3), 0, np.log(3), np.log(4), -2, np.log(3)]
    found = decode_yolov5([raw.reshape(1, 14, 4, 8)], SPEC.head(Size(64, 32)), 0.5)
    # Centre (5.5, 3) cells; sides 1 and 2.25 times the anchor; score 0.8 x 0.75.
    np.testing.assert_allclose(found.xyxy, [[44 - 15, 24 - 45, 44 + 15, 24 + 45]], atol=1e-3)
    assert (found.confidence[0], found.class_id[0]) == (pytest.approx(0.6), 1)
    assert not len(decode_yolov5([raw.reshape(1, 14, 4, 8)], SPEC.head(Size(64, 32)), 0.61))


def test_outputs_that_do_not_fit_the_labels_are_refused():
    with pytest.raises(ModelError, match="do not fit the 2 labels"):
        decode_yolov5([np.zeros((1, 16, 4, 8), np.float32)], SPEC.head(Size(64, 32)), 0.5)


def test_a_runner_up_is_the_same_box_under_its_second_class():
    boxes = scattered(0, 2).xyxy
    found = Detections(boxes, np.array([[0.1, 0.7, 0.2], [0.9, 0.01, 0]]), "abc").with_runners_up(
        0.05
    )
    assert (found.class_id.tolist(), found.confidence.tolist()) == ([1, 0, 2], [0.7, 0.9, 0.2])
    np.testing.assert_array_equal(found.xyxy, boxes[[0, 1, 0]])


class WhiteFinder(Runtime):
    """Reports every white patch, even one that a tile's edge has cut."""

    def infer(self, batch):
        stats = cv2.connectedComponentsWithStats((batch[0, ..., 0] > 200).view(np.uint8))[2][1:]
        rows = [(x + w / 2, y + h / 2, w, h, 0.9) for x, y, w, h, _ in stats]
        return [np.array(rows, np.float32).reshape(1, -1, 5)]


@given(st.integers(30, 400), st.integers(30, 400), st.floats(0, 1), st.floats(0, 1))
def test_tiles_find_an_object_once_and_whole_wherever_it_lies(width, height, across, down):
    spec = ModelSpec(
        task="detect",
        labels=["a"],
        input={"shapes": [(128, 96)], "fit": "tiles", "overlap_pixels": 40},
        output={"form": "mindyolo"},
    )
    picture = np.zeros((height, width, 3), np.uint8)
    left, top = int(across * (width - 30)), int(down * (height - 30))
    picture[top : top + 30, left : left + 30] = 255
    found = Detector(spec, WhiteFinder(), 0.5)(picture)
    assert found.xyxy.tolist() == [[left, top, left + 30, top + 30]]
