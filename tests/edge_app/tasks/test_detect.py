import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.errors import ModelError
from edge_app.preprocess.geometry import box_iou
from edge_app.spec import ModelSpec
from edge_app.tasks.detect import MAX_DETECTIONS, Detections, decode_yolov5, suppress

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
    return Detections(
        xyxy, random.uniform(0.01, 1, count).astype(np.float32), random.integers(2, size=count)
    )


@given(st.integers(0, 999), st.integers(0, 60), st.floats(0.1, 0.9), st.booleans())
def test_nms_keeps_what_the_plain_algorithm_keeps(seed, count, max_iou, by_class):
    found = scattered(seed, count)
    overlap, kept = box_iou(found.xyxy, found.xyxy), []
    for row in np.argsort(-found.score):
        rivals = [
            other for other in kept if not by_class or found.class_id[other] == found.class_id[row]
        ]
        if (overlap[row, rivals] <= max_iou).all():
            kept.append(row)
    np.testing.assert_array_equal(
        suppress(found, max_iou, by_class=by_class).xyxy, found.xyxy[kept]
    )


def test_nms_is_bounded_and_keeps_the_best():
    found = scattered(0, 50_000, spread=10_000)
    kept = suppress(found, 0.5)
    assert len(kept) == MAX_DETECTIONS
    assert kept.score[0] == found.score.max()


def test_one_cell_decodes_to_the_box_worked_out_by_hand():
    raw = np.full((1, 2, 7, 4, 8), -1000, np.float32)
    raw[0, 1, :, 2, 5] = [0, np.log(3), 0, np.log(3), np.log(4), -2, np.log(3)]
    found = decode_yolov5([raw.reshape(1, 14, 4, 8)], SPEC, 0.5)
    # Centre (5.5, 3) cells; sides 1 and 2.25 times the anchor; score 0.8 x 0.75.
    np.testing.assert_allclose(found.xyxy, [[44 - 15, 24 - 45, 44 + 15, 24 + 45]], atol=1e-3)
    assert (found.score[0], found.class_id[0]) == (pytest.approx(0.6), 1)
    assert not len(decode_yolov5([raw.reshape(1, 14, 4, 8)], SPEC, 0.61))


def test_outputs_that_do_not_fit_the_labels_are_refused():
    with pytest.raises(ModelError, match="do not fit the 2 labels"):
        decode_yolov5([np.zeros((1, 16, 4, 8), np.float32)], SPEC, 0.5)
