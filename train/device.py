"""Choosing MindSpore's device, and running a network as one of the app's runtimes."""

from __future__ import annotations

import os
import sys
from typing import Any, NamedTuple

import mindspore as ms
import numpy as np
from mindspore import communication, nn
from numpy.typing import NDArray

from edge_app.bundles.decoders import Tensors
from edge_app.core.errors import WatchError
from edge_app.runtime.base import Runtime


class World(NamedTuple):
    """This process's rank among the data-parallel workers, and the world size."""

    rank: int = 0
    size: int = 1


def use_device(
    target: str = "CPU",
    device_id: int = 0,
    *,
    distributed: bool = False,
    convolutional: bool = True,
) -> World:
    """Call it before anything is computed."""
    if convolutional:
        # With AVX-512, MindSpore 2.9 and 2.10 pick a convolution that is some 28 times slower.
        # Matrix products are faster with it.
        os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")
    ms.set_context(mode=ms.GRAPH_MODE)
    try:
        if ms.get_context("device_target") != target:
            ms.set_device(target, None if distributed or target == "CPU" else device_id)
    except (RuntimeError, ValueError) as error:
        raise WatchError(
            f"MindSpore cannot use the device {target} on this computer. Install its build for "
            f"{target} and the driver, or pass --device_target=CPU."
        ) from error
    if not distributed:
        return World()
    if "MS_ROLE" not in os.environ:
        raise WatchError(
            "is_distributed needs workers started by msrun. Use scripts/run_distribute_train.sh."
        )
    if target == "CPU":
        _take_share_of_cores()
    try:
        communication.init()
    except (RuntimeError, ValueError) as error:
        raise WatchError("The workers cannot reach each other. Their logs say why.") from error
    return World(communication.get_rank(), communication.get_group_size())


def _take_share_of_cores() -> None:
    """Each worker would start threads for every core, and lose a fifth of its speed to waiting."""
    if {"LOCAL_WORLD_SIZE", "DEVICE_ID"} <= os.environ.keys() and sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        workers = min(int(os.environ["LOCAL_WORLD_SIZE"]), len(cores))
        share = np.array_split(cores, workers)[int(os.environ["DEVICE_ID"]) % workers]
        os.sched_setaffinity(0, share.tolist())


class MindSporeRuntime(Runtime):
    """Lets the app's own preprocessing and decoding judge a network in training."""

    name = "mindspore"

    def __init__(self, network: nn.Cell) -> None:
        self.network = network.set_train(False)

    def infer(self, batch: NDArray[Any]) -> Tensors:
        outputs = self.network(ms.Tensor(batch))
        return [
            out.asnumpy().copy() for out in (outputs if isinstance(outputs, tuple) else [outputs])
        ]
