"""Mosaics of crops around objects, taken at about the scale that the app will see them at.

A detector is convolutional, so it learns as much from a crop around an object as from the whole
photo, in a fraction of the time. Large tiles keep some wide views and plain background in the mix.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.images import Picture
from edge_app.labels.records import LabelledImage
from edge_app.preprocess.cpu import PAD_GREY
from edge_app.preprocess.geometry import (
    Boxes,
    Rect,
    Size,
    box_sides,
    clip_boxes,
    scale_in_use,
    size_of,
)
from train.data.colour import degrade, vary_colour
from train.data.pictures import PictureStore

MIN_TILE_SIDE = 64
LARGE_TILE_SIDE = 140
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


@dataclass(frozen=True)
class Augmentation:
    """The recipe's keys of the same names."""

    crop_size: int
    mosaic: float
    scale_jitter: float
    rotate_degrees: float
    flip: bool
    colour_jitter: float
    degrade: float
    background_share: float


class MosaicSampler:
    def __init__(
        self,
        images: Sequence[LabelledImage],
        store: PictureStore,
        shapes: Sequence[Size],
        settings: Augmentation,
    ) -> None:
        self._images = images
        self._store = store
        self._settings = settings
        self._scales = np.array([scale_in_use(image.size, shapes) for image in images])
        self._objects = [np.flatnonzero(~image.ignored) for image in images]
        # A crowd deserves more visits than a portrait, but each of its crops holds several objects.
        self._cumulative = np.cumsum([math.sqrt(max(len(rows), 1)) for rows in self._objects])

    def sample(self, random: np.random.Generator) -> Sample:
        side = self._settings.crop_size
        canvas = np.empty((side, side, 3), np.uint8)
        whole = Rect(0, 0, side, side)
        tiles = list(_cut(whole, random)) if random.random() < self._settings.mosaic else [whole]
        parts = [self._crop(Size(tile.width, tile.height), random) for tile in tiles]
        for tile, part in zip(tiles, parts):
            canvas[tile.slices] = part.picture
            part.xyxy[:] += tile[:2] * 2
        return Sample(
            canvas,
            np.concatenate([part.xyxy for part in parts]),
            np.concatenate([part.class_id for part in parts]),
            np.concatenate([part.ignored for part in parts]),
        )

    def _draw(self, random: np.random.Generator) -> tuple[int, Boxes | None]:
        """A picture's number, and the box of one of its objects."""
        number = int(np.searchsorted(self._cumulative, random.uniform(0, self._cumulative[-1])))
        rows = self._objects[number]
        return number, self._images[number].xyxy[rows[random.integers(len(rows))]] if len(
            rows
        ) else None

    def _aim(
        self, tile: Size, random: np.random.Generator
    ) -> tuple[int, float, NDArray[np.float64]]:
        """Choose a picture, a scale, and the point of the picture to put at the tile's centre."""
        jitter = (1 + self._settings.scale_jitter) ** random.uniform(-1, 1)
        is_large = min(tile) >= LARGE_TILE_SIDE
        number, box = self._draw(random)
        if box is None or random.random() < self._settings.background_share / (
            2 if is_large else 1
        ):
            # Enlarged background supplies the near misses: hands, cloth and round things.
            scale = self._scales[number] * jitter * random.uniform(1, 2)
            return number, scale, random.random(2) * self._images[number].size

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
        return number, scale, (box[:2] + box[2:]) / 2 + slack * random.uniform(-0.5, 0.5, 2)

    def _crop(self, tile: Size, random: np.random.Generator) -> Sample:
        settings = self._settings
        number, scale, centre = self._aim(tile, random)
        image = self._images[number]
        stretch = (1 + settings.scale_jitter / 5) ** random.uniform(-1, 1)
        scales = np.array([scale * stretch, scale / stretch])
        # Stay on the picture, but for a margin that shows the grey edge of a letterbox.
        reach = np.minimum(np.divide(tile, scales) * 0.45, np.divide(image.size, 2))
        centre = np.clip(centre, reach, image.size - reach)
        if settings.flip and random.random() < 0.5:
            scales[0] *= -1
        angle = math.radians(random.triangular(-1, 0, 1) * settings.rotate_degrees)
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = turn * scales
        shift = np.divide(tile, 2) - linear @ centre

        stored = self._store[image.path]
        from_stored = linear * np.divide(image.size, size_of(stored))
        # OpenCV counts from the centre of the first pixel, and boxes from its corner.
        matrix = np.column_stack((from_stored, shift + from_stored.sum(axis=1) / 2 - 0.5))
        picture = np.asarray(
            cv2.warpAffine(stored, matrix, tile, borderValue=(PAD_GREY,) * 3), np.uint8
        )
        picture = degrade(
            vary_colour(picture, random, settings.colour_jitter), random, settings.degrade
        )

        # Each box turns as the ellipse inside it would; its corners would make it too loose.
        centres = (image.xyxy[:, :2] + image.xyxy[:, 2:]) / 2 @ linear.T + shift
        halves = np.sqrt((box_sides(image.xyxy) / 2) ** 2 @ (linear**2).T)
        whole = np.hstack((centres - halves, centres + halves)).astype(np.float32)
        xyxy = clip_boxes(whole, tile)
        visible = box_sides(xyxy).prod(axis=1) / box_sides(whole).prod(axis=1)
        doubtful = (visible < MIN_VISIBLE_SHARE) | (box_sides(xyxy).min(axis=1) < MIN_BOX_SIDE)
        kept = (visible >= MIN_IGNORED_SHARE) | (image.ignored & (visible > 0))
        return Sample(picture, xyxy[kept], image.class_id[kept], (image.ignored | doubtful)[kept])


def _cut(area: Rect, random: np.random.Generator) -> Iterator[Rect]:
    """Cut across the longer side, again and again; smaller pieces are likelier to stay whole."""
    left, top, width, height = area
    longer = max(width, height)
    if longer < 2 * MIN_TILE_SIDE or random.random() < (1.5 * MIN_TILE_SIDE / longer) ** 2:
        yield area
        return
    margin = max(MIN_TILE_SIDE, longer // 4)
    at = int(random.integers(margin, longer - margin + 1))
    if width >= height:
        pieces = Rect(left, top, at, height), Rect(left + at, top, width - at, height)
    else:
        pieces = Rect(left, top, width, at), Rect(left, top + at, width, height - at)
    for piece in pieces:
        yield from _cut(piece, random)
