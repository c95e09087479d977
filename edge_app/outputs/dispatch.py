"""Carries messages to the outputs, each in a thread of its own."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

from edge_app.alerts.results import Event, Result, Status
from edge_app.core.errors import WatchError
from edge_app.outputs.base import Output
from edge_app.sources.base import Frame

log = logging.getLogger(__name__)

BACKLOGS = {"on_status": 256, "on_event": 512, "on_result": 1024, "on_frame": 8, "on_tick": 1}
"""How many messages of each kind may wait for one output. Events and frames hold pictures,
but a crowd's events share one."""
CLOSE_SECONDS = 5.0
REPEAT_COMPLAINT_SECONDS = 300.0


class Dispatcher:
    """An output that falls behind loses its oldest messages, and holds up nothing else.

    The exception is a `blocking` run, over files: it waits for the outputs that are its product.
    """

    def __init__(self, outputs: Sequence[Output], *, blocking: bool) -> None:
        self._queues = [_OutputQueue(output, blocking and output.is_product) for output in outputs]

    def status(self, status: Status) -> None:
        for queue in self._queues:
            queue.send("on_status", status)

    def event(self, event: Event) -> None:
        for queue in self._queues:
            if queue.output.hears_every_event or event.rule.fires(queue.output.name):
                queue.send("on_event", event)

    def frame(self, frame: Frame, result: Result) -> None:
        for queue in self._queues:
            queue.send("on_result", result)
            queue.send("on_frame", frame, result, about=result.camera)

    def tick(self) -> None:
        for queue in self._queues:
            queue.send("on_tick")

    def close(self) -> None:
        """Let each output finish, all at once, so that a hung one cannot leave a pin on."""
        for queue in self._queues:
            queue.send("close")
        deadline = time.monotonic() + CLOSE_SECONDS
        for queue in self._queues:
            queue.thread.join(None if queue.blocking else max(deadline - time.monotonic(), 0))
        for queue in self._queues:
            if queue.failure:
                raise queue.failure


class _OutputQueue:
    def __init__(self, output: Output, blocking: bool) -> None:
        self.output = output
        self.blocking = blocking
        self.failure: WatchError | None = None
        self._wanted = {
            m for m in BACKLOGS if getattr(type(output), m) is not getattr(Output, m)
        } | {"close"}
        self._limits = {**BACKLOGS, "close": 1}
        if not output.keeps_every_frame:
            self._limits["on_frame"] = 1
        self._waiting: deque[tuple[tuple[str, str], tuple[Any, ...]]] = deque()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._changed = threading.Condition()
        self._complained_at = -REPEAT_COMPLAINT_SECONDS
        self.thread = threading.Thread(target=self._work, name=output.name, daemon=True)
        self.thread.start()

    def send(self, method: str, *arguments: Any, about: str = "") -> None:
        if method not in self._wanted:
            return
        if self.failure and method != "close":
            raise self.failure
        kind = method, about
        with self._changed:
            if self.blocking:
                self._changed.wait_for(lambda: self._counts[kind] < self._limits[method])
            if self._counts[kind] >= self._limits[method]:
                del self._waiting[
                    next(n for n, (other, _) in enumerate(self._waiting) if other == kind)
                ]
                if self._limits[method] > 1:
                    self._complain("it cannot keep up, so some of its messages were dropped")
            else:
                self._counts[kind] += 1
            self._waiting.append((kind, arguments))
            self._changed.notify_all()

    def _work(self) -> None:
        method = ""
        while method != "close":
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                kind, arguments = self._waiting.popleft()
                self._counts[kind] -= 1
                self._changed.notify_all()
            method = kind[0]
            try:
                getattr(self.output, method)(*arguments)
            except Exception as error:
                if self.blocking:
                    self.failure = self.failure or WatchError(
                        f"The {self.output.name} output failed: {error}"
                    )
                else:
                    self._complain(str(error) or repr(error))

    def _complain(self, reason: str) -> None:
        if time.monotonic() - self._complained_at >= REPEAT_COMPLAINT_SECONDS:
            self._complained_at = time.monotonic()
            log.warning("The %s output has a problem: %s", self.output.name, reason)
