"""YOLOv7, with the three changes of FSE-YOLOv7 as switches.

The convolutions before the heads are plain ones: what YOLOv7's RepConv becomes once it is trained.
"""

from __future__ import annotations

from mindspore import Tensor, nn, ops

from train.networks.blocks import (
    ConvUnit,
    PoolPyramid,
    SqueezeExcite,
    doubled,
    to_unit_planes,
    yolo_head,
)

MIN_NECK_CHANNELS = 16
"""A narrow network's finest level would otherwise be too thin to tell its classes apart."""


class Elan(nn.Cell):
    """A chain of four 3x3 convolutions, joined with its input and a path that goes round it.

    The backbone's form taps every second convolution. The neck's is half as wide and taps all.
    """

    def __init__(
        self, inputs: int, hidden: int, outputs: int, activation: str, *, in_neck: bool
    ) -> None:
        super().__init__()
        chain = hidden // 2 if in_neck else hidden
        self.tap_every = 1 if in_neck else 2
        self.around = ConvUnit(inputs, hidden, activation)
        self.through = ConvUnit(inputs, hidden, activation)
        self.chain = nn.CellList(
            [ConvUnit(width, chain, activation, kernel=3) for width in (hidden, *[chain] * 3)]
        )
        self.join = ConvUnit(2 * hidden + 4 // self.tap_every * chain, outputs, activation)

    def construct(self, x: Tensor) -> Tensor:
        y = self.through(x)
        taps = [self.around(x), y]
        for number, unit in enumerate(self.chain):
            y = unit(y)
            if (number + 1) % self.tap_every == 0:
                taps.append(y)
        return self.join(ops.concat(taps, 1))


class PoolAndStride(nn.Cell):
    """Halves the map: half of the channels by pooling, half by a strided convolution."""

    def __init__(self, inputs: int, outputs: int, activation: str) -> None:
        super().__init__()
        half = outputs // 2
        self.pooled = nn.SequentialCell([nn.MaxPool2d(2, 2), ConvUnit(inputs, half, activation)])
        self.strided = nn.SequentialCell(
            [ConvUnit(inputs, half, activation), ConvUnit(half, half, activation, 3, stride=2)]
        )

    def construct(self, x: Tensor) -> Tensor:
        return ops.concat((self.pooled(x), self.strided(x)), 1)


class SPPCSPC(nn.Cell):
    """Max pools of 5, 9 and 13 inside a cross-stage partial block."""

    def __init__(self, inputs: int, outputs: int, activation: str) -> None:
        super().__init__()

        def units(first_inputs: int, *kernels: int) -> nn.Cell:
            widths = (first_inputs, *[outputs] * len(kernels))
            return nn.SequentialCell(
                [ConvUnit(width, outputs, activation, k) for width, k in zip(widths, kernels)]
            )

        self.before = units(inputs, 1, 3, 1)
        self.pools = PoolPyramid()
        self.after = units(4 * outputs, 1, 3)
        self.around = units(inputs, 1)
        self.join = units(2 * outputs, 1)

    def construct(self, x: Tensor) -> Tensor:
        return self.join(ops.concat((self.after(self.pools(self.before(x))), self.around(x)), 1))


class YoloV7(nn.Cell):
    """Gives one raw map for each stride, finest first, laid out as YOLOv5's are.

    With `p2` there are four levels, not three, and each stage's output also skips the neck to join
    its level just before the head.
    """

    def __init__(
        self,
        classes: int,
        *,
        width: int,
        activation: str,
        tiny_stem: bool,
        frelu: bool,
        se: bool,
        p2: bool,
    ) -> None:
        super().__init__()
        inner = "frelu" if frelu else activation
        w = width
        layers = [(3, 2 * w, 2)] if tiny_stem else [(3, w, 1), (w, 2 * w, 2), (2 * w, 2 * w, 1)]
        self.stem = nn.SequentialCell([ConvUnit(a, b, inner, 3, stride) for a, b, stride in layers])

        def stage(down: nn.Cell, inputs: int, hidden: int, outputs: int) -> nn.Cell:
            return nn.SequentialCell([down, Elan(inputs, hidden, outputs, inner, in_neck=False)])

        self.stages = nn.CellList(
            [
                stage(ConvUnit(2 * w, 4 * w, inner, 3, stride=2), 4 * w, 2 * w, 8 * w),
                stage(PoolAndStride(8 * w, 8 * w, inner), 8 * w, 4 * w, 16 * w),
                stage(PoolAndStride(16 * w, 16 * w, inner), 16 * w, 8 * w, 32 * w),
                stage(PoolAndStride(32 * w, 32 * w, inner), 32 * w, 8 * w, 32 * w),
            ]
        )
        self.first_level = 0 if p2 else 1
        strides = (4, 8, 16, 32)[self.first_level :]
        taps = (8 * w, 16 * w, 32 * w, 32 * w)[self.first_level :]
        neck = [max(stride * w // 2, MIN_NECK_CHANNELS) for stride in strides]
        steps = list(zip(neck, neck[1:]))

        def fuse(inputs: int, outputs: int) -> Elan:
            return Elan(inputs, outputs, outputs, activation, in_neck=True)

        self.gates = nn.CellList([SqueezeExcite(c) if se else nn.SequentialCell() for c in taps])
        self.laterals = nn.CellList(
            [ConvUnit(c, n, activation) for c, n in zip(taps[:-1], neck)]
            + [SPPCSPC(taps[-1], neck[-1], activation)]
        )
        self.ups = nn.CellList([ConvUnit(coarse, fine, activation) for fine, coarse in steps])
        self.top_down = nn.CellList([fuse(2 * fine, fine) for fine, _ in steps])
        self.downs = nn.CellList([PoolAndStride(n, 2 * n, activation) for n, _ in steps])
        self.bottom_up = nn.CellList([fuse(2 * fine + coarse, coarse) for fine, coarse in steps])
        self.has_skips = p2
        self.skips = nn.CellList([ConvUnit(c, n, activation) for c, n in zip(taps, neck) if p2])
        self.finishes = nn.CellList([ConvUnit(n, 2 * n, activation, 3) for n in neck])
        self.heads = nn.CellList([yolo_head(2 * n, classes, s) for n, s in zip(neck, strides)])

    def construct(self, pixels: Tensor) -> tuple[Tensor, ...]:
        x = self.stem(to_unit_planes(pixels))
        taps = []
        for stage in self.stages:
            x = stage(x)
            taps.append(x)
        taps = [gate(taps[self.first_level + n]) for n, gate in enumerate(self.gates)]
        levels = [lateral(taps[n]) for n, lateral in enumerate(self.laterals)]
        for n in range(len(levels) - 2, -1, -1):
            from_above = doubled(self.ups[n](levels[n + 1]))
            levels[n] = self.top_down[n](ops.concat((levels[n], from_above), 1))
        for n in range(len(levels) - 1):
            from_below = self.downs[n](levels[n])
            levels[n + 1] = self.bottom_up[n](ops.concat((from_below, levels[n + 1]), 1))
        maps: tuple[Tensor, ...] = ()
        for n, head in enumerate(self.heads):
            level = levels[n] + self.skips[n](taps[n]) if self.has_skips else levels[n]
            maps += (head(self.finishes[n](level)),)
        return maps
