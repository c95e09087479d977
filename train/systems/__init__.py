"""The models that `train` can build. To add one, subclass System and list it in SYSTEMS."""

from __future__ import annotations

from typing import Any

from mindspore import nn

from edge_app.errors import WatchError, suggest
from edge_app.schema import parse
from train.checkpoint import Checkpoint, put_weights
from train.systems.base import System
from train.systems.yolov5 import YoloV5System

SYSTEMS: dict[str, type[System[Any]]] = {"yolov5": YoloV5System}


def system_named(name: object) -> type[System[Any]]:
    if str(name) not in SYSTEMS:
        raise WatchError(f"The recipe's system is '{name}'. {suggest(str(name), SYSTEMS)}")
    return SYSTEMS[str(name)]


def trained_network(checkpoint: Checkpoint) -> nn.Cell:
    """The checkpoint's network with its weights, set for inference."""
    system = system_named(checkpoint.recipe["system"])
    keys = {"data_dir": ".", "output_dir": ".", **checkpoint.recipe}
    network = system.build_network(parse(system.recipe_type, keys, "checkpoint"), checkpoint.spec)
    put_weights(network, checkpoint.weights)
    return network.set_train(False)
