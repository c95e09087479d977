"""One Swin transformer that can be V1, V2 or RingMoE's form.

| Form    | norm | attention |
|---------|------|-----------|
| V1      | pre  | dot       |
| V2      | post | cosine    |
| RingMoE | post | dot       |
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from mindspore import Tensor, float32, int32, nn, ops

from train.networks.adapters import Convpass, dense
from train.networks.attention import WindowAttention, window_order
from train.networks.experts import Mlp

PATCH = 4
_MEAN_BGR = np.array([0.406, 0.456, 0.485]) * 255
_DEVIATION_BGR = np.array([0.225, 0.224, 0.229]) * 255


class HalfSafeNorm(nn.LayerNorm):
    """LayerNorm of a scaled-down input. That is the same function, but its squares fit float16."""

    SCALE = 1 / 16

    def __init__(self, shape: tuple[int], epsilon: float) -> None:
        super().__init__(shape, epsilon=epsilon * self.SCALE**2)

    def construct(self, x: Tensor) -> Tensor:
        return super().construct(x * self.SCALE)


@dataclass(frozen=True)
class SwinShape:
    """The recipe's keys of the same names. A rank or width of 0 leaves that adapter out."""

    image_size: int
    embed_dim: int
    depths: Sequence[int]
    head_dim: int
    window: int
    norm: str
    attention: str
    norm_epsilon: float
    expert_groups: int = 0
    expert_num: int = 4
    expert_from_block: int = 0
    lora_rank: int = 0
    convpass_width: int = 0


class Block(nn.Cell):
    def __init__(
        self, shape: SwinShape, channels: int, grid: int, *, shifted: bool, groups: int
    ) -> None:
        super().__init__()
        self.attention = WindowAttention(
            *(channels, channels // shape.head_dim, grid, shape.window),
            shifted=shifted,
            cosine=shape.attention == "cosine",
            lora_rank=shape.lora_rank,
        )
        self.mlp = Mlp(channels, groups, shape.expert_num)
        self.attention_norm = HalfSafeNorm((channels,), epsilon=shape.norm_epsilon)
        self.mlp_norm = HalfSafeNorm((channels,), epsilon=shape.norm_epsilon)
        self.pre_norm = shape.norm == "pre"
        self.has_convpass = shape.convpass_width > 0
        if self.has_convpass:
            self.convpass_attention = Convpass(channels, grid, shape.convpass_width)
            self.convpass_mlp = Convpass(channels, grid, shape.convpass_width)

    def construct(self, x: Tensor, noise: Tensor | None) -> tuple[Tensor, tuple[Tensor, ...]]:
        seen = self.attention_norm(x) if self.pre_norm else x
        y = self.attention(seen)
        x = x + (y if self.pre_norm else self.attention_norm(y))
        if self.has_convpass:
            x = x + self.convpass_attention(seen)

        seen = self.mlp_norm(x) if self.pre_norm else x
        y, routing = self.mlp(seen, noise)
        x = x + (y if self.pre_norm else self.mlp_norm(y))
        if self.has_convpass:
            x = x + self.convpass_mlp(seen)
        return x, routing


class Merge(nn.Cell):
    """Joins each 2x2 of tokens into one with twice the channels."""

    def __init__(self, shape: SwinShape, channels: int, grid: int) -> None:
        super().__init__()
        self.pre_norm = shape.norm == "pre"
        self.norm = HalfSafeNorm(
            ((4 if self.pre_norm else 2) * channels,), epsilon=shape.norm_epsilon
        )
        self.reduce = dense(4 * channels, 2 * channels, bias=False)
        self.tokens = grid * grid
        # Down each column first, as the published weights expect.
        self.order = Tensor(window_order(grid, 2, 0)[:, [0, 2, 1, 3]].ravel(), int32)

    def construct(self, x: Tensor) -> Tensor:
        channels = x.shape[1]
        x = ops.gather(x.reshape(-1, self.tokens, channels), self.order, 1).reshape(
            -1, 4 * channels
        )
        return self.reduce(self.norm(x)) if self.pre_norm else self.norm(self.reduce(x))


class Swin(nn.Cell):
    """Gives logits as [N, classes]. Blocks are numbered through all of the stages."""

    def __init__(self, classes: int, shape: SwinShape) -> None:
        super().__init__()
        channels, grid = shape.embed_dim, shape.image_size // PATCH
        self.mean = Tensor(_MEAN_BGR, float32)
        self.inverse_deviation = Tensor(1 / _DEVIATION_BGR, float32)
        self.embed = dense(PATCH * PATCH * 3, channels)
        self.embed_norm = HalfSafeNorm((channels,), epsilon=shape.norm_epsilon)
        blocks: list[Block] = []
        merges: list[Merge] = []
        self.stage_starts = tuple(np.cumsum(shape.depths[:-1]).tolist())
        for stage, depth in enumerate(shape.depths):
            if stage:
                merges.append(Merge(shape, channels, grid))
                channels, grid = channels * 2, grid // 2
            for number in range(depth):
                groups = shape.expert_groups if len(blocks) >= shape.expert_from_block else 0
                blocks.append(Block(shape, channels, grid, shifted=number % 2 == 1, groups=groups))
        self.blocks = nn.CellList(blocks)
        self.merges = nn.CellList(merges)
        self.head_norm = HalfSafeNorm((channels,), epsilon=shape.norm_epsilon)
        self.head = dense(channels, classes)

    def construct(self, pixels: Tensor) -> Tensor:
        return self.with_routing(pixels, None)[0]

    def with_routing(
        self, pixels: Tensor, noise: Tensor | None
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """The logits, and the figures of every expert group. `noise` is [groups, experts]."""
        x = (ops.cast(pixels, float32) - self.mean) * self.inverse_deviation
        patches = x.reshape(-1, PATCH, x.shape[2] // PATCH, PATCH * 3).transpose(0, 2, 1, 3)
        x = self.embed_norm(self.embed(patches.reshape(-1, PATCH * PATCH * 3)))
        routing: tuple[Tensor, ...] = ()
        stage = 0
        for number, block in enumerate(self.blocks):
            if number in self.stage_starts:
                x = self.merges[stage](x)
                stage += 1
            x, metrics = block(x, noise)
            routing += metrics
        x = self.head_norm(x).reshape(pixels.shape[0], -1, x.shape[1])
        return self.head(ops.mean(x, 1)), routing
