"""Hard negatives: the places in the training pictures where a detector sees what is not there."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from tqdm import tqdm

from edge_app.bundles.bundle import open_bundle
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Boxes, box_iou
from edge_app.core.images import read_image
from edge_app.datasets.records import LabelledImage
from edge_app.runtime.onnx import open_checked
from edge_app.tasks.detect import Detector

log = logging.getLogger(__name__)

MIN_SCORE = 0.15
MAX_IOU = 0.1


def find_false_alarms(bundle_name: str, images: Sequence[LabelledImage]) -> list[tuple[int, Boxes]]:
    """Each is a picture's number, and a box that is on no labelled object."""
    bundle = open_bundle(bundle_name)
    if bundle.spec.task != "detect":
        raise WatchError(f"false_alarms_of needs a detector, and {bundle.name} is not one.")
    detect = Detector(bundle.spec, open_checked(bundle), MIN_SCORE)
    alarms = []
    for number, image in enumerate(tqdm(images, unit="picture", disable=None, leave=False)):
        xyxy = detect(read_image(image.path)).xyxy
        is_false = box_iou(xyxy, image.xyxy).max(axis=1, initial=0) <= MAX_IOU
        alarms += [(number, box) for box in xyxy[is_false]]
    log.info("%s raises %d false alarms on the training pictures.", bundle.name, len(alarms))
    return alarms
