"""SSD300 on a slim VGG."""

from __future__ import annotations

import numpy as np
from mindspore import Parameter, Tensor, nn, ops

from train.networks.blocks import ConvUnit, to_unit_planes

SIDE = 300
MAP_SIDES = (38, 19, 10, 5, 3, 1)
STRIDES = (8, 16, 32, 64, 100, 300)
ASPECT_RATIOS = ((2,), (2, 3), (2, 3), (2, 3), (2,), (2,))
BACKGROUND_LOGIT = 4.0
"""Where the background starts, so that its many priors do not swamp the first steps."""


def prior_shapes(sides: list[float]) -> list[list[tuple[float, float]]]:
    """Each map's widths and heights: two squares, and each aspect ratio both ways up.

    A map's squares are of its own side, and of the geometric mean of that and the next one.
    """
    shapes = []
    for side, next_side, ratios in zip(sides, sides[1:], ASPECT_RATIOS):
        stretches = [ratio**power for ratio in ratios for power in (0.5, -0.5)]
        pairs = [(side, side), ((side * next_side) ** 0.5,) * 2]
        pairs += [(side * stretch, side / stretch) for stretch in stretches]
        shapes.append([(round(width, 1), round(height, 1)) for width, height in pairs])
    return shapes


class L2Norm(nn.Cell):
    """Gives each position unit length, and then each channel a learnt scale that starts at 20."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scale = Parameter(np.full(channels, 20, np.float32))
        self.share = 1 / channels

    def construct(self, x: Tensor) -> Tensor:
        # MindSpore's own L2Normalize does not export. A mean, unlike a sum, stays within float16.
        length = ops.sqrt(ops.mean(x * x, 1, keep_dims=True) + 1e-4)
        return x / length * (self.scale * self.share**0.5).reshape(1, -1, 1, 1)


class Ssd(nn.Cell):
    """Gives six raw maps: [N, priors x (offsets 4, background, classes), H, W].

    Every convolution is batch-normalised, which lets it train from scratch in few steps.
    """

    def __init__(self, classes: int, *, width: int) -> None:
        super().__init__()
        widths = [width * factor for factor in (1, 2, 4, 8, 8)]
        top = widths[-1]

        def stage(inputs: int, outputs: int) -> list[nn.Cell]:
            return [ConvUnit(inputs, outputs, "relu", 3), ConvUnit(outputs, outputs, "relu", 3)]

        def pool() -> nn.Cell:
            return nn.MaxPool2d(2, 2, pad_mode="same")

        def extra(stride: int, padding: int) -> nn.Cell:
            narrow = ConvUnit(top, top // 2, "relu")
            return nn.SequentialCell([narrow, ConvUnit(top // 2, top, "relu", 3, stride, padding)])

        first = stage(3, width)
        for inputs, outputs in zip(widths, widths[1:4]):
            first += [pool(), *stage(inputs, outputs)]
        self.stages = nn.CellList(
            [
                nn.SequentialCell(first),
                nn.SequentialCell([pool(), *stage(top, top)]),
                *(extra(2, 1), extra(2, 1), extra(1, 0), extra(1, 0)),
            ]
        )
        self.l2_norm = L2Norm(top)
        self.heads = nn.CellList([_head(top, 2 + 2 * len(r), classes) for r in ASPECT_RATIOS])

    def construct(self, pixels: Tensor) -> tuple[Tensor, ...]:
        x = to_unit_planes(pixels)
        maps: tuple[Tensor, ...] = ()
        for number, stage in enumerate(self.stages):
            x = stage(x)
            maps += (self.heads[number](self.l2_norm(x) if number == 0 else x),)
        return maps


def _head(inputs: int, priors: int, classes: int) -> nn.Conv2d:
    bias = np.zeros((priors, 5 + classes), np.float32)
    bias[:, 4] = BACKGROUND_LOGIT
    return nn.Conv2d(
        *(inputs, bias.size, 3),
        pad_mode="pad",
        padding=1,
        has_bias=True,
        weight_init="normal",
        bias_init=Tensor(bias.ravel()),
    )
