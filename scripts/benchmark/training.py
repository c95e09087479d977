"""How well the training loop feeds the network."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from scripts.benchmark.timing import in_turns
from train.recipe import read_recipe

STEPS = 10


def training(options: argparse.Namespace, scratch: Path) -> None:
    """The `mask` recipe's whole loop, against only the network's forward and backward passes."""
    import mindspore as ms

    from train.session import prepare_run

    trainer = prepare_run(read_recipe("mask"), {"data_dir": options.masks, "output_dir": scratch})
    batch = trainer.system.batch(np.random.default_rng(0), 0)
    network = trainer.system.build_network(trainer.recipe, trainer.system.spec).set_train()

    def mean_output(pixels: ms.Tensor) -> ms.Tensor:
        fine, middle, coarse = network(pixels)
        return fine.mean() + middle.mean() + coarse.mean()

    bare = ms.jit(ms.value_and_grad(mean_output, None, network.trainable_params()))

    def timer(step: Callable[[], object]) -> Callable[[], float]:
        def rate() -> float:
            step()
            started = time.perf_counter()
            for _ in range(STEPS):
                step()
            return STEPS * len(batch[0]) / (time.perf_counter() - started)

        return rate

    with closing(trainer.batches()) as batches:
        timers = {
            "the whole loop": timer(lambda: trainer.train_one_iter(next(batches))),
            "a step on a ready batch": timer(lambda: trainer.train_one_iter(batch)),
            "the network alone": timer(lambda: bare(ms.Tensor(batch[0]))[1][0].asnumpy()),
        }
        whole, step, alone = in_turns(timers, "images/s")
    print(f"  ratios: {whole / step:.2f} to the step, {whole / alone:.2f} to the network alone")
