"""Convolutional building blocks."""

from __future__ import annotations

import math
import re

import numpy as np
from mindspore import Tensor, float32, nn, ops

ACTIVATIONS = {"silu": nn.SiLU, "relu": nn.ReLU}
ANCHORS_PER_CELL = 3


def is_head(weight_name: str) -> bool:
    """Whether a weight is of a last layer, which has rows for each class."""
    return bool(re.match(r"head[s\d]?\.", weight_name))


def to_unit_planes(pixels: Tensor) -> Tensor:
    """Turn uint8 [N, H, W, 3] into float [N, 3, H, W] in 0..1, inside the graph."""
    return ops.transpose(ops.cast(pixels, float32) * (1 / 255), (0, 3, 1, 2))


def doubled(x: Tensor) -> Tensor:
    return ops.ResizeNearestNeighbor((x.shape[2] * 2, x.shape[3] * 2))(x)


def as_rows(maps: tuple[Tensor, ...], depth: int) -> Tensor:
    """A detector's raw maps as [N, predictions, depth], by map, anchor, row and column."""
    count = maps[0].shape[0]
    levels = [
        raw.reshape(count, raw.shape[1] // depth, depth, -1)
        .transpose(0, 1, 3, 2)
        .reshape(count, -1, depth)
        for raw in maps
    ]
    return ops.concat(levels, 1)


def yolo_head(inputs: int, classes: int, stride: int) -> nn.Conv2d:
    # Objectness starts at the odds of a few objects a picture, or the background's loss swamps
    # the first steps.
    bias = np.zeros((ANCHORS_PER_CELL, 5 + classes), np.float32)
    bias[:, 4] = math.log(8 / (640 / stride) ** 2)
    return nn.Conv2d(inputs, bias.size, 1, has_bias=True, bias_init=Tensor(bias.ravel()))


def _batch_norm(channels: int) -> nn.Cell:
    return nn.BatchNorm2d(channels, eps=1e-3, momentum=0.95)


class FReLU(nn.Cell):
    """The funnel activation: the larger of a value and a learnt view of its 3x3 neighbourhood."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, pad_mode="pad", padding=1, group=channels)
        self.bn = _batch_norm(channels)

    def construct(self, x: Tensor) -> Tensor:
        return ops.maximum(x, self.bn(self.conv(x)))


class ConvUnit(nn.Cell):
    """Convolution, batch normalisation and activation."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        activation: str,
        kernel: int = 1,
        stride: int = 1,
        padding: int | None = None,
    ) -> None:
        super().__init__()
        padding = (kernel - 1) // 2 if padding is None else padding
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, pad_mode="pad", padding=padding)
        self.bn = _batch_norm(outputs)
        self.act = FReLU(outputs) if activation == "frelu" else ACTIVATIONS[activation]()

    def construct(self, x: Tensor) -> Tensor:
        return self.act(self.bn(self.conv(x)))


class Focus(ConvUnit):
    """Stacks each 2x2 patch into channels and applies a 3x3 convolution.

    That is the same function as one 6x6 convolution of stride 2, which is how it is computed:
    exported slices keep the size they were traced at, and would crop any larger input.
    """

    def __init__(self, outputs: int, activation: str) -> None:
        super().__init__(3, outputs, activation, kernel=6, stride=2)


class Bottleneck(nn.Cell):
    """A 1x1 and a 3x3 convolution, with or without a shortcut."""

    def __init__(self, channels: int, activation: str, shortcut: bool) -> None:
        super().__init__()
        self.mix = ConvUnit(channels, channels, activation)
        self.spread = ConvUnit(channels, channels, activation, kernel=3)
        self.shortcut = shortcut

    def construct(self, x: Tensor) -> Tensor:
        y = self.spread(self.mix(x))
        return x + y if self.shortcut else y


class CSP(nn.Cell):
    """Cross-stage partial block: half of the channels go through the bottlenecks, half go round."""

    def __init__(
        self, inputs: int, outputs: int, activation: str, depth: int, *, shortcut: bool
    ) -> None:
        super().__init__()
        half = outputs // 2
        self.through = ConvUnit(inputs, half, activation)
        self.around = ConvUnit(inputs, half, activation)
        self.blocks = nn.SequentialCell(
            [Bottleneck(half, activation, shortcut) for _ in range(depth)]
        )
        self.join = ConvUnit(2 * half, outputs, activation)

    def construct(self, x: Tensor) -> Tensor:
        return self.join(ops.concat((self.blocks(self.through(x)), self.around(x)), 1))


class PoolPyramid(nn.Cell):
    """A map beside its max pools of 5, 9 and 13, computed as a chain of three pools of 5."""

    def __init__(self) -> None:
        super().__init__()
        self.pool = nn.MaxPool2d(5, 1, pad_mode="same")

    def construct(self, x: Tensor) -> Tensor:
        pool5 = self.pool(x)
        pool9 = self.pool(pool5)
        return ops.concat((x, pool5, pool9, self.pool(pool9)), 1)


class SPP(nn.Cell):
    """Spatial pyramid pooling."""

    def __init__(self, channels: int, activation: str) -> None:
        super().__init__()
        self.narrow = ConvUnit(channels, channels // 2, activation)
        self.pools = PoolPyramid()
        self.join = ConvUnit(channels // 2 * 4, channels, activation)

    def construct(self, x: Tensor) -> Tensor:
        return self.join(self.pools(self.narrow(x)))


class SqueezeExcite(nn.Cell):
    """Weights each channel by a gate computed from the means of all channels.

    The two dense layers are 1x1 convolutions, since the 310B has no float32 MatMul.
    """

    def __init__(self, channels: int, ratio: int = 16) -> None:
        super().__init__()
        hidden = max(channels // ratio, 1)
        self.squeeze = nn.Conv2d(channels, hidden, 1)
        self.excite = nn.Conv2d(hidden, channels, 1)

    def construct(self, x: Tensor) -> Tensor:
        means = ops.mean(x, (2, 3), keep_dims=True)
        return x * ops.sigmoid(self.excite(ops.relu(self.squeeze(means))))
