"""A cascade: a detector proposes boxes, and a small classifier judges a crop round each.

The crops come from the frame at its full resolution, so a face that is a smudge in the detector's
input can still be told from a masked one, or from a dog.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.bundles.decoders import softmax
from edge_app.bundles.spec import CascadeSpec
from edge_app.core.detections import Detections, merge
from edge_app.core.geometry import WIDTH_STEP, Boxes, Rect, Size, box_iou, size_of
from edge_app.core.images import Content, Picture, is_on_device, pixels_of
from edge_app.sources.thumbnails import thumbnail
from edge_app.tasks import zoom
from edge_app.tasks.base import Task
from edge_app.tasks.detect import Detector

CROP_MEAN, CROP_DEVIATION = 128, 48
MIN_DEVIATION = 4.0
"""Keeps a blank crop's noise from being stretched into a pattern."""
REUSE_SECONDS = 0.5
"""Longer saves more work, and may notice later that a mask has gone on."""
REUSE_IOU = 0.6
SETTLED_PROBABILITY = 0.9
LABEL_DOUBT = 0.25
"""How far each class's score is drawn towards the detector's best. With more, the classifier can
overrule a detector that is sure, and calls a mask under a hand a bare face."""

Probabilities = NDArray[np.float32]
"""[crops, classes + 1]. The last column is for a crop that shows none of them."""


@dataclass(frozen=True)
class Memory:
    """What the second stage was sure of, for the frames that follow."""

    proposals: Detections
    probabilities: Probabilities
    judged_seconds: NDArray[np.float64]
    found: Detections
    thumbnail: Picture | None
    """Of a frame that is large enough to zoom in on."""


class Cascade(Task):
    def __call__(self, content: Content) -> Detections:
        return self._judge(content, self._propose(content), 0, None)[0]

    def follow(
        self, content: Content, seconds: float, memory: Memory | None
    ) -> tuple[Detections, Memory]:
        proposals, size, small = self._propose(content), size_of(content), None
        scale = self.spec.input.scale_for(size)
        if scale < zoom.MAX_WHOLE_SCALE:
            small = thumbnail(content)
        if small is not None and memory and memory.thumbnail is not None:
            is_distant = zoom.is_small(memory.found.xyxy, scale)
            is_sure = memory.found.confidence >= self.spec.min_score
            followed = memory.found.xyxy[is_sure & is_distant]
            window = zoom.window_on(small, memory.thumbnail, followed, size, scale)
            # Someone who is near, and has been found, explains what moves.
            if window and (len(followed) or not is_sure.any()):
                closer = zoom.look_closer(self._propose, content, window)
                proposals = self._propose.without_duplicates(merge([proposals, closer]))
        found, memory = self._judge(content, proposals, seconds, memory)
        return found, replace(memory, thumbnail=small)

    def _judge(
        self, content: Content, proposals: Detections, seconds: float, memory: Memory | None
    ) -> tuple[Detections, Memory]:
        """An object that was judged clearly a moment ago, and looks the same, is not judged again.

        In a crowd, the proposals beyond `max_crops` keep the detector's own scores.
        """
        stage = self._stage
        probabilities = np.zeros((len(proposals), len(self.spec.labels) + 1), np.float32)
        judged_seconds = np.full(len(proposals), np.nan)
        if memory and len(memory.proposals) and len(proposals):
            overlap = box_iou(proposals.xyxy, memory.proposals.xyxy)
            overlap *= proposals.class_id[:, None] == memory.proposals.class_id
            overlap *= seconds - memory.judged_seconds < REUSE_SECONDS
            is_known = overlap.max(axis=1) >= REUSE_IOU
            known = overlap.argmax(axis=1)[is_known]
            probabilities[is_known] = memory.probabilities[known]
            judged_seconds[is_known] = memory.judged_seconds[known]
        rows = np.flatnonzero(np.isnan(judged_seconds))[: stage.max_crops]
        if len(rows):
            probabilities[rows] = self._classify(content, proposals.xyxy[rows])
            judged_seconds[rows] = seconds

        is_judged = ~np.isnan(judged_seconds)
        scores = fuse(proposals.class_scores, probabilities, stage)
        found = replace(
            proposals, class_scores=np.where(is_judged[:, None], scores, proposals.class_scores)
        )
        order = np.argsort(-found.confidence, kind="stable")
        settled = probabilities.max(axis=1) >= SETTLED_PROBABILITY
        found = found[order[found.confidence[order] >= self.min_score]]
        sure = proposals[settled], probabilities[settled], judged_seconds[settled]
        return found, Memory(*sure, found, None)

    @property
    def _stage(self) -> CascadeSpec:
        assert self.spec.cascade
        return self.spec.cascade

    @cached_property
    def _propose(self) -> Detector:
        # Whoever asks for the very faintest boxes, as `eval` does, gets them.
        lowest = min(self._stage.propose_score, self.min_score)
        return Detector(self.spec, self.runtime, lowest, self.resize)

    def _classify(self, content: Content, xyxy: Boxes) -> Probabilities:
        stage = self._stage
        batches = np.zeros((-(-len(xyxy) // stage.batch), *stage.tensor_shape), np.uint8)
        crops = batches.reshape(-1, stage.side, stage.side, 3)
        for row, box in enumerate(xyxy):
            crops[row] = standardised(crop_around(content, box, stage.context, stage.side))
        logits = np.concatenate([self.runtime.infer(batch)[0] for batch in batches])
        return softmax(logits.reshape(len(crops), -1)[: len(xyxy)])


def fuse(
    class_scores: NDArray[np.float32], probabilities: Probabilities, stage: CascadeSpec
) -> NDArray[np.float32]:
    """A weighted geometric mean. The detector says mostly whether, and the classifier what."""
    best = class_scores.max(axis=1, keepdims=True)
    proposed = class_scores + LABEL_DOUBT * (best - class_scores)
    weight = stage.detector_weight
    return np.asarray(proposed**weight * probabilities[:, :-1] ** (1 - weight), np.float32)


def crop_around(content: Content, box: Boxes, context: float, side: int) -> Picture:
    """A square of `context` times the box's mean side. The picture's edge is carried outwards."""
    left, top, right, bottom = box.tolist()
    step = context * (right - left + bottom - top) / 2 / (2 * side)
    # Taken at twice the size and then halved, which costs the same for any box and aliases little.
    corner = np.array([left + right, top + bottom]) / 2 - 0.5 - step * (side - 0.5)
    if is_on_device(content):
        region = _even_region(corner, 2 * side * step + 4, size_of(content))
        picture, corner = content.part(region, Size(*region[2:])), corner - region[:2]
    else:
        picture = pixels_of(content)
    doubled = cv2.warpAffine(
        picture,
        np.array([[step, 0, corner[0]], [0, step, corner[1]]]),
        (2 * side, 2 * side),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(cv2.resize(doubled, (side, side), interpolation=cv2.INTER_AREA), np.uint8)


def _even_region(corner: NDArray[np.float64], side: float, size: Size) -> Rect:
    """A square from `corner`, kept inside the picture and on the grid that DVPP crops on."""
    sides = np.minimum(math.ceil(side / WIDTH_STEP) * WIDTH_STEP, size)
    start = np.clip(corner // 2 * 2, 0, np.subtract(size, sides)).astype(int)
    return Rect(*start.tolist(), *sides.tolist())


def standardised(crop: Picture) -> Picture:
    """At one brightness and contrast, so that night looks like day."""
    mean, deviation = (value.item() for value in cv2.meanStdDev(crop.reshape(len(crop), -1)))
    gain = CROP_DEVIATION / max(deviation, MIN_DEVIATION)
    return np.asarray(cv2.addWeighted(crop, gain, crop, 0, CROP_MEAN - gain * mean), np.uint8)
