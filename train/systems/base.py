"""What the training loop and the exporter need from a network, its loss and its data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from mindspore import nn
from numpy.typing import NDArray

from edge_app.bundles.spec import ModelSpec
from edge_app.core.schema import parse
from edge_app.datasets.records import Report
from edge_app.runtime.base import Runtime
from train.checkpoint import Checkpoint, Weights, put_weights
from train.networks.blocks import is_head
from train.recipe import Recipe

Batch = tuple[NDArray[Any], ...]
R = TypeVar("R", bound=Recipe)


class System(ABC, Generic[R]):
    """One trainable model. Making one reads its data and sets the attributes below.

    `start` holds the weights that the run begins with, if any.
    """

    recipe_type: ClassVar[type[Recipe]]
    convolutional: ClassVar[bool] = True
    metric_names: tuple[str, ...]
    """What the objective logs at each step, the loss first."""
    spec: ModelSpec
    report: Report
    training_pictures: int
    held_out: Sequence[Any]

    def __init__(self, recipe: R, start: Checkpoint | None) -> None:
        self.recipe = recipe
        self.start = start

    @staticmethod
    @abstractmethod
    def build_network(recipe: R, spec: ModelSpec) -> nn.Cell:
        """A network with new weights, from uint8 BGR pictures to the outputs that `spec` names."""

    @classmethod
    def restore(cls, checkpoint: Checkpoint) -> nn.Cell:
        """The checkpoint's network with its weights, set for inference."""
        keys = {"data_dir": ".", "output_dir": ".", **checkpoint.recipe}
        recipe: Any = parse(cls.recipe_type, keys, "checkpoint")
        network = cls.build_network(recipe, checkpoint.spec)
        put_weights(network, checkpoint.weights)
        return network.set_train(False)

    @staticmethod
    def for_export(checkpoint: Checkpoint) -> Checkpoint:
        """The form of a checkpoint that runs on the board."""
        return checkpoint

    @abstractmethod
    def objective(self, network: nn.Cell) -> nn.Cell:
        """A cell from a batch to the loss and a vector of metrics."""

    @abstractmethod
    def batch(self, random: np.random.Generator, number: int) -> Batch:
        """A batch that depends on nothing but the arguments. Workers share one count of batches."""

    @abstractmethod
    def validate(self, runtime: Runtime) -> dict[str, float]:
        """Metrics on the held-out pictures. The first decides which checkpoint is best."""

    def first_weights(self, fresh: Weights) -> Weights:
        """The weights of step 0, given those of a new network."""
        return self.start.weights if self.start else fresh

    def rate_scale(self, weight_name: str) -> float:
        """A factor on one weight's learning rate. At 0 the weight is frozen."""
        return 1.0


def carry_classes_over(
    start: Checkpoint, fresh: Weights, labels: list[str], *, leading_rows: int = 0
) -> Weights:
    """`start`'s weights, with heads for `labels`. Classes that it knows keep what they learnt.

    A head's rows come in groups of `leading_rows`, which are kept, and then one for each class.
    """
    old_labels = [label.casefold() for label in start.spec.labels]
    pairs = [(row, row) for row in range(leading_rows)] + [
        (leading_rows + number, leading_rows + old_labels.index(label.casefold()))
        for number, label in enumerate(labels)
        if label.casefold() in old_labels
    ]
    new_rows, old_rows = np.array(pairs, int).reshape(-1, 2).T
    weights = dict(start.weights)
    for name in filter(is_head, fresh):
        groups = len(fresh[name]) // (leading_rows + len(labels))
        new, old = (w.reshape(groups, len(w) // groups, -1) for w in (fresh[name], weights[name]))
        new[:, new_rows] = old[:, old_rows]
        weights[name] = new.reshape(fresh[name].shape)
    return weights
