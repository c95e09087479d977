"""MindSpore Lite, as a small pool of worker processes that are replaced when they fail."""

from __future__ import annotations

import logging
import queue
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from edge_app.bundle import Bundle
from edge_app.errors import ModelError, WatchError
from edge_app.runtime.base import Runtime, Tensors
from edge_app.runtime.lite_process import LiteProcess
from edge_app.runtime.mindir_cache import Mindir, cached_mindir, convert

log = logging.getLogger(__name__)

MIN_TIMEOUT_SECONDS = 4
"""A worker is taken for frozen after this long, or after ten times its first answer took."""


@dataclass
class _Lane:
    process: LiteProcess
    loaded: set[Mindir] = field(default_factory=set)
    timeout_seconds: float = MIN_TIMEOUT_SECONDS


class LiteRuntime(Runtime):
    """Runs a bundle in `lanes` workers of `threads` threads each, under the interpreter `python`."""

    name = "lite-cpu"

    def __init__(self, bundle: Bundle, python: Path, *, lanes: int = 1, threads: int = 1) -> None:
        self.lanes = lanes
        self._bundle = bundle
        self._python = python
        self._threads = threads
        self._closed = False
        self._converting = threading.Lock()
        self._converted: dict[tuple[int, ...], Mindir] = {}
        self._lanes = [_Lane(LiteProcess(python)) for _ in range(lanes)]
        # First in, first out: every worker gets work, so a dead one is noticed at once.
        self._idle: queue.SimpleQueue[_Lane] = queue.SimpleQueue()
        for lane in self._lanes:
            self._idle.put(lane)
        try:
            self.version = self._lanes[0].process.version()
        except BaseException:
            self.close()
            raise
        self.description = f"MindSpore Lite {self.version}, as MINDIR on the CPU"

    @property
    def worker_pids(self) -> list[int]:
        return [lane.process.pid for lane in self._lanes]

    def prepare(self, shape: tuple[int, ...]) -> None:
        for _ in self._lanes:
            lane = self._idle.get()
            try:
                self._loaded(lane, shape)
            finally:
                self._idle.put(lane)

    def infer(self, batch: NDArray[Any]) -> Tensors:
        lane = self._idle.get()
        try:
            try:
                return self._predict(lane, batch)
            except ModelError as error:
                if batch.shape not in self._converted:
                    raise
                self._replace(lane)
                log.warning("%s A new worker has taken over.", error)
                return self._predict(lane, batch)
        finally:
            self._idle.put(lane)

    def close(self) -> None:
        self._closed = True
        for lane in self._lanes:
            lane.process.close()

    def _predict(self, lane: _Lane, batch: NDArray[Any]) -> Tensors:
        path = str(self._loaded(lane, batch.shape).path)
        return lane.process.call("predict", batch, path=path, timeout_seconds=lane.timeout_seconds)[
            1
        ]

    def _replace(self, lane: _Lane) -> None:
        if self._closed:
            raise ModelError("The model has been closed.")
        lane.process.close()
        lane.process, lane.loaded = LiteProcess(self._python), set()

    def _loaded(self, lane: _Lane, shape: tuple[int, ...]) -> Mindir:
        if self._converted.get(shape) not in lane.loaded:
            with self._converting:
                self._load_or_convert(lane, shape)
        return self._converted[shape]

    def _load(self, lane: _Lane, mindir: Mindir) -> None:
        seconds = mindir.load_into(lane.process, self._threads)
        lane.timeout_seconds = max(lane.timeout_seconds, 10 * seconds)
        lane.loaded.add(mindir)

    def _load_or_convert(self, lane: _Lane, shape: tuple[int, ...]) -> None:
        lane.process.version()  # If the worker is dead, the cached file must not get the blame.
        mindir = cached_mindir(self._bundle, shape, self.version)
        if mindir.path.exists():
            try:
                self._load(lane, mindir)
                self._converted[shape] = mindir
                return
            except WatchError as error:
                self._replace(lane)
                log.warning("%s cannot be used, and is built again. %s", mindir.path, error)
        self.preparing = True
        try:
            convert(self._bundle, shape, self._python, mindir)
        finally:
            self.preparing = False
        self._load(lane, mindir)
        self._converted[shape] = mindir
