"""Update rules, one cell for each weight, and the learning-rate schedule.

The rate and the step number are inputs, so the only state to save is in the cells' parameters.
"""

from __future__ import annotations

import math

import numpy as np
from mindspore import Parameter, Tensor, nn, ops

from train.recipe import Recipe

ADAM_BETA2 = 0.99


def learning_rate(recipe: Recipe, epoch: float) -> float:
    """The rate at a fractional epoch."""
    warmup = min(recipe.warmup_epochs, recipe.max_epoch / 2)
    rise = min(epoch / warmup, 1) if warmup else 1
    if recipe.lr_scheduler == "exponential":
        return rise * recipe.lr * recipe.lr_gamma ** sum(epoch > at for at in recipe.lr_epochs)
    done = min(epoch / (recipe.T_max or recipe.max_epoch), 1)
    left = 1 - done if recipe.lr_scheduler == "linear" else (1 + math.cos(math.pi * done)) / 2
    return rise * (recipe.eta_min + (recipe.lr - recipe.eta_min) * left)


def _zeros_for(weight: Parameter, role: str) -> Parameter:
    return Parameter(np.zeros(weight.shape, np.float32), f"{role}/{weight.name}", False)


class Sgd(nn.Cell):
    """Gradient descent with Nesterov momentum."""

    def __init__(self, weight: Parameter, recipe: Recipe, rate_scale: float) -> None:
        super().__init__(auto_prefix=False)
        self.weight = weight
        self.velocity = _zeros_for(weight, "velocity")
        self.momentum = recipe.momentum
        self.decay = recipe.weight_decay if weight.ndim > 1 else 0.0
        self.rate_scale = rate_scale

    def look_ahead(self, gradient: Tensor) -> Tensor:
        velocity = self.velocity * self.momentum + gradient
        ops.assign(self.velocity, velocity)
        return gradient + velocity * self.momentum

    def construct(self, gradient: Tensor, rate: Tensor, step: Tensor) -> Tensor:
        change = self.look_ahead(gradient + self.weight * self.decay)
        return ops.assign(self.weight, self.weight - change * (rate * self.rate_scale))


class AdamW(Sgd):
    """Adam with decoupled weight decay."""

    def __init__(self, weight: Parameter, recipe: Recipe, rate_scale: float) -> None:
        super().__init__(weight, recipe, rate_scale)
        self.variance = _zeros_for(weight, "variance")
        self.apply_adam = ops.AdamWeightDecay()

    def construct(self, gradient: Tensor, rate: Tensor, step: Tensor) -> Tensor:
        # MindSpore's operator leaves out the correction for averages that start at zero.
        correction = ops.sqrt(1 - ADAM_BETA2**step) / (1 - self.momentum**step)
        return self.apply_adam(
            *(self.weight, self.velocity, self.variance, rate * self.rate_scale * correction),
            *(self.momentum, ADAM_BETA2, 1e-8, self.decay, gradient),
        )[0]


class Muon(Sgd):
    """Momentum whose singular values are all pushed towards 1 (Jordan et al., 2024).

    Its steps are scaled to the size of AdamW's, so that the two share a learning rate.
    """

    def construct(self, gradient: Tensor, rate: Tensor, step: Tensor) -> Tensor:
        x = self.look_ahead(gradient).reshape(gradient.shape[0], -1)
        rows, columns = x.shape
        if rows > columns:
            x = x.T
        x = x * ops.rsqrt(ops.square(x).sum() + 1e-20)
        for _ in range(5):  # Newton-Schulz, with the paper's coefficients.
            gram = ops.MatMul(transpose_b=True)(x, x)
            x = x * 3.4445 + ops.MatMul()(ops.MatMul()(gram, gram) * 2.0315 - gram * 4.775, x)
        if rows > columns:
            x = x.T
        change = x.reshape(gradient.shape) * (0.2 * max(rows, columns) ** 0.5)
        change += self.weight * self.decay
        return ops.assign(self.weight, self.weight - change * (rate * self.rate_scale))


def update_rule(weight: Parameter, recipe: Recipe, rate_scale: float) -> nn.Cell:
    if recipe.optimizer == "sgd":
        return Sgd(weight, recipe, rate_scale)
    narrow_side = min(weight.shape[0], weight.size // weight.shape[0])
    is_hidden = narrow_side > 1 and not weight.name.startswith("head")
    rule = Muon if recipe.optimizer == "muon" and is_hidden else AdamW
    return rule(weight, recipe, rate_scale)
