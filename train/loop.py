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
from train.checkpoint import BEST, LAST, Checkpoint, Weights, put_weights, weights_of
from train.device import MindSporeRuntime, World
from train.optimizers import learning_rate
from train.plots import write_history
from train.recipe import Recipe
from train.step import TrainStep
from train.systems.base import Batch, System

log = logging.getLogger(__name__)

EMA_EVERY_STEPS = 4
HISTORY_ROWS = 200
TIMED_STEPS = 12


class Trainer:
    """Trains one system.

    Each batch is drawn from a generator seeded by its step and worker, and the schedule is a
    function of the step, so a resumed run gives the same weights as an unbroken one. `retained`
    are starting weights whose knowledge is to be kept.
    """

    def __init__(
        self,
        system: System[Any],
        world: World,
        resumed: Checkpoint | None = None,
        retained: Weights | None = None,
    ) -> None:
        self.system = system
        self.world = world
        self.retained = retained
        self.recipe: Recipe = system.recipe
        self.epoch_steps = math.ceil(
            system.training_pictures / self.recipe.per_batch_size / world.size
        )
        self.total_steps = math.ceil(self.recipe.max_epoch * self.epoch_steps)

        ms.set_seed(self.recipe.seed)
        self.network = system.build_network(self.recipe, system.spec)
        if not resumed:
            put_weights(self.network, system.first_weights(weights_of(self.network)))
        self._freeze()
        self.trained_weights = sum(weight.size for weight in self.network.trainable_params())
        self.network.set_train()
        for _, cell in self.network.cells_and_names() if retained else ():
            if isinstance(cell, ms.nn.BatchNorm2d):  # One camera's statistics would suit no other.
                cell.use_batch_statistics = False
        self.update = TrainStep(
            system.objective(self.network), self.recipe, world.size, system.rate_scale
        )
        self.evaluator = MindSporeRuntime(system.build_network(self.recipe, system.spec))

        self.ema = weights_of(self.network)
        self.step = 0
        self.seconds = 0.0
        self.history: list[dict[str, float]] = []
        self.accuracy: dict[str, float] = {}
        self.best = -math.inf
        self._step_seconds: list[float] = []
        self._saved_at = self._ticked_at = time.monotonic()
        if resumed:
            self._restore(resumed)

    def run(self) -> None:
        """Train to the end. The worker of rank 0 writes the checkpoints and the history."""
        is_main = self.world.rank == 0
        if is_main and self.step < self.total_steps:
            log.info("Compiling the network, which takes up to a minute on a CPU.")
        eval_steps = math.ceil(self.recipe.eval_interval * self.epoch_steps)
        log_steps = math.ceil(self.total_steps / HISTORY_ROWS)
        recent = []
        bar = tqdm(
            total=self.total_steps,
            initial=self.step,
            unit="step",
            disable=not is_main,
            mininterval=2,
            smoothing=0.05,
        )
        with bar, logging_redirect_tqdm():
            self._saved_at = self._ticked_at = time.monotonic()
            for batch in self.batches():
                recent.append(self.train_one_iter(batch))
                bar.update()
                self._time_iter()
                validates = self.step % eval_steps == 0 or self.step == self.total_steps
                if validates or self.step % log_steps == 0:
                    row = self._log_metrics(recent)
                    bar.set_postfix(epoch=row["epoch"], loss=row["loss"], refresh=False)
                    recent.clear()
                if is_main and validates:
                    self._validate()
                if is_main:
                    self._save_last(at_once=validates)

    def train_one_iter(self, batch: Batch) -> list[float]:
        """Take one step, and give the objective's metrics."""
        rate = learning_rate(self.recipe, (self.step + 0.5) / self.epoch_steps)
        self.step += 1
        self.accuracy = {}
        inputs = (ms.Tensor(rate, ms.float32), ms.Tensor(self.step, ms.float32))
        norm, metrics = self.update(*inputs, *map(ms.Tensor.from_numpy, batch))
        if not np.isfinite(norm.asnumpy()):
            raise WatchError(
                f"Training diverged at step {self.step}. "
                "Start again with a lower --lr or --loss_scale."
            )
        if self.step % EMA_EVERY_STEPS == 0 or self.step == self.total_steps:
            self._update_ema()
        if self.retained and self.step == self.total_steps:  # WiSE-FT (Wortsman et al., 2022).
            for name, weight in self.ema.items():
                weight += self.recipe.retain * (self.retained[name] - weight)
        return metrics.asnumpy().tolist()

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
            self.ema,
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

    def _update_ema(self) -> None:
        """An exponential moving average of the weights, whose span grows with the run."""
        span_steps = self.recipe.average_share * self.step
        share = EMA_EVERY_STEPS / max(span_steps, EMA_EVERY_STEPS)
        for weight in self.network.get_parameters():
            self.ema[weight.name] += share * (weight.asnumpy() - self.ema[weight.name])

    def _time_iter(self) -> None:
        """Add up the time, and say how long the run will take once a few steps are timed."""
        now = time.monotonic()
        elapsed, self._ticked_at = now - self._ticked_at, now
        self.seconds += elapsed
        if self.world.rank > 0 or len(self._step_seconds) == TIMED_STEPS:
            return
        self._step_seconds.append(elapsed)
        if len(self._step_seconds) == TIMED_STEPS:
            seconds_left = (self.total_steps - self.step) * statistics.median(self._step_seconds)
            minutes = math.ceil(seconds_left / 60)
            span = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{minutes} min"
            log.info("Training will take about %s, and a little more for validation.", span)

    def _log_metrics(self, recent: list[list[float]]) -> dict[str, float]:
        means = zip(self.system.metric_names, np.mean(recent, axis=0).tolist())
        self.history.append({"epoch": self.step / self.epoch_steps, **dict(means)})
        return self.history[-1]

    def _save_last(self, *, at_once: bool) -> None:
        if at_once or time.monotonic() - self._saved_at >= self.recipe.checkpoint_minutes * 60:
            self.checkpoint(with_state=True).save(self.recipe.output_dir / LAST)
            self._saved_at = time.monotonic()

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
        self.ema = resumed.weights
        self.step, self.seconds = progress["step"], progress["seconds"]
        self.history, self.best = progress["history"], progress["best"]
        log.info("Resuming at step %d of %d.", self.step, self.total_steps)

    def batches(self) -> Generator[Batch, None, None]:
        """Those of the steps that are left, each prepared ahead in another thread."""

        def make(step: int) -> Batch:
            random = np.random.default_rng((self.recipe.seed, self.world.rank, step))
            return self.system.batch(random, step * self.world.size + self.world.rank)

        with ThreadPoolExecutor(self.recipe.loader_threads) as pool:
            coming: deque[Future[Batch]] = deque()
            for step in range(self.step, self.total_steps):
                coming.append(pool.submit(make, step))
                if len(coming) > 2 * self.recipe.loader_threads:
                    yield coming.popleft().result()
            yield from (batch.result() for batch in coming)

    def _validate(self) -> None:
        put_weights(self.evaluator.network, self.ema)
        self.accuracy = self.system.validate(self.evaluator)
        self.history[-1].update({f"val_{name}": value for name, value in self.accuracy.items()})
        metrics = ", ".join(f"{name} {value:.3f}" for name, value in self.accuracy.items())
        log.info("Epoch %.3g: %s", self.step / self.epoch_steps, metrics)
        headline = next(iter(self.accuracy.values()))
        # Choosing by a test split would flatter its figures, so then the latest is the best.
        is_chosen = self.system.held_out[0].split != "test" and not self.retained
        if headline >= self.best or not is_chosen:
            self.best = headline
            self.checkpoint(with_state=False).save(self.recipe.output_dir / BEST)
        write_history(self.history, self.recipe.output_dir)
