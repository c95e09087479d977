"""Opening the runtime that was asked for, or the best one that works."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from edge_app.board import npu
from edge_app.bundles.bundle import Bundle
from edge_app.bundles.decoders import Tensors
from edge_app.core.errors import ModelError
from edge_app.runtime.base import Runtime, usable_cores
from edge_app.runtime.lite import LiteRuntime
from edge_app.runtime.lite_install import find_lite
from edge_app.runtime.target import AscendSettings, Target

log = logging.getLogger(__name__)
T = TypeVar("T")

_QUANTISED = "The model is quantised, and MindSpore Lite and the NPU need a float export."


def open_runtime(
    bundle: Bundle,
    name: str = "auto",
    ascend: AscendSettings | None = None,
    *,
    max_workers: int = 2,
) -> Runtime:
    """A runtime asked for by name never falls back; `auto` does, and says why."""
    ascend = ascend or AscendSettings()
    cores = usable_cores()
    # Two one-thread workers do more than one with two threads, and each costs about 200 MB.
    workers, threads = min(cores, max_workers), min(max(cores // 3, 1), 4)

    def start(kind: str) -> Runtime:
        if kind == "onnx":
            from edge_app.runtime.onnx import open_checked  # Loading it takes time and 30 MB.

            runtime: Runtime = open_checked(bundle, workers=workers, threads=threads)
        elif kind == "ascend":
            _require_npu(ascend.device_id)
            runtime = LiteRuntime(bundle, _require_lite(), Target(ascend))
        else:
            target = Target(threads=threads, is_foreign=not bundle.spec.architecture)
            runtime = LiteRuntime(bundle, _require_lite(), target, workers=workers)
        log.info("%s runs on %s.", bundle.name, runtime.description)
        return runtime

    if name != "auto":
        return start(name)
    kinds = ["ascend"] if npu.has_npu(ascend.device_id) else []
    return _Fallback(
        [*kinds, "lite-cpu", *([] if bundle.is_mindir else ["onnx"])],
        start,
        bool(bundle.spec.quantised),
    )


def _require_lite() -> Path:
    python = find_lite()
    if python is None:
        raise ModelError("MindSpore Lite is not installed. Run: python -m edge_app install-lite.")
    return python


def _require_npu(device_id: int) -> None:
    if not npu.has_npu(device_id):
        raise ModelError(
            f"There is no Ascend NPU at {npu.device_node(device_id)}. Use --runtime auto."
        )
    if not npu.cann_version():
        raise ModelError(f"CANN's environment is not set. Run: source {npu.CANN_SCRIPT}.")


class _Fallback(Runtime):
    """Uses the first of several runtimes that works, and moves on if that one stops working."""

    def __init__(
        self, kinds: list[str], start: Callable[[str], Runtime], is_quantised: bool
    ) -> None:
        self._is_quantised = is_quantised
        self._kinds = kinds
        self._start = start
        self._switching = threading.Lock()
        self._current = self._start_next()
        self.workers = self._current.workers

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
            kind = self._kinds.pop(0)
            try:
                return self._start(kind)
            except ModelError as error:
                if not self._kinds:
                    raise
                if kind == "ascend":  # A computer with no NPU, or no Lite, is not degraded.
                    self.degraded = str(error)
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
                    why = f"{error} {_QUANTISED}" if self._is_quantised else str(error)
                    log.warning("%s Using %s instead.", why, self._kinds[0])
                    # On a CPU, ONNX Runtime is where a quantised model belongs.
                    if runtime.name != "lite-cpu" or not self._is_quantised:
                        self.degraded = self.degraded or why
                    self._current = self._start_next()
                    runtime.close()
