"""`--runtime auto`: the NPU whenever it works, and the CPU whenever it does not."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from numpy.typing import NDArray

from edge_app.bundles.decoders import Tensors
from edge_app.core.errors import ModelError, WatchError
from edge_app.core.waiting import POLL_SECONDS
from edge_app.runtime.base import Runtime

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 5.0, 300.0
"""The bounds of the exponential backoff between tries of an NPU that does not work."""
COMPILING = "It runs on the CPU while it is being compiled for the NPU."
_QUANTISED = "The model is quantised, and MindSpore Lite and the NPU need a float export."

Shape = tuple[int, ...]
Start = Callable[[str], Runtime]
T = TypeVar("T")


class NpuAbsentError(ModelError):
    """There is no device yet. Looking again costs nothing."""


class FirstThatWorks(Runtime):
    """Uses the first of several runtimes that works, and moves on if that one stops working."""

    def __init__(
        self, name: str, kinds: Sequence[str], start: Start, *, is_quantised: bool
    ) -> None:
        self._model_name = name
        self._kinds = list(kinds)
        self._start = start
        self._is_quantised = is_quantised
        self._switching = threading.Lock()
        self.current = self._start_next()
        self.workers = self.current.workers

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.current.name

    @property
    def description(self) -> str:  # type: ignore[override]
        return self.current.description

    @property
    def preparing(self) -> bool:  # type: ignore[override]
        return self.current.preparing

    def prepare(self, shape: Shape) -> None:
        self._attempt(lambda runtime: runtime.prepare(shape))

    def infer(self, batch: NDArray[Any]) -> Tensors:
        return self._attempt(lambda runtime: runtime.infer(batch))

    def close(self) -> None:
        self._kinds.clear()
        self.current.close()

    def _start_next(self) -> Runtime:
        while True:
            try:
                runtime = self._start(self._kinds.pop(0))
            except ModelError as error:  # A computer with no Lite is not degraded.
                if not self._kinds:
                    raise
                log.warning("%s Using %s instead.", error, self._kinds[0])
            else:
                log.info("%s runs on %s.", self._model_name, runtime.description)
                return runtime

    def _attempt(self, action: Callable[[Runtime], T]) -> T:
        while True:
            runtime = self.current
            try:
                return action(runtime)
            except ModelError as error:
                with self._switching:
                    if runtime is not self.current:
                        continue
                    if not self._kinds:
                        raise
                    why = f"{error} {_QUANTISED}" if self._is_quantised else str(error)
                    log.warning("%s Using %s instead.", why, self._kinds[0])
                    if not self._is_quantised:  # On a CPU, ONNX Runtime is where that belongs.
                        self.degraded = self.degraded or why
                    self.current = self._start_next()
                    runtime.close()


class NpuOrCpu(Runtime):
    """Brings one of `kinds` up on the NPU in a thread, and again after each failure.

    Calls wait for the first try. With `impatient`, as for a live camera, they go to the CPU rather
    than wait for a compiler.
    """

    def __init__(
        self,
        name: str,
        kinds: Sequence[str],
        start: Start,
        open_cpu: Callable[[], Runtime],
        *,
        impatient: bool,
    ) -> None:
        self.name, self.description = kinds[0], "the NPU"
        self._model_name = name
        self._kinds = kinds
        self._start = start
        self._open_cpu = open_cpu
        self._impatient = impatient
        self._lock = threading.RLock()
        self._npu: Runtime | None = None
        self._candidate: Runtime | None = None
        self._cpu: Runtime | None = None
        self._cpu_calls = 0
        self._wanted: set[Shape] = set()
        self._ready: set[Shape] = set()
        self._trying: threading.Thread | None = None
        self._failure = ""
        self._retry_at, self._retry_seconds = 0.0, FIRST_RETRY_SECONDS
        self._closed = False

    @property
    def degraded(self) -> str:  # type: ignore[override]
        return self._failure or (COMPILING if self._cpu and self._wanted - self._ready else "")

    @property
    def preparing(self) -> bool:  # type: ignore[override]
        cpu = self._cpu
        return cpu.preparing if cpu else bool(self._wanted - self._ready)

    def prepare(self, shape: Shape) -> None:
        self._run(shape, lambda runtime: runtime.prepare(shape))

    def infer(self, batch: NDArray[Any]) -> Tensors:
        return self._run(batch.shape, lambda runtime: runtime.infer(batch))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for runtime in filter(None, (self._candidate, self._npu, self._cpu)):
                runtime.close()
        if self._trying:  # An interrupted conversion clears its drafts away.
            self._trying.join(2)

    def _run(self, shape: Shape, action: Callable[[Runtime], T]) -> T:
        if npu := self._npu_for(shape):
            try:
                outcome = action(npu)
            except ModelError as error:
                with self._lock:
                    if npu is self._npu:
                        self._fail(str(error))
            else:
                self._release_cpu(npu)
                return outcome
        with self._lock:
            if self._closed:
                raise ModelError("The model has been closed.")
            cpu = self._cpu = self._cpu or self._open_cpu()
            self._cpu_calls += 1
        try:
            return action(cpu)
        finally:
            with self._lock:
                self._cpu_calls -= 1
                self.name, self.description = cpu.name, cpu.description

    def _release_cpu(self, npu: Runtime) -> None:
        with self._lock:
            if self._cpu and not self._cpu_calls and self._wanted <= self._ready:
                self._cpu.close()
                self._cpu = None
            if not self._cpu:
                self.name, self.description = npu.name, npu.description

    def _npu_for(self, shape: Shape) -> Runtime | None:
        while shape not in self._ready:
            with self._lock:
                self._wanted.add(shape)
                is_idle = not (self._trying and self._trying.is_alive())
                if is_idle and time.monotonic() >= self._retry_at and not self._closed:
                    self._trying = threading.Thread(target=self._bring_up, name="npu", daemon=True)
                    self._trying.start()
                is_slow = self._cpu or (self._candidate and self._candidate.converting)
            if self._failure or self._closed or (self._impatient and is_slow):
                return None
            time.sleep(POLL_SECONDS)
        return self._npu

    def _bring_up(self) -> None:
        errors: list[WatchError] = []
        in_use = self._npu
        for kind in [in_use.name] if in_use else self._kinds:
            try:
                runtime = self._candidate = in_use or self._start(kind)
                shapes = set(self._wanted)
                for shape in () if self._closed else shapes:
                    runtime.prepare(shape)
            except Exception as error:  # Whoever is waiting must hear of any failure.
                errors.append(error if isinstance(error, WatchError) else ModelError(repr(error)))
                if self._candidate:
                    self._candidate.close()
                self._candidate = None
                continue
            with self._lock:
                if self._closed:
                    return runtime.close()
                if in_use is not self._npu:  # It has failed meanwhile.
                    return None
                for earlier in errors:
                    log.warning("%s Using %s instead.", earlier, kind)
                if not in_use:
                    log.info("%s runs on %s.", self._model_name, runtime.description)
                self._npu, self._ready, self._failure = runtime, shapes, ""
            return None
        with self._lock:
            is_absent = all(isinstance(error, NpuAbsentError) for error in errors)
            return self._fail(" ".join(dict.fromkeys(map(str, errors))), backs_off=not is_absent)

    def _fail(self, reason: str, *, backs_off: bool = True) -> None:
        if reason != self._failure and not self._closed:
            log.warning("%s %s runs on the CPU until the NPU works.", reason, self._model_name)
        if self._npu:
            self._npu.close()
        self._failure, self._npu, self._candidate, self._ready = reason, None, None, set()
        self._retry_at = time.monotonic() + self._retry_seconds
        if backs_off:
            self._retry_seconds = min(2 * self._retry_seconds, LONGEST_RETRY_SECONDS)
