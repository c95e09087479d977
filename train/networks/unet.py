"""U-Net with DropBlock, and spatial attention between its encoder and its decoder."""

from __future__ import annotations

from mindspore import Tensor, nn, ops

from train.networks.blocks import ConvUnit, doubled, to_unit_planes

POOLS = 4


class SpatialAttention(nn.Cell):
    """Weights each position by a gate computed from the mean and the maximum of its channels."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 7, pad_mode="pad", padding=3)

    def construct(self, x: Tensor) -> Tensor:
        summary = ops.concat((ops.mean(x, 1, keep_dims=True), ops.amax(x, 1, keepdims=True)), 1)
        return x * ops.sigmoid(self.conv(summary))


def block_shapes(width: int, rows: int, columns: int) -> list[tuple[int, int, int]]:
    """The channels, rows and columns that each block but the last gives, in the order they run."""
    levels = [*range(POOLS + 1), *range(POOLS - 1, 0, -1)]
    return [(width << level, rows >> level, columns >> level) for level in levels]


class UNet(nn.Cell):
    """Gives each class's logit for each pixel, as [N, classes, H, W].

    DropBlock's masks are inputs, one for each of `block_shapes`, so a resumed run repeats them.
    """

    def __init__(self, classes: int, *, width: int, attention: bool) -> None:
        super().__init__()
        widths = [width << level for level in range(POOLS + 1)]
        rising = list(zip(widths[::-1], widths[-2::-1]))
        self.encoder = nn.CellList([_block(a, b) for a, b in zip([3, *widths], widths)])
        self.pool = nn.MaxPool2d(2, 2)
        self.attention = SpatialAttention() if attention else nn.SequentialCell()
        self.ups = nn.CellList([ConvUnit(coarse, fine, "relu") for coarse, fine in rising])
        self.decoder = nn.CellList([_block(2 * fine, fine) for _, fine in rising])
        self.head = nn.Conv2d(width, classes, 1, has_bias=True, bias_init="zeros")

    def construct(self, pixels: Tensor) -> Tensor:
        return self.with_drops(pixels, ())

    def with_drops(self, pixels: Tensor, keep: tuple[Tensor, ...]) -> Tensor:
        x = to_unit_planes(pixels)
        skips = []
        for level, block in enumerate(self.encoder):
            x = block(self.pool(x) if level else x)
            if keep:
                x = x * keep[level]
            skips.append(x)
        x = self.attention(x)
        for step, block in enumerate(self.decoder):
            x = block(ops.concat((doubled(self.ups[step](x)), skips[POOLS - 1 - step]), 1))
            if POOLS + 1 + step < len(keep):
                x = x * keep[POOLS + 1 + step]
        return self.head(x)


def _block(inputs: int, outputs: int) -> nn.Cell:
    return nn.SequentialCell(
        [ConvUnit(inputs, outputs, "relu", 3), ConvUnit(outputs, outputs, "relu", 3)]
    )
