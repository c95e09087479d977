"""MobileNetV3-Small (Howard et al., 2019): a cascade's second stage.

Its parts have timm's names, so that published weights load by name.
"""

from __future__ import annotations

import numpy as np
from mindspore import Tensor, nn, ops

from edge_app.core.errors import WatchError
from edge_app.tasks.cascade import CROP_DEVIATION, CROP_MEAN
from train.checkpoint import Weights
from train.networks.blocks import is_head, to_unit_planes
from train.networks.hub import read_published

STEM_CHANNELS, LAST_CHANNELS = 16, 576
STAGES = (
    # A block's kernel, expanded channels, SE's channels, outputs and stride.
    [(3, 72, 0, 24, 2), (3, 88, 0, 24, 1)],
    [(5, 96, 24, 40, 2), (5, 240, 64, 40, 1), (5, 240, 64, 40, 1)],
    [(5, 120, 32, 48, 1), (5, 144, 40, 48, 1)],
    [(5, 288, 72, 96, 2), (5, 576, 144, 96, 1), (5, 576, 144, 96, 1)],
)
_PUBLISHED_NAMES = {
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def hard_sigmoid(x: Tensor) -> Tensor:
    return ops.relu6(x + 3) * (1 / 6)


class HardSwish(nn.Cell):
    def construct(self, x: Tensor) -> Tensor:
        return x * hard_sigmoid(x)


def _conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, group: int = 1) -> nn.Cell:
    return nn.Conv2d(inputs, outputs, kernel, stride, "pad", kernel // 2, group=group)


class HardSqueezeExcite(nn.Cell):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.conv_reduce = nn.Conv2d(channels, hidden, 1, has_bias=True)
        self.conv_expand = nn.Conv2d(hidden, channels, 1, has_bias=True)

    def construct(self, x: Tensor) -> Tensor:
        means = ops.mean(x, (2, 3), keep_dims=True)
        return x * hard_sigmoid(self.conv_expand(ops.relu(self.conv_reduce(means))))


class FirstBlock(nn.Cell):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv_dw, self.bn1 = _conv(channels, channels, 3, 2, channels), nn.BatchNorm2d(channels)
        self.se = HardSqueezeExcite(channels, channels // 2)
        self.conv_pw, self.bn2 = _conv(channels, channels), nn.BatchNorm2d(channels)

    def construct(self, x: Tensor) -> Tensor:
        return self.bn2(self.conv_pw(self.se(ops.relu(self.bn1(self.conv_dw(x))))))


class InvertedResidual(nn.Cell):
    """The blocks with SE use hard swish, and the others ReLU."""

    def __init__(
        self, inputs: int, kernel: int, wide: int, squeezed: int, outputs: int, stride: int
    ) -> None:
        super().__init__()
        self.conv_pw, self.bn1 = _conv(inputs, wide), nn.BatchNorm2d(wide)
        self.conv_dw, self.bn2 = _conv(wide, wide, kernel, stride, wide), nn.BatchNorm2d(wide)
        self.conv_pwl, self.bn3 = _conv(wide, outputs), nn.BatchNorm2d(outputs)
        self.act = HardSwish() if squeezed else nn.ReLU()
        self.se = HardSqueezeExcite(wide, squeezed) if squeezed else None
        self.has_shortcut = stride == 1 and inputs == outputs

    def construct(self, x: Tensor) -> Tensor:
        y = self.act(self.bn2(self.conv_dw(self.act(self.bn1(self.conv_pw(x))))))
        y = self.bn3(self.conv_pwl(y if self.se is None else self.se(y)))
        return x + y if self.has_shortcut else y


class LastBlock(nn.Cell):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.conv, self.bn1 = _conv(inputs, LAST_CHANNELS), nn.BatchNorm2d(LAST_CHANNELS)
        self.act = HardSwish()

    def construct(self, x: Tensor) -> Tensor:
        return self.act(self.bn1(self.conv(x)))


class MobileNet(nn.Cell):
    """From standardised uint8 crops [N, side, side, 3] to logits [N, classes]."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.conv_stem, self.bn1 = _conv(3, STEM_CHANNELS, 3, 2), nn.BatchNorm2d(STEM_CHANNELS)
        self.act = HardSwish()
        stages, channels = [[FirstBlock(STEM_CHANNELS)]], STEM_CHANNELS
        for rows in STAGES:
            stages.append([])
            for row in rows:
                stages[-1].append(InvertedResidual(channels, *row))
                *_, channels, _ = row
        stages.append([LastBlock(channels)])
        self.blocks = nn.SequentialCell([nn.SequentialCell(blocks) for blocks in stages])
        # A convolution, since the 310B has no float32 MatMul.
        self.head = nn.Conv2d(LAST_CHANNELS, classes, 1, has_bias=True)

    def construct(self, pixels: Tensor) -> Tensor:
        x = (to_unit_planes(pixels) - CROP_MEAN / 255) * (255 / CROP_DEVIATION)
        x = self.blocks(self.act(self.bn1(self.conv_stem(x))))
        return self.head(ops.mean(x, (2, 3), keep_dims=True)).reshape(pixels.shape[0], -1)


def load_published(source: str, fresh: Weights) -> Weights:
    """`fresh`, with all but its head taken from timm's `mobilenetv3_small_100`."""
    published, weights = read_published(source), dict(fresh)
    for name, wanted in fresh.items():
        if not is_head(name):
            part, _, kind = name.rpartition(".")
            array = published.get(f"{part}.{_PUBLISHED_NAMES.get(kind, kind)}")
            if array is None or array.shape != wanted.shape:
                raise WatchError(f"{source} is no MobileNetV3-Small: nothing in it fits '{name}'.")
            is_rgb = part == "conv_stem"
            weights[name] = np.ascontiguousarray(array[:, ::-1] if is_rgb else array, np.float32)
    return weights
