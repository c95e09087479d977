"""One training step, compiled as a single graph."""

from __future__ import annotations

from collections.abc import Callable

import mindspore as ms
from mindspore import Tensor, nn, ops

from train.optimizers import update_rule
from train.recipe import Recipe


class TrainStep(nn.Cell):
    """Computes the gradients, averages them over the workers, clips them and applies them.

    `objective` takes a batch and gives the loss and a vector of figures to log.
    """

    def __init__(
        self, objective: nn.Cell, recipe: Recipe, workers: int, rate_scale: Callable[[str], float]
    ) -> None:
        super().__init__(auto_prefix=False)
        weights = objective.trainable_params()
        self.objective = objective
        self.rules = nn.CellList(
            [update_rule(weight, recipe, rate_scale(weight.name)) for weight in weights],
            auto_prefix=False,
        )
        self.differentiate = ms.value_and_grad(self.scaled_loss, None, weights, has_aux=True)
        self.loss_scale = recipe.loss_scale
        self.max_norm = recipe.max_gradient_norm
        self.workers = workers
        self.sum_over_workers = ops.AllReduce() if workers > 1 else ops.Identity()
        self.sizes = tuple(weight.size for weight in weights)

    def scaled_loss(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        loss, figures = self.objective(*batch)
        return loss * self.loss_scale, figures

    def construct(self, rate: Tensor, step: Tensor, *batch: Tensor) -> tuple[Tensor, Tensor]:
        (_, figures), gradients = self.differentiate(*batch)
        # As one vector, the gradients cross the network in one message.
        flat = self.sum_over_workers(ops.concat([gradient.reshape(-1) for gradient in gradients]))
        flat = flat * (1 / (self.loss_scale * self.workers))
        norm = ops.sqrt(ops.square(flat).sum())
        flat = flat * (self.max_norm / ops.maximum(norm, self.max_norm))
        start = 0
        for number, rule in enumerate(self.rules):
            end = start + self.sizes[number]
            rule(flat[start:end].reshape(gradients[number].shape), rate, step)
            start = end
        return norm, figures
