"""Swin's shifted-window attention, in its dot-product and cosine forms.

No tensor has more than four dimensions, which every Lite and Ascend operator accepts.
"""

from __future__ import annotations

import math

import numpy as np
from mindspore import Parameter, Tensor, float32, int32, nn, ops
from mindspore.common.initializer import TruncatedNormal
from numpy.typing import NDArray

from train.networks.adapters import LoraDense, dense

_MASKED = -100.0
_MAX_LOG_SCALE = math.log(100)


def window_order(grid: int, window: int, shift: int) -> NDArray[np.int32]:
    """Token numbers as [window, place in the window], after rolling the grid by `shift`."""
    numbers = np.roll(
        np.arange(grid * grid, dtype=np.int32).reshape(grid, grid), (-shift, -shift), (0, 1)
    )
    across = grid // window
    return (
        numbers.reshape(across, window, across, window).transpose(0, 2, 1, 3).reshape(across**2, -1)
    )


class TableBias(nn.Cell):
    """A learnt bias for each head and each offset between two tokens."""

    def __init__(self, window: int, heads: int) -> None:
        super().__init__()
        self.table = Parameter(np.zeros(((2 * window - 1) ** 2, heads), np.float32))

    def construct(self) -> Tensor:
        return self.table


class ContinuousBias(nn.Cell):
    """Swin V2's bias: a small network of the offset's logarithm, which suits any window."""

    def __init__(self, window: int, heads: int) -> None:
        super().__init__()
        steps = np.arange(1 - window, window) * 8 / max(window - 1, 1)
        steps = np.sign(steps) * np.log2(abs(steps) + 1) / 3
        self.offsets = Tensor(
            np.stack(np.meshgrid(steps, steps, indexing="ij"), -1).reshape(-1, 2), float32
        )
        self.widen = nn.Dense(2, 512)
        self.narrow = nn.Dense(512, heads, TruncatedNormal(0.02), has_bias=False)

    def construct(self) -> Tensor:
        return ops.sigmoid(self.narrow(ops.relu(self.widen(self.offsets)))) * 16


class WindowAttention(nn.Cell):
    """Takes and gives tokens as [batch x grid x grid, channels]."""

    def __init__(
        self,
        channels: int,
        heads: int,
        grid: int,
        window: int,
        *,
        shifted: bool,
        cosine: bool,
        lora_rank: int,
    ) -> None:
        super().__init__()
        window = min(window, grid)
        shift = window // 2 if shifted and grid > window else 0
        self.query, self.key, self.value, self.project = (
            LoraDense(channels, lora_rank) if lora_rank else dense(channels, channels)
            for _ in range(4)
        )
        self.bias = (ContinuousBias if cosine else TableBias)(window, heads)
        self.log_scale = Parameter(np.full(heads, math.log(10), np.float32)) if cosine else None
        self.cosine = cosine
        self.heads, self.tokens, self.area = heads, grid * grid, window * window
        self.scale = (channels // heads) ** -0.5

        order = window_order(grid, window, shift)
        self.order = Tensor(order.ravel(), int32)
        self.inverse = Tensor(np.argsort(order.ravel()), int32)
        row, column = np.divmod(np.arange(self.area), window)
        offset = (
            (row[:, None] - row + window - 1) * (2 * window - 1)
            + column[:, None]
            - column
            + window
            - 1
        )
        self.offset = Tensor(offset.ravel(), int32)
        # Tokens that the roll carried round the edge are not neighbours of those that they join.
        wrapped = (order // grid < shift) * 2 + (order % grid < shift)
        self.mask = Tensor(
            (wrapped[:, None, :, None] != wrapped[:, None, None, :]) * _MASKED, float32
        )

    def construct(self, x: Tensor) -> Tensor:
        x = self._reorder(x, self.order)
        query, key = self._split_heads(self.query(x)), self._split_heads(self.key(x))
        if self.cosine:
            scale = ops.exp(ops.minimum(self.log_scale, _MAX_LOG_SCALE)).reshape(1, -1, 1, 1)
            query, key = _unit(query) * scale, _unit(key)
        else:
            query = query * self.scale
        scores = ops.BatchMatMul()(query, key.transpose(0, 1, 3, 2))

        bias = ops.gather(self.bias(), self.offset, 0).transpose(1, 0)
        bias = bias.reshape(1, self.heads, self.area, self.area) + self.mask
        weights = ops.softmax(
            (scores.reshape(-1, bias.size) + bias.reshape(1, -1)).reshape(-1, self.area)
        )
        mixed = ops.BatchMatMul()(weights.reshape(scores.shape), self._split_heads(self.value(x)))
        return self._reorder(
            self.project(mixed.transpose(0, 2, 1, 3).reshape(x.shape)), self.inverse
        )

    def _reorder(self, x: Tensor, order: Tensor) -> Tensor:
        return ops.gather(x.reshape(-1, self.tokens, x.shape[1]), order, 1).reshape(x.shape)

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.reshape(-1, self.area, self.heads, x.shape[1] // self.heads).transpose(0, 2, 1, 3)


def _unit(x: Tensor) -> Tensor:
    return x / ops.sqrt(ops.ReduceSum(keep_dims=True)(x * x, 3) + 1e-12)
