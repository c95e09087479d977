"""A bundle, opened and ready to look at frames."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from edge_app.alerts.states import Thresholds
from edge_app.bundles.bundle import Bundle
from edge_app.preprocess.cpu import Resizer
from edge_app.runtime.base import Runtime, usable_cores
from edge_app.sources.base import Frame
from edge_app.tasks import TASKS


class Model:
    """Runs a task in threads of its own, so that a slow model never holds up another.

    With `per_second` it looks at only some frames.
    """

    def __init__(
        self,
        name: str,
        bundle: Bundle,
        runtime: Runtime,
        resize: Resizer,
        thresholds: Thresholds,
        per_second: float | None = None,
    ) -> None:
        self.name = name
        self.spec = bundle.spec
        self.runtime = runtime
        self.thresholds = thresholds
        self.interval_seconds = 1 / per_second if per_second else 0.0
        self._task = TASKS[bundle.spec.task](bundle.spec, runtime, thresholds.decoded, resize)
        # One frame more than the runtime can serve, to preprocess while the others infer. With no
        # core to spare it waits in the queue, where a thread finds it without having to be woken.
        self._capacity = runtime.workers + 1
        self._pool = ThreadPoolExecutor(min(self._capacity, usable_cores()), name)
        self._running: set[Future[Any]] = set()

    @property
    def has_room(self) -> bool:
        return len(self._running) < self._capacity

    def submit(self, frame: Frame, on_done: Callable[[], None]) -> Future[Any]:
        job = self._pool.submit(self._task, frame.content)
        self._running.add(job)
        job.add_done_callback(self._running.discard)
        job.add_done_callback(lambda _: on_done())
        return job

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self.runtime.close()
        # An interrupted conversion clears its drafts away.
        wait(self._running.copy(), timeout=2)
