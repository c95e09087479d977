"""Mosaics of crops around objects, taken at about the scale that the app will see them at.

A detector is convolutional, so it learns as much from a crop around an object as from the whole
photo, in a fraction of the time. Large tiles keep some wide views and plain background in the mix.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.bundles.spec import InputSpec
from edge_app.core.geometry import (
    Boxes,
    Rect,
    Size,
    box_sides,
    clip_boxes,
    size_of,
)
from edge_app.core.images import Picture
from edge_app.datasets.records import LabelledImage
from edge_app.preprocess.cpu import PAD_GREY
from train.data.colour import as_poor_video, degrade, vary_colour
from train.data.pictures import PictureStore

LARGE_TILE_SIDE = 140
MIXUP_BETA = 32
"""Shares drawn from this beta distribution stay near a half, so both pictures' objects show."""
MIN_BOX_SIDE = 5
MIN_VISIBLE_SHARE = 0.5
MIN_IGNORED_SHARE = 0.15
"""An object with less than this showing is background; up to MIN_VISIBLE_SHARE it is ignored."""


@dataclass(frozen=True)
class Sample:
    picture: Picture
    xyxy: Boxes
    class_id: NDArray[np.intp]
    ignored: NDArray[np.bool_]


class Aim(NamedTuple):
    """A picture's number, its scale, and the point of it that goes to the centre of a tile."""

    number: int
    scale: float
    centre: NDArray[np.float64]


@dataclass(frozen=True)
class Augmentation:
    """The recipe's keys of the same names."""

    crop_size: int
    mosaic: float
    min_tile_side: int
    mixup: float
    plain_views: float
    scale_jitter: float
    rotate_degrees: float
    quarter_turns: bool
    flip: bool
    colour_jitter: float
    degrade: float
    poor_video: float
    background_share: float
    false_alarm_share: float


class MosaicSampler:
    def __init__(
        self,
        images: Sequence[LabelledImage],
        store: PictureStore,
        model_input: InputSpec,
        settings: Augmentation,
        false_alarms: Sequence[tuple[int, Boxes]] = (),
    ) -> None:
        self._images = images
        self._false_alarms = false_alarms
        self._store = store
        self._settings = settings
        self._scales = np.array([model_input.scale_for(image.size) for image in images])
        self._objects = [np.flatnonzero(~image.ignored) for image in images]
        # A crowd deserves more visits than a portrait, but each of its crops holds several objects.
        self._cumulative = np.cumsum([math.sqrt(max(len(rows), 1)) for rows in self._objects])

    def sample(self, random: np.random.Generator) -> Sample:
        settings = self._settings
        size = Size(settings.crop_size, settings.crop_size)
        if random.random() < settings.plain_views:
            return self._crop(size, self._aim_plainly(random), random)
        if random.random() >= settings.mosaic:
            return self._crop(size, self._aim(size, random), random)
        first = self._mosaic(size, random)
        if random.random() >= settings.mixup:
            return first
        second, share = self._mosaic(size, random), random.beta(MIXUP_BETA, MIXUP_BETA)
        blend = cv2.addWeighted(first.picture, share, second.picture, 1 - share, 0)
        return _with_objects_of([first, second], np.asarray(blend, np.uint8))

    def _mosaic(self, size: Size, random: np.random.Generator) -> Sample:
        canvas = np.empty((size.height, size.width, 3), np.uint8)
        parts = []
        for tile in _cut(Rect(0, 0, *size), self._settings.min_tile_side, random):
            tile_size = Size(tile.width, tile.height)
            part = self._crop(tile_size, self._aim(tile_size, random), random)
            canvas[tile.slices] = part.picture
            part.xyxy[:] += (tile.left, tile.top, tile.left, tile.top)
            parts.append(part)
        return _with_objects_of(parts, canvas)

    def _draw(self, random: np.random.Generator) -> tuple[int, Boxes | None]:
        """A picture's number, and the box of one of its objects."""
        number = int(np.searchsorted(self._cumulative, random.uniform(0, self._cumulative[-1])))
        rows = self._objects[number]
        if not len(rows):
            return number, None
        return number, self._images[number].xyxy[rows[random.integers(len(rows))]]

    def _aim_plainly(self, random: np.random.Generator) -> Aim:
        """Any part of any picture, so that objects are as rare and as large as they really are."""
        number = int(random.integers(len(self._images)))
        size = self._images[number].size
        scale = self._scales[number] * (1 + self._settings.scale_jitter) ** random.uniform(-1, 0.3)
        spread = np.maximum(0.5 - self._settings.crop_size / scale / 2 / np.array(size), 0.15)
        return Aim(number, scale, random.uniform(0.5 - spread, 0.5 + spread) * size)

    def _aim(self, tile: Size, random: np.random.Generator) -> Aim:
        """An object that suits the tile's size, or else a false alarm or some background."""
        jitter = (1 + self._settings.scale_jitter) ** random.uniform(-1, 1)
        if self._false_alarms and random.random() < self._settings.false_alarm_share:
            number, alarm = self._false_alarms[int(random.integers(len(self._false_alarms)))]
            scale = self._scales[number] * jitter
            shift = np.divide(tile, scale) * random.uniform(-0.15, 0.15, 2)
            return Aim(number, scale, (alarm[:2] + alarm[2:]) / 2 + shift)
        is_large = min(tile) >= LARGE_TILE_SIDE
        number, box = self._draw(random)
        if box is None or random.random() < self._settings.background_share / (
            2 if is_large else 1
        ):
            # Enlarged background supplies the near misses: hands, cloth and round things.
            scale = (
                self._scales[number]
                * jitter
                * random.uniform(1, 1 + 2 * self._settings.scale_jitter)
            )
            return Aim(number, scale, random.random(2) * self._images[number].size)

        # Only large tiles can hold large objects, so most of them are kept for those.
        fills = is_large and random.random() < 0.7
        wanted = min(tile) * (random.uniform(0.6, 1) if fills else 0.8 / 8 ** random.random())

        def misfit(number: int, box: Boxes) -> float:
            return abs(math.log(max(box[2:] - box[:2]) * self._scales[number] / wanted))

        for _ in range(4 if fills else 1):
            other_number, other_box = self._draw(random)
            if other_box is not None and misfit(other_number, other_box) < misfit(number, box):
                number, box = other_number, other_box
        sides = box[2:] - box[:2]
        scale = self._scales[number] * jitter
        room = float(min(tile / sides))
        if scale > room * 0.95:
            scale = room * random.uniform(0.7 if fills else 0.4, 1.05)
        slack = np.maximum(np.divide(tile, scale) - sides, 0) + 0.2 * sides
        return Aim(number, scale, (box[:2] + box[2:]) / 2 + slack * random.uniform(-0.5, 0.5, 2))

    def _crop(self, tile: Size, aim: Aim, random: np.random.Generator) -> Sample:
        settings = self._settings
        number, scale, centre = aim
        image = self._images[number]
        stretch = (1 + settings.scale_jitter / 5) ** random.uniform(-1, 1)
        scales = np.array([scale * stretch, scale / stretch])
        # Stay on the picture, but for a margin that shows the grey edge of a letterbox.
        reach = np.minimum(np.divide(tile, scales) * 0.45, np.divide(image.size, 2))
        centre = np.clip(centre, reach, image.size - reach)
        if settings.flip and random.random() < 0.5:
            scales[0] *= -1
        angle = math.radians(random.triangular(-1, 0, 1) * settings.rotate_degrees)
        if settings.quarter_turns:
            angle += random.integers(4) * math.pi / 2
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = turn * scales
        shift = np.rint(np.divide(tile, 2) - linear @ centre)  # Whole pixels keep a scan sharp.

        stored = self._store[image.path]
        from_stored = linear * np.divide(image.size, size_of(stored))
        # OpenCV counts from the centre of the first pixel, and boxes from its corner.
        matrix = np.column_stack((from_stored, shift + from_stored.sum(axis=1) / 2 - 0.5))
        picture = np.asarray(
            cv2.warpAffine(stored, matrix, tile, borderValue=(PAD_GREY,) * 3), np.uint8
        )
        picture = vary_colour(picture, random, settings.colour_jitter)
        picture = degrade(picture, random, settings.degrade)
        picture = as_poor_video(picture, random, settings.poor_video, max_smear_pixels=4)

        # Each box turns as the ellipse inside it would; its corners would make it too loose.
        centres = (image.xyxy[:, :2] + image.xyxy[:, 2:]) / 2 @ linear.T + shift
        halves = np.sqrt((box_sides(image.xyxy) / 2) ** 2 @ (linear**2).T)
        whole = np.hstack((centres - halves, centres + halves)).astype(np.float32)
        xyxy = clip_boxes(whole, tile)
        visible = box_sides(xyxy).prod(axis=1) / box_sides(whole).prod(axis=1)
        doubtful = (visible < MIN_VISIBLE_SHARE) | (box_sides(xyxy).min(axis=1) < MIN_BOX_SIDE)
        kept = (visible >= MIN_IGNORED_SHARE) | (image.ignored & (visible > 0))
        return Sample(picture, xyxy[kept], image.class_id[kept], (image.ignored | doubtful)[kept])


def _with_objects_of(parts: Sequence[Sample], picture: Picture) -> Sample:
    return Sample(
        picture,
        np.concatenate([part.xyxy for part in parts]),
        np.concatenate([part.class_id for part in parts]),
        np.concatenate([part.ignored for part in parts]),
    )


def _cut(area: Rect, min_side: int, random: np.random.Generator) -> Iterator[Rect]:
    """Cut across the longer side, again and again; smaller pieces are likelier to stay whole."""
    left, top, width, height = area
    longer = max(width, height)
    if longer < 2 * min_side or random.random() < (1.5 * min_side / longer) ** 2:
        yield area
        return
    margin = max(min_side, longer // 4)
    at = int(random.integers(margin, longer - margin + 1))
    if width >= height:
        pieces = Rect(left, top, at, height), Rect(left + at, top, width - at, height)
    else:
        pieces = Rect(left, top, width, at), Rect(left, top + at, width, height - at)
    for piece in pieces:
        yield from _cut(piece, min_side, random)
