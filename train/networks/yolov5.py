"""YOLOv5 with a squeeze-and-excitation block at the end of its backbone."""

from __future__ import annotations

from collections.abc import Sequence

from mindspore import Tensor, nn, ops

from train.networks.blocks import (
    CSP,
    SPP,
    ConvUnit,
    Focus,
    SqueezeExcite,
    doubled,
    to_unit_planes,
    yolo_head,
)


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

        self.head3 = yolo_head(n3, classes, 8)
        self.head4 = yolo_head(n4, classes, 16)
        self.head5 = yolo_head(n5, classes, 32)

    def construct(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        c3 = self.stage3(self.stage2(self.focus(to_unit_planes(pixels))))
        c4 = self.stage4(c3)
        top5 = self.lateral5(self.se(self.spp(self.stage5(c4))))
        top4 = self.lateral4(self.top_down4(ops.concat((doubled(top5), c4), 1)))
        p3 = self.top_down3(ops.concat((doubled(top4), c3), 1))
        p4 = self.bottom_up4(ops.concat((self.down3(p3), top4), 1))
        p5 = self.bottom_up5(ops.concat((self.down4(p4), top5), 1))
        return self.head3(p3), self.head4(p4), self.head5(p5)
