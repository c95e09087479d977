"""A transformer's MLP, with RingMoE's groups of routed experts beside it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from mindspore import Parameter, Tensor, float32, int32, nn, ops
from numpy.typing import NDArray

from train.networks.adapters import dense, gelu

MLP_RATIO = 4
CAPACITY_FACTOR = 1.2


class ExpertGroup(nn.Cell):
    """Sends each token to one expert. The experts' weights are stacked, as [expert, in, out].

    In training each expert takes CAPACITY_FACTOR times its share of the tokens, so the group costs
    about as much as one MLP. In evaluation there is room for all, so that a picture's class does
    not depend on how its tokens happen to crowd.
    """

    def __init__(self, channels: int, experts: int) -> None:
        super().__init__()
        hidden = MLP_RATIO * channels
        self.router = dense(channels, experts, bias=False)
        self.widen_weight = Parameter(np.zeros((experts, channels, hidden), np.float32))
        self.widen_bias = Parameter(np.zeros(experts * hidden, np.float32))
        self.narrow_weight = Parameter(np.zeros((experts, hidden, channels), np.float32))
        self.narrow_bias = Parameter(np.zeros(experts * channels, np.float32))
        self.experts = experts
        self.numbers = Tensor(np.arange(experts), int32)

    def construct(self, x: Tensor, shared: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Give the output, and the balance loss followed by each expert's share of the tokens.

        A token that finds its expert full gets `shared`. `noise` is added to the router's logits.
        """
        tokens, channels = x.shape
        capacity = math.ceil(tokens * CAPACITY_FACTOR / self.experts) if self.training else tokens
        probabilities = ops.softmax(self.router(x) + noise)
        choice = ops.Argmax(1, int32)(probabilities)
        chosen = (choice.reshape(-1, 1) == self.numbers).astype(float32)
        place = ((ops.cumsum(chosen, 0) - 1) * chosen).sum(1).astype(int32)
        fits = (place < capacity).astype(int32)
        slot = ops.stop_gradient((choice * capacity + place) * fits)
        served = ops.stop_gradient(fits.astype(float32).reshape(-1, 1))

        queues = ops.scatter_nd(
            slot.reshape(-1, 1), x * served, (self.experts * capacity, channels)
        )
        y = ops.BatchMatMul()(queues.reshape(self.experts, capacity, channels), self.widen_weight)
        y = gelu(y + self.widen_bias.reshape(self.experts, 1, -1))
        y = ops.BatchMatMul()(y, self.narrow_weight) + self.narrow_bias.reshape(self.experts, 1, -1)
        y = ops.gather(y.reshape(-1, channels), slot, 0)

        # The gate is worth exactly 1, yet carries the gradient that teaches the router.
        gate = (probabilities * chosen).sum(1, keepdims=True)
        y = shared + (y - shared) * (served * gate / ops.stop_gradient(gate))
        load = chosen.mean(0)
        balance = (load * probabilities.mean(0)).sum() * self.experts
        return y, ops.concat((balance.reshape(1), load))


class Mlp(nn.Cell):
    """The shared expert, and `groups` groups of routed ones.

    The shared expert gives half of the output and the groups share the other half. A group that
    starts as a copy of what is already there therefore changes nothing.
    """

    def __init__(self, channels: int, groups: int, experts: int) -> None:
        super().__init__()
        self.widen = dense(channels, MLP_RATIO * channels)
        self.narrow = dense(MLP_RATIO * channels, channels)
        self.groups = nn.CellList([ExpertGroup(channels, experts) for _ in range(groups)])
        self.group_count = groups

    def construct(self, x: Tensor, noise: Tensor | None) -> tuple[Tensor, tuple[Tensor, ...]]:
        shared = self.narrow(gelu(self.widen(x)))
        if not self.group_count:
            return shared, ()
        y = shared * 0.5
        routing: tuple[Tensor, ...] = ()
        for number, group in enumerate(self.groups):
            routed, metrics = group(x, shared, 0.0 if noise is None else noise[number])
            y = y + routed * (0.5 / self.group_count)
            routing += (metrics,)
        return y, routing


def grow_experts(
    weights: dict[str, NDArray[Any]], fresh: dict[str, NDArray[Any]]
) -> dict[str, NDArray[Any]]:
    """Add the expert groups that `fresh` has and `weights` lacks.

    The first group copies the shared expert; the second copies the first, router and all.
    """
    grown = dict(weights)
    for name in sorted(name for name in fresh if ".groups." in name and name not in weights):
        mlp, rest = name.split(".groups.")
        number, part = rest.split(".", 1)
        if number != "0":
            grown[name] = grown[f"{mlp}.groups.0.{part}"]
        elif part == "router.weight":
            grown[name] = fresh[name]
        else:
            shared = weights[f"{mlp}.{part.replace('_', '.')}"].T
            grown[name] = np.resize(shared, fresh[name].shape)
    return grown
