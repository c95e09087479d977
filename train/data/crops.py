"""What a second stage learns from: labelled objects, and a detector's false positives."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge_app.core.detections import Detections
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Boxes, box_iou, box_sides
from edge_app.core.images import Picture, PictureError, read_image
from edge_app.datasets.records import LabelledImage, Report
from edge_app.tasks.cascade import crop_around, standardised
from train.data.colour import as_poor_video, degrade, vary_colour

log = logging.getLogger(__name__)

ROOM = 1.4
"""A patch is this much wider than a crop, so that the crop can be shifted, scaled and turned."""
MIN_SIDE_PIXELS = 10
MAX_FALSE_IOU = 0.2
MAX_PER_KIND = 12
"""The most patches of one class, or of false positives, that one picture gives."""
FULL_WEIGHT_PIXELS = 32
"""Smaller objects are drawn less often: their labels are less sure, and crowds hold many."""
CONFUSED_WEIGHT = 8
"""Hard-example mining: what the detector takes for another class is drawn up to this much more."""
EMPTY_WEIGHT = 3
"""In a picture with no object, a false positive cannot be an object that its authors missed."""


@dataclass(frozen=True)
class CropAugmentation:
    """The recipe's keys of the same names."""

    side: int
    context: float
    rotate_degrees: float
    flip: bool
    colour_jitter: float
    degrade: float
    poor_video: float
    hidden_surroundings: float


class CropSampler:
    """Draws each class, and the false positives, equally often."""

    def __init__(
        self,
        images: Sequence[LabelledImage],
        classes: int,
        propose: Callable[[Picture], Detections],
        settings: CropAugmentation,
        report: Report,
    ) -> None:
        self._settings = settings
        self._patches: list[list[Picture]] = [[] for _ in range(classes + 1)]
        weights: list[list[float]] = [[] for _ in self._patches]
        random, side = np.random.default_rng(0), round(settings.side * ROOM)
        for image in tqdm(images, unit="picture", disable=None, leave=False):
            try:
                picture = read_image(image.path)
            except PictureError as error:
                report.note("Skipped damaged pictures", error)
                continue
            for kind, xyxy, worth in _examples(image, propose(picture), classes, random):
                worth = worth * np.minimum(box_sides(xyxy).min(axis=1) / FULL_WEIGHT_PIXELS, 1)
                for row in np.argsort(-worth, kind="stable")[:MAX_PER_KIND]:
                    patch = crop_around(picture, xyxy[row], settings.context * ROOM, side)
                    self._patches[kind].append(patch)
                    weights[kind].append(worth[row] / min(len(xyxy), MAX_PER_KIND) ** 0.25)
        self._cumulative = [np.cumsum(column) for column in weights]
        self._kinds = [kind for kind, patches in enumerate(self._patches) if patches]
        if len(self._kinds) < 2:
            raise WatchError(f"A second stage needs boxes of {MIN_SIDE_PIXELS} pixels or more.")
        *objects, false = map(len, self._patches)
        log.info("%d crops of objects, and %d of what is none.", sum(objects), false)

    def __len__(self) -> int:
        return sum(map(len, self._patches))

    def sample(self, random: np.random.Generator) -> tuple[Picture, int]:
        settings = self._settings
        kind = self._kinds[random.integers(len(self._kinds))]
        cumulative = self._cumulative[kind]
        patch = self._patches[kind][np.searchsorted(cumulative, random.uniform(0, cumulative[-1]))]
        if random.random() < settings.hidden_surroundings:
            patch = hide_surroundings(patch, 1 / (settings.context * ROOM), random)
        crop = self._jittered(patch, random)
        if random.random() < settings.poor_video:  # As from afar.
            small = int(random.integers(settings.side // 2, settings.side))
            tiny = cv2.resize(crop, (small, small), interpolation=cv2.INTER_AREA)
            crop = np.asarray(cv2.resize(tiny, crop.shape[:2]), np.uint8)
        crop = degrade(vary_colour(crop, random, settings.colour_jitter), random, settings.degrade)
        return standardised(as_poor_video(crop, random, settings.poor_video)), kind

    def _jittered(self, patch: Picture, random: np.random.Generator) -> Picture:
        """Off by as much as a detector's box is."""
        settings, side = self._settings, self._settings.side
        angle = math.radians(random.triangular(-1, 0, 1) * settings.rotate_degrees)
        scales = np.exp(random.triangular(-0.3, 0, 0.3) + random.uniform(-0.06, 0.06, 2))
        if settings.flip and random.random() < 0.5:
            scales[0] *= -1
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = turn * scales
        centre = (len(patch) - 1) / 2 + random.triangular(-0.12, 0, 0.12, 2) * side
        matrix = np.column_stack((linear, (side - 1) / 2 - linear @ centre))
        crop = cv2.warpAffine(patch, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(crop, np.uint8)


def hide_surroundings(patch: Picture, box_share: float, random: np.random.Generator) -> Picture:
    """Random erasing of the margins, as by a door frame or a hatch. The box is left whole."""
    hidden, colour = patch.copy(), random.integers(30, 226) + random.integers(-30, 30, 3)
    for turns in np.flatnonzero(random.random(4) < 0.7).tolist():
        depth = len(patch) * (1 - box_share * random.uniform(1, 1.3)) / 2
        np.rot90(hidden, turns)[: max(int(depth), 0)] = colour
    return hidden


def _examples(
    image: LabelledImage, proposals: Detections, classes: int, random: np.random.Generator
) -> Iterator[tuple[int, Boxes, NDArray[np.float32]]]:
    """For each class, and then for `classes`, which is none of them: boxes, and their worth."""
    is_usable = ~image.ignored & ~image.narrower_than(MIN_SIDE_PIXELS)
    for class_id in np.unique(image.class_id[is_usable]).tolist():
        xyxy = image.xyxy[is_usable & (image.class_id == class_id)]
        yield class_id, xyxy, 1 + CONFUSED_WEIGHT * _confusion(xyxy, class_id, proposals)

    # Squares from anywhere, so that there is something to learn from a detector that never errs.
    is_empty = not len(image.xyxy)
    sides = min(image.size) * random.uniform(0.1, 0.6, (6 if is_empty else 1, 1))
    corners = random.triangular(0, 0.45, 1, (len(sides), 2)) * (image.size - sides)
    xyxy = np.vstack((proposals.xyxy, np.hstack((corners, corners + sides)))).astype(np.float32)
    worth = np.sqrt(np.append(proposals.confidence, [0.002] * len(sides)), dtype=np.float32)
    worth *= EMPTY_WEIGHT if is_empty else 1
    is_false = box_iou(xyxy, image.xyxy).max(axis=1, initial=0) <= MAX_FALSE_IOU
    centres = (xyxy[:, None, :2] + xyxy[:, None, 2:]) / 2
    doubtful = image.xyxy[image.ignored]
    is_false &= ~((centres >= doubtful[:, :2]) & (centres <= doubtful[:, 2:])).all(axis=2).any(
        axis=1
    )
    is_false &= box_sides(xyxy).min(axis=1) >= MIN_SIDE_PIXELS
    if is_false.any():
        yield classes, xyxy[is_false], worth[is_false]


def _confusion(xyxy: Boxes, class_id: int, proposals: Detections) -> NDArray[np.float32]:
    """For each object, the share of its best proposal's scores that goes to other classes."""
    is_on = box_iou(xyxy, proposals.xyxy) > 0.4
    if not is_on.any():
        return np.zeros(len(xyxy), np.float32)
    scores = proposals.class_scores[is_on.argmax(axis=1)]
    shares = 1 - scores[:, class_id] / scores.sum(axis=1)
    return np.where(is_on.any(axis=1), shares, 0).astype(np.float32)
