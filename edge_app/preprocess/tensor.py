"""From a placed picture to a model's input. Our own bundles take the picture as it is."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.images import Content, Picture
from edge_app.preprocess.cpu import Place
from edge_app.preprocess.geometry import (
    Placement,
    centre_crop,
    letterbox,
    nearest_shape,
    size_of,
    stretch,
)
from edge_app.spec import InputSpec


def prepare(content: Content, spec: InputSpec, place: Place) -> tuple[NDArray[Any], Placement]:
    """The input batch for one picture, and where the picture lies in it."""
    source = size_of(content)
    target = nearest_shape(source, spec.shapes)
    if spec.fit == "crop":
        placement = centre_crop(source, target, spec.crop_share)
    else:
        placement = (letterbox if spec.fit == "letterbox" else stretch)(source, target)
    return as_tensor(place(content, placement, smooth=spec.fit == "crop"), spec), placement


def as_tensor(canvas: Picture, spec: InputSpec) -> NDArray[Any]:
    """A model with a fixed batch gets the same picture in every row."""
    array: NDArray[Any] = canvas[..., ::-1] if spec.colour == "rgb" else canvas
    if spec.mean or spec.std:
        array = (array - np.array(spec.mean or 0, np.float32)) / np.array(spec.std or 1, np.float32)
    if spec.layout == "focus":
        array = np.concatenate(
            [array[row::2, column::2] for column in (0, 1) for row in (0, 1)], axis=2
        )
    if spec.layout != "nhwc":
        array = array.transpose(2, 0, 1)
    return np.ascontiguousarray(np.broadcast_to(array, (spec.batch, *array.shape)), spec.dtype)
