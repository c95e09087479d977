"""Where a picture lands in a model's input. The CPU and DVPP paths share this arithmetic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]
Boxes = NDArray[np.float32]
"""One row a box: left, top, right, bottom."""

# DVPP pastes only at these multiples.
WIDTH_STEP = 16
HEIGHT_STEP = 2


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def per_edge(self) -> tuple[int, int, int, int]:
        """The side that each of a box's four numbers is measured along."""
        return self.width, self.height, self.width, self.height


class Rect(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns, to index a picture with."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


class Shaped(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


def size_of(picture: Shaped) -> Size:
    return Size(picture.shape[1], picture.shape[0])


@dataclass(frozen=True)
class Placement:
    """The `crop` of a source picture is resized into the `paste` area of a `target` canvas."""

    source: Size
    target: Size
    crop: Rect
    paste: Rect

    def to_source(self, xyxy: Boxes) -> Boxes:
        """Boxes in source pixels, cut off at the picture's edges."""
        scale, shift, limit = self._way_back
        return np.minimum(np.maximum(xyxy * scale + shift, 0), limit).astype(np.float32)

    @cached_property
    def _way_back(self) -> tuple[NDArray[np.float64], ...]:
        scale = np.divide(self.crop[2:], self.paste[2:])
        return tuple(np.tile([scale, self.crop[:2] - scale * self.paste[:2], self.source], 2))


def clip_boxes(xyxy: Boxes, size: Size) -> Boxes:
    return np.minimum(np.maximum(xyxy, 0), np.array(size.per_edge, np.float32))


def bounding_rect(corners: Sequence[tuple[float, float]], size: Size) -> Rect:
    """The pixels round corners that are given as fractions of a picture. It is never empty."""
    pixels = np.multiply(corners, size)
    start = np.minimum(pixels.min(axis=0).astype(int), np.subtract(size, 1))
    sides = np.maximum(np.ceil(pixels.max(axis=0)).astype(int) - start, 1)
    return Rect(*start.tolist(), *sides.tolist())


def corners_from(centres: NDArray[np.float32], sides: NDArray[np.float32]) -> Boxes:
    half = sides / 2
    return np.concatenate((centres - half, centres + half), axis=1, dtype=np.float32)


def box_sides(xyxy: Boxes) -> NDArray[np.float32]:
    """The width and height of each box."""
    return xyxy[:, 2:] - xyxy[:, :2]


def box_iou(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    """Intersection over union of every pair, as [len(first), len(second)]."""
    a, b = first.T[:, :, None], second.T[:, None, :]
    width = np.maximum(np.minimum(a[2], b[2]) - np.maximum(a[0], b[0]), 0)
    height = np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[1], b[1]), 0)
    shared = width * height
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return shared / np.maximum(areas - shared, 1e-9)


def nearest_shape(source: Size, shapes: Sequence[Size]) -> Size:
    """The input shape whose proportions are closest to the source's."""
    aspect = source.width / source.height
    return min(shapes, key=lambda shape: abs(math.log(shape.width / shape.height / aspect)))


def letterbox(source: Size, target: Size) -> Placement:
    """The whole picture, as large as fits and centred, on DVPP's grid.

    Rounding to the grid stretches the picture by up to 8 pixels. The placement keeps the
    rounded sizes, so boxes still map back exactly.
    """
    scale = min(target.width / source.width, target.height / source.height)
    left, width = _centred(source.width * scale, target.width, WIDTH_STEP)
    top, height = _centred(source.height * scale, target.height, HEIGHT_STEP)
    return Placement(source, target, Rect(0, 0, *source), Rect(left, top, width, height))


def letterbox_centre(source: Size, target: Size) -> Placement:
    """As Ultralytics trains: centred to the pixel, and so not always on DVPP's grid."""
    scale = min(target.width / source.width, target.height / source.height)
    width, height = (max(round(side * scale), 1) for side in source)
    paste = Rect((target.width - width) // 2, (target.height - height) // 2, width, height)
    return Placement(source, target, Rect(0, 0, *source), paste)


def letterbox_corner(source: Size, target: Size) -> Placement:
    """As YOLOX trains: padded at the right and the bottom."""
    centred = letterbox_centre(source, target)
    return replace(centred, paste=centred.paste._replace(left=0, top=0))


def stretch(source: Size, target: Size) -> Placement:
    """The whole picture fills the target, whatever that does to its proportions."""
    return Placement(source, target, Rect(0, 0, *source), Rect(0, 0, *target))


def centre_crop(source: Size, target: Size, share: float = 1) -> Placement:
    """The middle of the picture, in the target's proportions, fills the target."""
    scale = share * min(source.width / target.width, source.height / target.height)
    left, width = _centred(target.width * scale, source.width, HEIGHT_STEP)
    top, height = _centred(target.height * scale, source.height, HEIGHT_STEP)
    return Placement(source, target, Rect(left, top, width, height), Rect(0, 0, *target))


@lru_cache(maxsize=64)
def placement_for(source: Size, shapes: tuple[Size, ...], fit: str, crop_share: float) -> Placement:
    """Where a picture goes in the nearest of `shapes`. Every frame of a camera asks the same."""
    target = nearest_shape(source, shapes)
    if fit == "crop":
        return centre_crop(source, target, crop_share)
    fits = {
        "letterbox": letterbox,
        "letterbox-centre": letterbox_centre,
        "letterbox-corner": letterbox_corner,
        "stretch": stretch,
    }
    return fits.get(fit, letterbox)(source, target)


def cover_with_tiles(size: Size, tile: Size, overlap: int = 0) -> list[Rect]:
    """Whole tiles, row by row. The last of each row and column moves back to end at the edge."""
    width, height = min(tile.width, size.width), min(tile.height, size.height)
    lefts = [*range(0, size.width - width, tile.width - overlap), size.width - width]
    tops = [*range(0, size.height - height, tile.height - overlap), size.height - height]
    return [Rect(left, top, width, height) for top in tops for left in lefts]


def _centred(length: float, room: int, step: int) -> tuple[int, int]:
    aligned = min(max(round(length / step), 1) * step, room)
    return (room - aligned) // 2 // step * step, aligned
