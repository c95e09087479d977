"""Two ways to fine-tune few weights: LoRA and Convpass. Each starts as no change at all."""

from __future__ import annotations

from typing import Any

from mindspore import Parameter, Tensor, nn, ops
from mindspore.common.initializer import TruncatedNormal, initializer
from numpy.typing import NDArray


def dense(inputs: int, outputs: int, *, bias: bool = True) -> nn.Dense:
    return nn.Dense(inputs, outputs, TruncatedNormal(0.02), "zeros", has_bias=bias)


def gelu(x: Tensor) -> Tensor:
    """The tanh form, through a sigmoid: MindSpore's own takes a third of a step on a CPU."""
    return x * ops.sigmoid(x * (x * x * 0.07135481627 + 1.5957691216))


def is_adapter(weight_name: str) -> bool:
    return ".lora_" in weight_name or ".convpass_" in weight_name


class LoraDense(nn.Dense):
    """A square dense layer whose weight is corrected by a product of two thin matrices."""

    def __init__(self, channels: int, rank: int) -> None:
        super().__init__(channels, channels, TruncatedNormal(0.02), "zeros")
        self.lora_down = Parameter(initializer(TruncatedNormal(channels**-0.5), (rank, channels)))
        self.lora_up = Parameter(initializer("zeros", (channels, rank)))

    def construct(self, x: Tensor) -> Tensor:
        return ops.dense(x, self.weight, self.bias) + ops.dense(
            ops.dense(x, self.lora_down), self.lora_up
        )


def merge_lora(weights: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The weights of a plain network that computes the same."""
    merged = {name: array for name, array in weights.items() if ".lora_" not in name}
    for layer in (name.removesuffix("lora_up") for name in weights if name.endswith(".lora_up")):
        merged[layer + "weight"] = (
            weights[layer + "weight"] + weights[layer + "lora_up"] @ weights[layer + "lora_down"]
        )
    return merged


class Convpass(nn.Cell):
    """A narrow convolutional path over the token grid, beside attention or the MLP."""

    def __init__(self, channels: int, grid: int, width: int) -> None:
        super().__init__()
        self.down = nn.Dense(channels, width)
        self.conv = nn.Conv2d(width, width, 3, pad_mode="pad", padding=1, has_bias=True)
        self.up = nn.Dense(width, channels, "zeros", "zeros")
        self.grid, self.width = grid, width

    def construct(self, x: Tensor) -> Tensor:
        planes = (
            gelu(self.down(x)).reshape(-1, self.grid, self.grid, self.width).transpose(0, 3, 1, 2)
        )
        return self.up(gelu(self.conv(planes)).transpose(0, 2, 3, 1).reshape(-1, self.width))
