"""YOLOv5's anchors, its assignment of objects to cells, and its loss.

Assignment runs in NumPy while batches are prepared. The graph then sees a fixed number of rows,
each naming one prediction and the box that it should give.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from mindspore import Tensor, nn, ops
from numpy.typing import NDArray

from edge_app.bundles.spec import OutputSpec
from edge_app.core.geometry import box_sides
from train.data.mosaic import Sample
from train.losses.ciou import ciou
from train.networks.blocks import as_rows

MAX_ANCHOR_RATIO = 3.0
"""An anchor learns the objects within this factor of its sides. Decoding can reach 4."""
PIXELS_PER_ROW = 100
"""Bounds the number of assigned predictions in a batch."""


def fit_anchors(sides: NDArray[np.float32], count: int) -> NDArray[np.float64]:
    """Cluster box widths and heights by k-means on their logarithms. Smallest first."""
    points = np.log(np.maximum(sides, 2))
    points = points[np.argsort(points.sum(axis=1))]
    centres = points[((np.arange(count) + 0.5) / count * len(points)).astype(int)].astype(float)
    for _ in range(50):
        nearest = np.square(points[:, None] - centres).sum(axis=2).argmin(axis=1)
        for number in np.unique(nearest):
            centres[number] = points[nearest == number].mean(axis=0)
    return np.exp(centres[np.argsort(centres.sum(axis=1))]).round(1)


class Assigner:
    """Turns square samples into the targets of YoloLoss.

    An object goes to each anchor of a like size, in its own cell and the two nearest neighbours.
    """

    def __init__(self, output: OutputSpec, side: int) -> None:
        self._anchors = np.concatenate(output.anchors).astype(np.float32)
        self._strides = np.repeat(output.strides, [len(level) for level in output.anchors])
        self._grids = side // self._strides
        self._starts = np.concatenate(([0], np.cumsum(self._grids**2)))
        self._rows_per_sample = side**2 // PIXELS_PER_ROW

    def __call__(self, samples: Sequence[Sample]) -> tuple[NDArray[np.generic], ...]:
        """Each row's prediction, its numbers (see `_assign`), and each prediction's weight."""
        capacity = len(samples) * self._rows_per_sample
        counted = np.ones((len(samples), self._starts[-1]), np.float32)
        all_slots, all_rows, ranks = [], [], []
        for number, sample in enumerate(samples):
            self._leave_out_ignored(sample, counted[number])
            slots, rows, rank = self._assign(sample)
            all_slots.append(slots + number * self._starts[-1])
            all_rows.append(rows)
            ranks.append(rank)
        # Where two objects claim one prediction, the nearer wins; beyond capacity, the far ones go.
        order = np.argsort(np.concatenate(ranks), kind="stable")
        slots, rows = np.concatenate(all_slots)[order], np.concatenate(all_rows)[order]
        first = np.sort(np.unique(slots, return_index=True)[1])
        counted.ravel()[slots] = 0
        kept = first[:capacity]
        counted.ravel()[slots[kept]] = 1
        spare = capacity - len(kept)
        padding = np.tile(np.array([1, 1, 1, 1, 1, 1, 0, 0], np.float32), (spare, 1))
        return (
            np.pad(slots[kept], (0, spare)).astype(np.int32),
            np.concatenate((rows[kept], padding)),
            counted.ravel(),
        )

    def _assign(
        self, sample: Sample
    ) -> tuple[NDArray[np.intp], NDArray[np.float32], NDArray[np.float32]]:
        """A row is the centre in the cell, the sides and the anchor, all in cells; the class; 1."""
        xyxy, class_id = sample.xyxy[~sample.ignored], sample.class_id[~sample.ignored]
        sides = box_sides(xyxy)
        misfit = abs(np.log(sides[:, None] / self._anchors)).max(axis=2)
        best = misfit.min(axis=1, keepdims=True)
        thing, anchor = np.nonzero(misfit <= np.maximum(best, np.log(MAX_ANCHOR_RATIO)))

        centre = (xyxy[thing, :2] + sides[thing] / 2) / self._strides[anchor, None]
        own = np.floor(centre)
        towards = np.where(centre - own < 0.5, -1, 1)
        cell = np.concatenate((own, own + towards * (1, 0), own + towards * (0, 1)))
        thing, anchor, centre = np.tile(thing, 3), np.tile(anchor, 3), np.tile(centre, (3, 1))
        stride, grid = self._strides[anchor, None], self._grids[anchor]

        slots = (self._starts[anchor] + cell[:, 1] * grid + cell[:, 0]).astype(np.intp)
        rows = np.column_stack(
            (
                *(centre - cell, sides[thing] / stride, self._anchors[anchor] / stride),
                *(class_id[thing], np.ones(len(thing))),
            )
        ).astype(np.float32)
        rank = abs(centre - cell - 0.5).sum(axis=1) + misfit[thing, anchor]
        inside = ((cell >= 0) & (cell < grid[:, None])).all(axis=1)
        return slots[inside], rows[inside], rank[inside]

    def _leave_out_ignored(self, sample: Sample, counted: NDArray[np.float32]) -> None:
        for box in sample.xyxy[sample.ignored]:
            for start, stride, grid in zip(self._starts, self._strides, self._grids):
                left, top, right, bottom = (box // stride).astype(int)
                plane = counted[start : start + grid * grid].reshape(grid, grid)
                plane[top : bottom + 1, left : right + 1] = 0


class YoloLoss(nn.Cell):
    """CIoU on boxes, and cross entropy on objectness and classes, for each assigned prediction.

    Objectness learns the IoU that its box reached, so that NMS keeps the best-placed box.
    """

    def __init__(
        self,
        network: nn.Cell,
        classes: int,
        *,
        box_gain: float,
        class_gain: float,
        smoothing: float,
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network = network
        self.depth = 5 + classes
        self.class_numbers = Tensor(np.arange(classes, dtype=np.float32))
        self.box_gain = box_gain
        self.class_gain = class_gain
        self.smoothing = smoothing

    def construct(
        self, pixels: Tensor, slots: Tensor, rows: Tensor, counted: Tensor
    ) -> tuple[Tensor, Tensor]:
        count = pixels.shape[0]
        every = as_rows(self.network(pixels), self.depth).reshape(-1, self.depth)
        chosen = ops.gather(every, slots, 0)
        true_centre, true_sides, anchor = rows[:, :2], rows[:, 2:4], rows[:, 4:6]  # [rows, 2] each
        true_class, real = rows[:, 6:7], rows[:, 7]  # Padding rows are not real.
        # The floor keeps a batch of bare background from giving a huge step.
        total = ops.maximum(real.sum(), 10.0 * count)

        doubled = ops.sigmoid(chosen[:, :4]) * 2
        sides = ops.square(doubled[:, 2:]) * anchor
        fit, iou = ciou(doubled[:, :2] - 0.5, sides, true_centre, true_sides)
        box = ((1 - fit) * real).sum() / total

        # Cross entropy on a logit x with target t is softplus(x) - x t, and t is mostly 0.
        on_objects = (chosen[:, 4] * ops.stop_gradient(iou) * real).sum()
        objectness = ((_softplus(every[:, 4]) * counted).sum() - on_objects) / total

        wanted = (true_class == self.class_numbers).astype(rows.dtype)
        wanted = wanted * (1 - self.smoothing) + self.smoothing / 2
        logits = chosen[:, 5:]
        classes = ((_softplus(logits) - logits * wanted).sum(1) * real).sum() / total

        loss = box * self.box_gain + objectness + classes * self.class_gain
        return loss, ops.stack((loss, box, objectness, classes))


def _softplus(x: Tensor) -> Tensor:
    return ops.Softplus()(x)
