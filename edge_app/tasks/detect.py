"""Object detection, in one look or in overlapping tiles."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.core.detections import Detections, merge, nms, vote_on_boxes
from edge_app.core.geometry import Placement, box_sides
from edge_app.core.images import Content
from edge_app.preprocess.tensor import prepare, prepare_tiles
from edge_app.tasks.base import Task

SEAM_SHARE = 0.4
"""An object this far into an overlap is the next tile's, which sees all of it. Being under a half
leaves a strip where both tiles report it, so that it cannot fall between them."""


class Detector(Task):
    """Finds a model's objects in a picture of any size, best first, in that picture's pixels."""

    def __call__(self, content: Content) -> Detections:
        if self.spec.input.fit != "tiles":
            return self._look(*prepare(content, self.spec.input, self.resize))
        parts = [
            self._away_from_seams(self._look(batch, placement), placement)
            for batch, placement in prepare_tiles(content, self.spec.input)
        ]
        return self.without_duplicates(merge(parts))

    def _look(self, batch: NDArray[Any], placement: Placement) -> Detections:
        output = self.spec.output
        assert output.layout.decode
        tensors = self.runtime.infer(batch)
        candidates = output.layout.decode(tensors, self.spec.head(placement.target), self.min_score)
        if not len(candidates):
            return candidates
        found = self.without_duplicates(candidates)
        if output.anchors if output.box_voting is None else output.box_voting:
            found = vote_on_boxes(found, candidates)
        xyxy = placement.to_source(found.xyxy)
        return replace(found, xyxy=xyxy)[box_sides(xyxy).min(axis=1) > 0]

    def without_duplicates(self, found: Detections) -> Detections:
        return nms(found, self.spec.output.nms_iou, by_class=self.spec.output.nms_by_class)

    def _away_from_seams(self, found: Detections, placement: Placement) -> Detections:
        margin = SEAM_SHARE * self.spec.input.overlap_pixels
        start = np.array(placement.crop[:2])
        end = start + placement.crop[2:]
        low, high = start + margin * (start > 0), end - margin * (end < placement.source)
        centres = (found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2
        return found[((centres >= low) & (centres <= high)).all(axis=1)]
