"""Complete IoU (Zheng et al., 2020)."""

from __future__ import annotations

import math

from mindspore import Tensor, ops

_EPSILON = 1e-7
_ASPECT_SCALE = 4 / math.pi**2


def ciou(
    centre: Tensor, sides: Tensor, true_centre: Tensor, true_sides: Tensor
) -> tuple[Tensor, Tensor]:
    """CIoU and plain IoU of N pairs of boxes, each given as [N, 2] centres and [N, 2] sides.

    Values and gradients stay finite for identical boxes and for boxes with no area.
    """
    low, high = centre - sides * 0.5, centre + sides * 0.5
    true_low, true_high = true_centre - true_sides * 0.5, true_centre + true_sides * 0.5
    shared = _area(ops.relu(ops.minimum(high, true_high) - ops.maximum(low, true_low)))
    iou = shared / (_area(sides) + _area(true_sides) - shared + _EPSILON)
    enclosing = ops.maximum(high, true_high) - ops.minimum(low, true_low)
    distance = ops.square(centre - true_centre).sum(1) / (ops.square(enclosing).sum(1) + _EPSILON)
    aspect = ops.square(_slope(sides) - _slope(true_sides)) * _ASPECT_SCALE
    alpha = ops.stop_gradient(aspect / (1 - iou + aspect + _EPSILON))
    return iou - distance - alpha * aspect, iou


def _area(sides: Tensor) -> Tensor:
    return sides[:, 0] * sides[:, 1]


def _slope(sides: Tensor) -> Tensor:
    return ops.atan(sides[:, 0] / (sides[:, 1] + _EPSILON))
