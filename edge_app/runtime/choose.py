"""Opening the runtime that was asked for, or the best one that works."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import NDArray

from edge_app.bundle import Bundle
from edge_app.errors import ModelError
from edge_app.runtime.base import Runtime, Tensors
from edge_app.runtime.lite import LiteRuntime
from edge_app.runtime.lite_install import find_lite

log = logging.getLogger(__name__)
T = TypeVar("T")


def open_runtime(bundle: Bundle, name: str = "auto", *, max_lanes: int = 2) -> Runtime:
    """A runtime asked for by name never falls back; `auto` does, and says why."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    # Two one-thread workers do more than one with two threads, and each costs about 200 MB.
    lanes, threads = min(cores, max_lanes), min(max(cores // 3, 1), 4)

    def start(kind: str) -> Runtime:
        runtime = OPENERS[kind](bundle, lanes, threads)
        log.info("%s runs on %s.", bundle.name, runtime.description)
        return runtime

    return _Fallback(["lite-cpu", "onnx"], start) if name == "auto" else start(name)


def _open_lite_cpu(bundle: Bundle, lanes: int, threads: int) -> Runtime:
    python = find_lite()
    if python is None:
        raise ModelError("MindSpore Lite is not installed. Run: python -m edge_app install-lite.")
    return LiteRuntime(bundle, python, lanes=lanes, threads=threads)


def _open_onnx(bundle: Bundle, lanes: int, threads: int) -> Runtime:
    from edge_app.runtime.onnx import open_checked  # Loading it takes time and 30 MB.

    return open_checked(bundle, lanes=lanes, threads=threads)


OPENERS = {"lite-cpu": _open_lite_cpu, "onnx": _open_onnx}


class _Fallback(Runtime):
    """Uses the first of several runtimes that works, and moves on if that one stops working."""

    def __init__(self, kinds: list[str], start: Callable[[str], Runtime]) -> None:
        self._kinds = kinds
        self._start = start
        self._switching = threading.Lock()
        self._current = self._start_next()
        self.lanes = self._current.lanes

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._current.name

    @property
    def description(self) -> str:  # type: ignore[override]
        return self._current.description

    @property
    def preparing(self) -> bool:  # type: ignore[override]
        return self._current.preparing

    def prepare(self, shape: tuple[int, ...]) -> None:
        self._attempt(lambda runtime: runtime.prepare(shape))

    def infer(self, batch: NDArray[Any]) -> Tensors:
        return self._attempt(lambda runtime: runtime.infer(batch))

    def close(self) -> None:
        self._kinds.clear()
        self._current.close()

    def _start_next(self) -> Runtime:
        while True:
            try:
                return self._start(self._kinds.pop(0))
            except ModelError as error:
                if not self._kinds:
                    raise
                log.warning("%s Using %s instead.", error, self._kinds[0])

    def _attempt(self, action: Callable[[Runtime], T]) -> T:
        while True:
            runtime = self._current
            try:
                return action(runtime)
            except ModelError as error:
                with self._switching:
                    if runtime is not self._current:
                        continue
                    if not self._kinds:
                        raise
                    log.warning("%s Using %s instead.", error, self._kinds[0])
                    self.degraded = str(error)
                    self._current = self._start_next()
                    runtime.close()
