"""YOLOv5 with a squeeze-and-excitation block at the end of its backbone."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from mindspore import Tensor, nn, ops

from train.networks.blocks import CSP, SPP, ConvUnit, Focus, SqueezeExcite, to_unit_planes

STRIDES = (8, 16, 32)
ANCHORS_PER_CELL = 3


class YoloV5(nn.Cell):
    """Gives one raw map for each stride: [N, anchors x (box 4, objectness, classes), H, W].

    `channels` are the widths at strides 2 to 32, `neck_channels` those at strides 8 to 32, and
    `depth` multiplies the number of bottlenecks.
    """

    def __init__(
        self,
        classes: int,
        *,
        channels: Sequence[int],
        neck_channels: Sequence[int],
        depth: int,
        activation: str,
    ) -> None:
        super().__init__()
        c1, c2, c3, c4, c5 = channels
        n3, n4, n5 = neck_channels

        def down(inputs: int, outputs: int) -> ConvUnit:
            return ConvUnit(inputs, outputs, activation, kernel=3, stride=2)

        def stage(inputs: int, outputs: int, blocks: int) -> nn.Cell:
            csp = CSP(outputs, outputs, activation, blocks * depth, shortcut=True)
            return nn.SequentialCell([down(inputs, outputs), csp])

        def fuse(inputs: int, outputs: int) -> CSP:
            return CSP(inputs, outputs, activation, depth, shortcut=False)

        self.focus = Focus(c1, activation)
        self.stage2 = stage(c1, c2, 1)
        self.stage3 = stage(c2, c3, 2)
        self.stage4 = stage(c3, c4, 3)
        self.stage5 = stage(c4, c5, 1)
        self.spp = SPP(c5, activation)
        self.se = SqueezeExcite(c5)

        self.lateral5 = ConvUnit(c5, n4, activation)
        self.top_down4 = fuse(n4 + c4, n4)
        self.lateral4 = ConvUnit(n4, n3, activation)
        self.top_down3 = fuse(n3 + c3, n3)
        self.down3 = down(n3, n3)
        self.bottom_up4 = fuse(2 * n3, n4)
        self.down4 = down(n4, n4)
        self.bottom_up5 = fuse(2 * n4, n5)

        self.head3 = _head(n3, classes, STRIDES[0])
        self.head4 = _head(n4, classes, STRIDES[1])
        self.head5 = _head(n5, classes, STRIDES[2])

    def construct(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        c3 = self.stage3(self.stage2(self.focus(to_unit_planes(pixels))))
        c4 = self.stage4(c3)
        top5 = self.lateral5(self.se(self.spp(self.stage5(c4))))
        top4 = self.lateral4(self.top_down4(ops.concat((_double(top5), c4), 1)))
        p3 = self.top_down3(ops.concat((_double(top4), c3), 1))
        p4 = self.bottom_up4(ops.concat((self.down3(p3), top4), 1))
        p5 = self.bottom_up5(ops.concat((self.down4(p4), top5), 1))
        return self.head3(p3), self.head4(p4), self.head5(p5)


def _double(x: Tensor) -> Tensor:
    return ops.ResizeNearestNeighbor((x.shape[2] * 2, x.shape[3] * 2))(x)


def _head(inputs: int, classes: int, stride: int) -> nn.Conv2d:
    # Objectness starts at the odds of a few objects a picture, or the background's loss swamps
    # the first steps.
    bias = np.zeros((ANCHORS_PER_CELL, 5 + classes), np.float32)
    bias[:, 4] = math.log(8 / (640 / stride) ** 2)
    return nn.Conv2d(inputs, bias.size, 1, has_bias=True, bias_init=Tensor(bias.ravel()))
