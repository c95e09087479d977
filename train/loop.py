"""The training loop that every system shares."""

from __future__ import annotations

import logging
import math
import statistics
import time
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import mindspore as ms
import numpy as np
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from edge_app.core.errors import WatchError, suggest
from train.checkpoint import Checkpoint, put_weights, weights_of
from train.device import MindSporeRuntime, Team
from train.optimizers import learning_rate
from train.plots import write_history
from train.recipe import Recipe
from train.step import TrainStep
from train.systems.base import Batch, System

log = logging.getLogger(__name__)

LAST = "last.ckpt"
BEST = "best.ckpt"
AVERAGE_EVERY_STEPS = 4
HISTORY_ROWS = 200
TIMED_STEPS = 12


class Trainer:
    """Trains one system.

    Each batch is drawn from a generator seeded by its step and worker, and the schedule is a
    function of the step, so a resumed run gives the same weights as an unbroken one.
    """

    def __init__(self, system: System[Any], team: Team, resumed: Checkpoint | None = None) -> None:
        self.system = system
        self.team = team
        self.recipe: Recipe = system.recipe
        self.epoch_steps = math.ceil(
            system.training_pictures / self.recipe.per_batch_size / team.size
        )
        self.total_steps = math.ceil(self.recipe.max_epoch * self.epoch_steps)

        ms.set_seed(self.recipe.seed)
        self.network = system.build_network(self.recipe, system.spec)
        if not resumed:
            put_weights(self.network, system.first_weights(weights_of(self.network)))
        self._freeze()
        self.trained_weights = sum(weight.size for weight in self.network.trainable_params())
        self.network.set_train()
        self.update = TrainStep(
            system.objective(self.network), self.recipe, team.size, system.rate_scale
        )
        self.judge = MindSporeRuntime(system.build_network(self.recipe, system.spec))

        self.average = weights_of(self.network)
        self.step = 0
        self.seconds = 0.0
        self.history: list[dict[str, float]] = []
        self.accuracy: dict[str, float] = {}
        self.best = -math.inf
        if resumed:
            self._restore(resumed)

    def run(self) -> None:
        """Train to the end. The first worker writes the checkpoints and the history."""
        leads = self.team.rank == 0
        eval_steps = math.ceil(self.recipe.eval_interval * self.epoch_steps)
        log_steps = math.ceil(self.total_steps / HISTORY_ROWS)
        recent = []
        step_seconds: list[float] = []
        if leads and self.step < self.total_steps:
            log.info("Compiling the network, which takes up to a minute on a CPU.")
        saved_at = ticked_at = time.monotonic()
        bar = tqdm(
            total=self.total_steps,
            initial=self.step,
            unit="step",
            disable=not leads,
            mininterval=2,
            smoothing=0.05,
        )
        with bar, logging_redirect_tqdm():
            for batch in self.batches():
                recent.append(self.learn(batch))
                bar.update()
                now = time.monotonic()
                if leads and len(step_seconds) < TIMED_STEPS:
                    step_seconds.append(now - ticked_at)
                    if len(step_seconds) == TIMED_STEPS:
                        self._announce_duration(statistics.median(step_seconds))
                self.seconds, ticked_at = self.seconds + now - ticked_at, now
                validates = self.step % eval_steps == 0 or self.step == self.total_steps
                if validates or self.step % log_steps == 0:
                    row = dict(zip(self.system.figure_names, np.mean(recent, axis=0).tolist()))
                    self.history.append({"epoch": self.step / self.epoch_steps, **row})
                    bar.set_postfix(
                        epoch=self.history[-1]["epoch"], loss=row["loss"], refresh=False
                    )
                    recent.clear()
                if leads and validates:
                    self._validate()
                if leads and (validates or now - saved_at >= self.recipe.checkpoint_minutes * 60):
                    self.checkpoint(with_state=True).save(self.recipe.output_dir / LAST)
                    saved_at = time.monotonic()

    def learn(self, batch: Batch) -> list[float]:
        """Take one step, and give the objective's figures."""
        rate = learning_rate(self.recipe, (self.step + 0.5) / self.epoch_steps)
        self.step += 1
        self.accuracy = {}
        inputs = (ms.Tensor(rate, ms.float32), ms.Tensor(self.step, ms.float32))
        norm, figures = self.update(*inputs, *map(ms.Tensor.from_numpy, batch))
        if not np.isfinite(norm.asnumpy()):
            raise WatchError(
                f"Training diverged at step {self.step}. "
                "Start again with a lower --lr or --loss_scale."
            )
        if self.step % AVERAGE_EVERY_STEPS == 0 or self.step == self.total_steps:
            span_steps = self.recipe.average_share * self.step
            share = AVERAGE_EVERY_STEPS / max(span_steps, AVERAGE_EVERY_STEPS)
            for weight in self.network.get_parameters():
                self.average[weight.name] += share * (weight.asnumpy() - self.average[weight.name])
        return figures.asnumpy().tolist()

    def checkpoint(self, *, with_state: bool) -> Checkpoint:
        progress = {
            "step": self.step,
            "total_steps": self.total_steps,
            "seconds": self.seconds,
            "trained_weights": self.trained_weights,
            "best": self.best,
            "history": self.history,
        }
        return Checkpoint(
            self.system.spec.model_copy(update={"accuracy": self.accuracy}),
            self.average,
            self.recipe.model_dump(mode="json"),
            weights_of(self.update) if with_state else {},
            progress,
        )

    def _freeze(self) -> None:
        weights = self.network.trainable_params()
        for prefix in self.recipe.freeze:
            if not any(weight.name.startswith(prefix) for weight in weights):
                parts = dict.fromkeys(weight.name.split(".")[0] for weight in weights)
                raise WatchError(f"There is no '{prefix}' to freeze. {suggest(prefix, parts)}")
        for weight in weights:
            is_frozen = weight.name.startswith(tuple(self.recipe.freeze))
            weight.requires_grad = self.system.rate_scale(weight.name) > 0 and not is_frozen
        if not self.network.trainable_params():
            raise WatchError("Every weight is frozen, so there is nothing to train.")

    def _announce_duration(self, step_seconds: float) -> None:
        minutes = math.ceil((self.total_steps - self.step) * step_seconds / 60)
        span = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{minutes} min"
        log.info("Training will take about %s, and a little more for validation.", span)

    def _restore(self, resumed: Checkpoint) -> None:
        progress = resumed.progress
        if not resumed.state:
            raise WatchError(f"That checkpoint holds only weights. Resume from {LAST}.")
        if (progress["total_steps"], resumed.spec.labels) != (
            self.total_steps,
            self.system.spec.labels,
        ):
            raise WatchError(
                "The data or the number of workers has changed since the checkpoint. Start a new "
                "run from its weights with --pretrained_checkpoint."
            )
        put_weights(self.update, resumed.state)
        self.average = resumed.weights
        self.step, self.seconds = progress["step"], progress["seconds"]
        self.history, self.best = progress["history"], progress["best"]
        log.info("Resuming at step %d of %d.", self.step, self.total_steps)

    def batches(self) -> Generator[Batch, None, None]:
        """Those of the steps that are left, each prepared ahead in another thread."""

        def make(step: int) -> Batch:
            random = np.random.default_rng((self.recipe.seed, self.team.rank, step))
            return self.system.batch(random, step * self.team.size + self.team.rank)

        with ThreadPoolExecutor(self.recipe.loader_threads) as pool:
            coming: deque[Future[Batch]] = deque()
            for step in range(self.step, self.total_steps):
                coming.append(pool.submit(make, step))
                if len(coming) > 2 * self.recipe.loader_threads:
                    yield coming.popleft().result()
            yield from (batch.result() for batch in coming)

    def _validate(self) -> None:
        put_weights(self.judge.network, self.average)
        self.accuracy = self.system.validate(self.judge)
        self.history[-1].update({f"val_{name}": value for name, value in self.accuracy.items()})
        figures = ", ".join(f"{name} {value:.3f}" for name, value in self.accuracy.items())
        log.info("Epoch %.3g: %s", self.step / self.epoch_steps, figures)
        headline = next(iter(self.accuracy.values()))
        if headline >= self.best:
            self.best = headline
            self.checkpoint(with_state=False).save(self.recipe.output_dir / BEST)
        write_history(self.history, self.recipe.output_dir)
