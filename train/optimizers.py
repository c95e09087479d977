"""Update rules, one cell for each group of like weights, and the learning-rate schedule.

The rate and the step number are inputs, so the only state to save is in the cells' parameters.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from mindspore import Parameter, Tensor, float32, nn, ops

from train.networks.blocks import is_head
from train.recipe import Recipe

ADAM_BETA2 = 0.99
_times = ops.BatchMatMul()


def learning_rate(recipe: Recipe, epoch: float) -> float:
    """The rate at a fractional epoch."""
    warmup = min(recipe.warmup_epochs, recipe.max_epoch / 2)
    rise = min(epoch / warmup, 1) if warmup else 1
    if recipe.lr_scheduler == "exponential":
        return rise * recipe.lr * recipe.lr_gamma ** sum(epoch > at for at in recipe.lr_epochs)
    done = min(epoch / (recipe.T_max or recipe.max_epoch), 1)
    left = 1 - done if recipe.lr_scheduler == "linear" else (1 + math.cos(math.pi * done)) / 2
    return rise * (recipe.eta_min + (recipe.lr - recipe.eta_min) * left)


class Sgd(nn.Cell):
    """Gradient descent with Nesterov momentum, for `weights` laid end to end as one vector.

    It gives the direction to move in, before the learning rate.
    """

    def __init__(self, weights: Sequence[Parameter], recipe: Recipe) -> None:
        super().__init__(auto_prefix=False)
        self.velocity = _zeros_for(weights, "velocity")
        self.momentum = recipe.momentum
        self.decay = recipe.weight_decay if weights[0].ndim > 1 else 0.0

    def look_ahead(self, gradient: Tensor) -> Tensor:
        velocity = self.velocity * self.momentum + gradient
        ops.assign(self.velocity, velocity)
        return gradient + velocity * self.momentum

    def construct(self, gradient: Tensor, values: Tensor, step: Tensor) -> Tensor:
        return self.look_ahead(gradient + values * self.decay)


class AdamW(Sgd):
    """Adam with decoupled weight decay."""

    def __init__(self, weights: Sequence[Parameter], recipe: Recipe) -> None:
        super().__init__(weights, recipe)
        self.variance = _zeros_for(weights, "variance")

    def construct(self, gradient: Tensor, values: Tensor, step: Tensor) -> Tensor:
        velocity = self.velocity * self.momentum + gradient * (1 - self.momentum)
        variance = self.variance * ADAM_BETA2 + ops.square(gradient) * (1 - ADAM_BETA2)
        ops.assign(self.velocity, velocity)
        ops.assign(self.variance, variance)
        correction = ops.sqrt(1 - ADAM_BETA2**step) / (1 - self.momentum**step)
        return velocity * correction / (ops.sqrt(variance) + 1e-8) + values * self.decay


class Muon(Sgd):
    """Momentum whose singular values are all pushed towards 1 (Jordan et al., 2024).

    As matrices, the weights have the same shorter side, so their Gram matrices make one stack. A
    CPU's time goes on the number of operators, not on their size. Steps are scaled to AdamW's size,
    so the two share a learning rate.
    """

    def __init__(self, weights: Sequence[Parameter], recipe: Recipe) -> None:
        super().__init__(weights, recipe)
        shapes = [_as_matrix(weight) for weight in weights]
        self.stacks = tuple((len(list(run)), *shape) for shape, run in groupby(shapes))
        self.counts = tuple(stack[0] for stack in self.stacks)
        self.sizes = tuple(math.prod(stack) for stack in self.stacks)
        self.scales = Tensor(0.2 * np.sqrt(np.max(shapes, axis=1)).reshape(-1, 1, 1), float32)
        self.identity = Tensor(np.tile(np.eye(min(shapes[0])), (len(shapes), 1, 1)), float32)

    def polynomial(self, gram: Tensor) -> Tensor:
        return _times(gram, gram * 2.0315 - self.identity * 4.775) + self.identity * 3.4445

    def newton_schulz(self, gram: Tensor) -> Tensor:
        """What to multiply x by, from its Gram matrix, with the paper's coefficients.

        Each round multiplies x by a polynomial of its Gram matrix, so the rounds can be done on
        that, which is far smaller for a 3x3 kernel.
        """
        squared_norm = (gram * self.identity).sum((1, 2), keepdims=True) + 1e-20
        gram = gram / squared_norm
        factor = product = self.polynomial(gram)
        for _ in range(4):
            gram = _times(_times(factor, gram), factor)
            factor = self.polynomial(gram)
            product = _times(factor, product)
        return product * (self.scales * ops.rsqrt(squared_norm))

    def construct(self, gradient: Tensor, values: Tensor, step: Tensor) -> Tensor:
        parts = ops.split(self.look_ahead(gradient), self.sizes)
        stacks = [part.reshape(shape) for part, shape in zip(parts, self.stacks)]
        products = self.newton_schulz(ops.concat([_gram(x) for x in stacks]))
        pairs = zip(ops.split(products, self.counts), stacks)
        return ops.concat([_along_shorter_side(p, x) for p, x in pairs]) + values * self.decay


def _gram(x: Tensor) -> Tensor:
    is_tall = x.shape[1] > x.shape[2]
    return ops.BatchMatMul(is_tall, not is_tall)(x, x)


def _along_shorter_side(product: Tensor, x: Tensor) -> Tensor:
    if x.shape[1] > x.shape[2]:
        return ops.BatchMatMul(transpose_b=True)(x, product).reshape(-1)
    return _times(product, x).reshape(-1)


@dataclass(frozen=True)
class Group:
    """Weights that one rule updates together, at one multiple of the learning rate."""

    weights: list[Parameter]
    rule: nn.Cell
    rate_scale: float


def group_weights(
    weights: Sequence[Parameter], recipe: Recipe, rate_scale: Callable[[str], float]
) -> list[Group]:
    """A rule for each weight would do the same, and take minutes to compile."""
    members = defaultdict(list)
    for weight in sorted(weights, key=_as_matrix):
        rule = Sgd if recipe.optimizer == "sgd" else AdamW
        is_hidden = min(_as_matrix(weight)) > 1 and not is_head(weight.name)
        if recipe.optimizer == "muon" and is_hidden:
            rule = Muon
        kind = min(_as_matrix(weight)) if rule is Muon else weight.ndim > 1
        members[rule, kind, rate_scale(weight.name)].append(weight)
    return [Group(alike, rule(alike, recipe), scale) for (rule, _, scale), alike in members.items()]


def _as_matrix(weight: Parameter) -> tuple[int, int]:
    return weight.shape[0], weight.size // weight.shape[0]


def _zeros_for(weights: Sequence[Parameter], role: str) -> Parameter:
    zeros = np.zeros(sum(weight.size for weight in weights), np.float32)
    return Parameter(zeros, f"{role}/{weights[0].name}", False)
