"""A MINDIR or .om model, in a small pool of worker processes that are replaced when they fail."""

from __future__ import annotations

import logging
import queue
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.bundles.bundle import Bundle
from edge_app.bundles.decoders import Tensors
from edge_app.core.errors import ModelError, WatchError
from edge_app.runtime.base import DisagreementError, Runtime
from edge_app.runtime.cache import CompiledFile, cached_file, convert, earlier_failure
from edge_app.runtime.processes import ModelProcess
from edge_app.runtime.target import Target

log = logging.getLogger(__name__)

MIN_LOAD_SECONDS = 30
MIN_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS = 4, 60
"""A worker is taken for frozen after ten times as long as its first answer took, within these."""


@dataclass
class _Worker:
    process: ModelProcess
    loaded: dict[tuple[int, ...], str] = field(default_factory=dict)
    """The path of the model for each input shape."""
    timeout_seconds: float = MIN_TIMEOUT_SECONDS


class CompiledRuntime(Runtime):
    """Runs a bundle in `workers` processes, which `start` makes."""

    def __init__(
        self, bundle: Bundle, start: Callable[[], ModelProcess], target: Target, *, workers: int = 1
    ) -> None:
        self.name = target.name
        self.workers = workers
        self._bundle = bundle
        self._start = start
        self._target = target
        self._closed = False
        self._loading = threading.Lock()
        self._load_seconds: dict[tuple[int, ...], float] = {}
        self._trusted: set[tuple[int, ...]] = set()
        self._processes: weakref.WeakSet[ModelProcess] = weakref.WeakSet()
        self._workers = [_Worker(self._start_process()) for _ in range(workers)]
        # First in, first out: every worker gets work, so a dead one is noticed at once.
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        try:
            self.version, *_ = [worker.process.version() for worker in self._workers]
        except BaseException:
            self.close()
            raise
        self.description = target.describe(self.version)

    def prepare(self, shape: tuple[int, ...]) -> None:
        for _ in self._workers:
            self.infer(np.zeros(shape, self._bundle.part_for(shape).spec.input.dtype))

    def infer(self, batch: NDArray[Any]) -> Tensors:
        worker = self._idle.get()
        try:
            has_worked = batch.shape in self._load_seconds
            try:
                return self._predict(worker, batch)
            except ModelError as error:
                if not has_worked:
                    raise
                self._replace(worker)
                log.warning("%s A new worker has taken over.", error)
                self._trusted.discard(batch.shape)  # If this fails too, the file is built again.
                return self._predict(worker, batch)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        """End every worker, and with them any call or conversion that is under way."""
        self._closed = True
        for worker in list(self._processes):
            worker.close()

    def _predict(self, worker: _Worker, batch: NDArray[Any]) -> Tensors:
        if batch.shape not in worker.loaded:
            with self._loading:
                self._load(worker, np.zeros_like(batch))
        path = worker.loaded[batch.shape]
        _, outputs = worker.process.call(
            "predict", batch, path=path, timeout_seconds=worker.timeout_seconds
        )
        return outputs

    def _start_process(self) -> ModelProcess:
        if self._closed:
            raise ModelError("The model has been closed.")
        worker = self._start()
        self._processes.add(worker)
        return worker

    def _replace(self, worker: _Worker) -> None:
        worker.process.close()
        worker.process, worker.loaded = self._start_process(), {}
        worker.process.version()  # It is given longer for its imports than for any later answer.

    def _load(self, worker: _Worker, blank: NDArray[Any]) -> None:
        bundle, target = self._bundle.part_for(blank.shape), self._target
        try:  # A worker that has died since its last call must not get a good file blamed.
            worker.process.version(worker.timeout_seconds)
        except ModelError:
            self._replace(worker)
        if bundle.is_ready:
            with self._preparing(converting=True):  # The NPU compiles such a MINDIR at each load.
                return self._put(
                    worker, CompiledFile(bundle.model_path, bundle.reference_path), blank
                )
        compiled = cached_file(bundle, blank.shape, self.version, target)
        if compiled.path.exists():
            compiled.note_use()
            try:
                with self._preparing() if target.ascend else nullcontext():
                    return self._put(worker, compiled, blank)
            except WatchError as error:
                # A device that is down is no reason to spend many minutes compiling again.
                is_sound = (
                    target.ascend
                    and compiled.is_whole()
                    and not isinstance(error, DisagreementError)
                )
                if is_sound or blank.shape in self._trusted:
                    raise ModelError(str(error)) from error
                self._replace(worker)
                log.warning("%s cannot be used, and is built again. %s", compiled.path, error)
        if target.remembers_failures and (failure := earlier_failure(compiled)):
            raise ModelError(f"{failure} A push, or `doctor` run by this user, tries it again.")
        with self._preparing(converting=True):
            try:
                convert(bundle, blank, self._start_process, self._target, compiled)
            except OSError as error:
                raise ModelError(
                    f"Cannot write to {compiled.path.parent}: {error.strerror}."
                ) from error
            return self._put(worker, compiled, blank)

    def _put(self, worker: _Worker, compiled: CompiledFile, blank: NDArray[Any]) -> None:
        started, last_time = time.monotonic(), self._load_seconds.get(blank.shape)
        timeout_seconds = last_time and max(10 * last_time, MIN_LOAD_SECONDS)
        seconds = compiled.load_into(worker.process, self._target, blank, timeout_seconds)
        self._load_seconds[blank.shape] = time.monotonic() - started
        worker.timeout_seconds = min(max(worker.timeout_seconds, 10 * seconds), MAX_TIMEOUT_SECONDS)
        self._trusted.add(blank.shape)
        worker.loaded[blank.shape] = str(compiled.path)

    @contextmanager
    def _preparing(self, *, converting: bool = False) -> Iterator[None]:
        self.preparing, self.converting = True, converting
        try:
            yield
        finally:
            self.preparing = self.converting = False
