"""One training step, compiled as a single graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate

import mindspore as ms
from mindspore import Parameter, ParameterTuple, Tensor, nn, ops

from train.optimizers import group_weights
from train.recipe import Recipe

_reshape, _slice, _assign = ops.Reshape(), ops.Slice(), ops.Assign()


class TrainStep(nn.Cell):
    """Computes the gradients, averages them over the workers, clips them and applies them.

    `objective` takes a batch and gives the loss and a vector of metrics to log. Gradients and
    weights are handled as one vector each, so the gradients cross the network in one message.
    """

    def __init__(
        self, objective: nn.Cell, recipe: Recipe, workers: int, rate_scale: Callable[[str], float]
    ) -> None:
        super().__init__(auto_prefix=False)
        groups = group_weights(objective.trainable_params(), recipe, rate_scale)
        self.objective = objective
        self.weights = ParameterTuple(weight for group in groups for weight in group.weights)
        # Two flat tuples: MindSpore takes minutes to compile a tuple of hundreds of pairs.
        self.weight_starts, self.weight_sizes = _spans([weight.size for weight in self.weights])
        self.rules = nn.CellList([group.rule for group in groups], auto_prefix=False)
        self.rule_starts, self.rule_sizes = _spans(
            [sum(weight.size for weight in g.weights) for g in groups]
        )
        self.rate_scales = tuple(group.rate_scale for group in groups)
        self.differentiate = ms.value_and_grad(self.scaled_loss, None, self.weights, has_aux=True)
        self.loss_scale = recipe.loss_scale
        self.max_norm = recipe.max_gradient_norm
        self.workers = workers
        self.sum_over_workers = ops.AllReduce() if workers > 1 else ops.Identity()
        self.for_each = ops.Map()

    def scaled_loss(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        loss, metrics = self.objective(*batch)
        return loss * self.loss_scale, metrics

    def construct(self, rate: Tensor, step: Tensor, *batch: Tensor) -> tuple[Tensor, Tensor]:
        (_, metrics), gradients = self.differentiate(*batch)
        gradient = self.sum_over_workers(ops.concat(self.for_each(_flat, gradients)))
        gradient = gradient * (1 / (self.loss_scale * self.workers))
        norm = ops.sqrt(ops.square(gradient).sum())
        gradient = gradient * (self.max_norm / ops.maximum(norm, self.max_norm))
        values = ops.concat(self.for_each(_flat, self.weights))
        changes = []
        for number, rule in enumerate(self.rules):
            start, size = self.rule_starts[number], self.rule_sizes[number]
            direction = rule(_part(gradient, start, size), _part(values, start, size), step)
            changes.append(direction * (rate * self.rate_scales[number]))
        cut = ops.partial(_part, values - ops.concat(changes))
        self.for_each(_put, self.weights, self.for_each(cut, self.weight_starts, self.weight_sizes))
        return norm, metrics


def _spans(sizes: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The starts and the sizes of the pieces that make up a vector."""
    return tuple(accumulate(sizes[:-1], initial=0)), tuple(sizes)


def _flat(tensor: Tensor) -> Tensor:
    return _reshape(tensor, (-1,))


def _part(vector: Tensor, start: int, size: int) -> Tensor:
    return _slice(vector, (start,), (size,))


def _put(weight: Parameter, values: Tensor) -> Tensor:
    return _assign(weight, _reshape(values, weight.shape))
