"""SSD's priors, its matching of objects to them, and the multibox loss."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from mindspore import Tensor, nn, ops
from numpy.typing import NDArray

from edge_app.bundles.decoders import SSD_CENTRE_UNIT, SSD_SIDE_UNIT, priors_of_map
from edge_app.bundles.spec import OutputSpec
from edge_app.core.geometry import Boxes, box_iou, box_sides
from train.data.mosaic import Sample
from train.networks.blocks import as_rows

NEGATIVES_PER_POSITIVE = 3
MIN_NEGATIVES = 12
"""Even a picture with no object teaches this many."""
MAX_NEGATIVES = 1024
IGNORED_IOU = 0.2
NOT_COUNTED = -1


def prior_boxes(output: OutputSpec, map_sides: Sequence[int]) -> Boxes:
    """Every prior, in the order of the network's rows: by map, shape, row and column."""
    maps = zip(map_sides, output.strides, output.anchors)
    priors = np.concatenate([priors_of_map(n, n, stride, tuple(a)) for n, stride, a in maps])
    return np.hstack((priors[:, :2] - priors[:, 2:4] / 2, priors[:, :2] + priors[:, 2:4] / 2))


class Matcher:
    """Gives each prior a class (0 is the background) and the offsets to its object.

    An object gets every prior that overlaps it by `min_iou`, and its best one in any case.
    """

    def __init__(self, priors: Boxes, min_iou: float) -> None:
        self._priors = priors
        self._min_iou = min_iou

    def __call__(self, samples: Sequence[Sample]) -> tuple[NDArray[np.generic], ...]:
        return tuple(map(np.stack, zip(*map(self._match, samples))))

    def _match(self, sample: Sample) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        wanted = np.zeros(len(self._priors), np.float32)
        offsets = np.zeros_like(self._priors)
        overlap = box_iou(sample.xyxy, self._priors)
        wanted[(overlap[sample.ignored] > IGNORED_IOU).any(axis=0)] = NOT_COUNTED
        real = np.flatnonzero(~sample.ignored)
        if len(real):
            overlap = overlap[real]
            overlap[np.arange(len(real)), overlap.argmax(axis=1)] = 2
            matched = np.flatnonzero(overlap.max(axis=0) >= self._min_iou)
            owners = real[overlap[:, matched].argmax(axis=0)]
            wanted[matched] = sample.class_id[owners] + 1
            offsets[matched] = _offsets(self._priors[matched], sample.xyxy[owners])
        return wanted, offsets


def _offsets(priors: Boxes, xyxy: Boxes) -> NDArray[np.float32]:
    shift = (xyxy[:, :2] + xyxy[:, 2:] - priors[:, :2] - priors[:, 2:]) / 2 / box_sides(priors)
    growth = np.log(box_sides(xyxy) / box_sides(priors))
    return np.hstack((shift / SSD_CENTRE_UNIT, growth / SSD_SIDE_UNIT))


class MultiboxLoss(nn.Cell):
    """Smooth L1 on the matched priors, and softmax on them and on each picture's hardest others."""

    def __init__(self, network: nn.Cell, classes: int, *, smoothing: float) -> None:
        super().__init__(auto_prefix=False)
        self.network = network
        self.depth = 5 + classes
        self.class_numbers = Tensor(np.arange(1 + classes, dtype=np.float32))
        self.ranks = Tensor(np.arange(MAX_NEGATIVES, dtype=np.float32))
        self.smoothing = smoothing

    def construct(self, pixels: Tensor, wanted: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        rows = as_rows(self.network(pixels), self.depth)
        positive, negative = (wanted > 0).astype(rows.dtype), (wanted == 0).astype(rows.dtype)
        positives = positive.sum(1, keepdims=True)
        total = ops.maximum(positives.sum(), 1.0)

        error = ops.abs(rows[:, :, :4] - offsets)
        small = ops.minimum(error, 1.0)
        box = ((small * (error - 0.5 * small)).sum(2) * positive).sum() / total

        target = (wanted[:, :, None] == self.class_numbers).astype(rows.dtype)
        target = target * (1 - self.smoothing) + self.smoothing / (self.depth - 4)
        nll = -(target * ops.log_softmax(rows[:, :, 4:], 2)).sum(2)
        limit = min(MAX_NEGATIVES, rows.shape[1])
        hardest = ops.TopK(sorted=True)(nll * negative, limit)[0]
        quota = ops.maximum(positives * NEGATIVES_PER_POSITIVE, MIN_NEGATIVES)
        mined = (hardest * (self.ranks[:limit] < quota).astype(rows.dtype)).sum()
        classes = ((nll * positive).sum() + mined) / total

        loss = box + classes
        return loss, ops.stack((loss, box, classes))
