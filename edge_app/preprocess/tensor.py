"""From a placed picture to a model's input. Our own bundles take the picture as it is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.bundles.spec import InputSpec
from edge_app.core.geometry import (
    Placement,
    Rect,
    Size,
    cover_with_tiles,
    nearest_shape,
    size_of,
)
from edge_app.core.images import Content, Picture, pixels_of
from edge_app.preprocess import cpu


def prepare(
    content: Content, spec: InputSpec, resize: cpu.Resizer
) -> tuple[NDArray[Any], Placement]:
    """The input batch for one picture, and where the picture lies in it."""
    placement = spec.placement(size_of(content))
    return as_tensor(resize(content, placement, smooth=spec.fit == "crop"), spec), placement


def prepare_tiles(content: Content, spec: InputSpec) -> Iterator[tuple[NDArray[Any], Placement]]:
    """The same for each of the overlapping tiles that cover a picture at its own scale."""
    picture = pixels_of(content)
    source = size_of(picture)
    target = nearest_shape(source, spec.shapes)
    for tile in cover_with_tiles(source, target, spec.overlap_pixels):
        placement = Placement(source, target, tile, Rect(0, 0, tile.width, tile.height))
        yield as_tensor(cpu.resize_and_pad(picture, placement), spec), placement


def as_batch(picture: Picture, size: Size, spec: InputSpec) -> NDArray[Any]:
    """Stretched to `size`, for checks that compare outputs and map no boxes back."""
    return as_tensor(np.asarray(cv2.resize(picture, size), np.uint8), spec)


def as_tensor(canvas: Picture, spec: InputSpec) -> NDArray[Any]:
    """A model with a fixed batch gets the same picture in every row."""
    array: NDArray[Any] = (
        cv2.cvtColor(canvas, cv2.COLOR_BGR2RGB) if spec.colour == "rgb" else canvas
    )
    if spec.mean or spec.std:
        array = (array - np.array(spec.mean or 0, np.float32)) / np.array(spec.std or 1, np.float32)
    if spec.layout == "focus":
        array = np.concatenate(
            [array[row::2, column::2] for column in (0, 1) for row in (0, 1)], axis=2
        )
    if spec.layout != "nhwc":
        array = array.transpose(2, 0, 1)
    batch = array[None].repeat(spec.batch, axis=0) if spec.batch > 1 else array[None]
    return np.ascontiguousarray(batch, spec.dtype)
