"""Carries messages to the outputs, each in a thread of its own, and notices those that fail."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from edge_app.alerts.results import Result
from edge_app.alerts.rulebook import Rulebook
from edge_app.core.errors import WatchError
from edge_app.outputs.base import Output
from edge_app.outputs.messages import Event, Evidence, Status
from edge_app.sources.base import Frame

log = logging.getLogger(__name__)

BACKLOGS = {
    "on_rules": 1,
    "on_status": 256,
    "on_event": 10_000,
    "on_result": 1024,
    "on_look": 4,
    "on_frame": 8,
    "on_tick": 1,
}
"""How many messages of each kind may wait for one output."""
MAX_EVIDENCE_FRAMES = 8
"""Waiting events hold at most this many frames between them. Those beyond go without."""
CLOSE_SECONDS = 5.0
POLL_SECONDS = 0.1
STUCK_SECONDS = 10.0
PROBLEM_SECONDS = 10.0
"""A failure shows for this long, so that one which comes and goes does not flicker."""


class Dispatcher:
    """An output that falls behind loses its oldest messages, and holds up nothing else.

    The exception is while `blocking()` holds, in a run over files: that waits for the outputs that
    are its product, and fails if they do.
    """

    def __init__(self, outputs: Sequence[Output], *, blocking: Callable[[], bool]) -> None:
        self._queues = [
            _OutputQueue(output, blocking if output.is_product else lambda: False)
            for output in outputs
        ]
        self._problems: dict[str, str] = {}

    def rules(self, rulebook: Rulebook) -> None:
        for queue in self._queues:
            queue.send("on_rules", rulebook)

    def look(self, result: Result, evidence: Callable[[], Evidence]) -> None:
        for queue in self._queues:
            if queue.wants("on_look"):
                queue.send("on_look", result, evidence(), about=result.camera)

    def status(self, status: Status) -> None:
        for queue in self._queues:
            queue.send("on_status", status)

    def event(self, event: Event) -> None:
        for queue in self._queues:
            if queue.output.hears_every_event or event.fires(queue.output.name):
                queue.send_event(event)

    def frame(self, frame: Frame, result: Result) -> None:
        for queue in self._queues:
            queue.send("on_result", result)
            queue.send("on_frame", frame, result, about=result.camera)

    def tick(self) -> None:
        for queue in self._queues:
            queue.send("on_tick")

    def problems(self) -> tuple[tuple[str, str], ...]:
        """Each output's name, with what keeps it from doing its job, or else "". Logs changes."""
        problems: dict[str, str] = {}
        for queue in self._queues:
            for name, words in ((queue.output.name, queue.problem), *queue.output.problems()):
                problems[name] = problems.get(name) or words
        for name, words in problems.items():
            if words != self._problems.get(name, ""):
                log.warning(
                    "The %s output %s", name, f"is degraded: {words}" if words else "works again."
                )
        self._problems = problems
        return tuple(problems.items())

    def close(self) -> None:
        """Let each output finish, all at once, so that a hung one cannot leave a pin on."""
        for queue in self._queues:
            queue.send("close")
        deadline = time.monotonic() + CLOSE_SECONDS
        for queue in self._queues:
            while queue.thread.is_alive() and (queue.is_blocking() or time.monotonic() < deadline):
                queue.thread.join(POLL_SECONDS)
        self.problems()
        for queue in self._queues:
            if queue.failure:
                raise queue.failure


class _OutputQueue:
    def __init__(self, output: Output, is_blocking: Callable[[], bool]) -> None:
        self.output = output
        self.is_blocking = is_blocking
        self.failure: WatchError | None = None
        self._wanted = {*filter(output.takes, BACKLOGS), "close"}
        self._limits = {**BACKLOGS, "close": 1}
        if not output.keeps_every_frame:
            self._limits["on_frame"] = 1
        self._waiting: deque[tuple[tuple[str, str], tuple[Any, ...]]] = deque()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._evidence_frames: Counter[int] = Counter()
        self._changed = threading.Condition()
        self._busy_since = math.inf
        self._error, self._error_at = "", -math.inf
        self.thread = threading.Thread(target=self._work, name=output.name, daemon=True)
        self.thread.start()

    @property
    def problem(self) -> str:
        now = time.monotonic()
        if now - self._busy_since > STUCK_SECONDS and not self.is_blocking():
            return "It is stuck."
        return self._error if now - self._error_at < PROBLEM_SECONDS else ""

    def wants(self, method: str) -> bool:
        return method in self._wanted

    def send_event(self, event: Event) -> None:
        if "on_event" not in self._wanted:
            return
        with self._changed:
            if event.evidence and self.output.wants_evidence:
                frames, frame = self._evidence_frames, id(event.evidence.frame)
                if self._wait_for(lambda: frame in frames or len(frames) < MAX_EVIDENCE_FRAMES):
                    frames[frame] += 1
                    return self.send("on_event", event)
            self.send("on_event", replace(event, evidence=None))

    def send(self, method: str, *arguments: Any, about: str = "") -> None:
        if method not in self._wanted:
            return
        if self.failure and method != "close":
            raise self.failure
        kind = method, about
        with self._changed:
            if not self._wait_for(lambda: self._counts[kind] < self._limits[method]):
                self._take(next(n for n, (other, _) in enumerate(self._waiting) if other == kind))
                if self._limits[method] > 1 and method != "on_look":
                    self._note("It cannot keep up, so some of its messages were dropped")
            self._counts[kind] += 1
            self._waiting.append((kind, arguments))
            self._changed.notify_all()

    def _wait_for(self, has_room: Callable[[], bool]) -> bool:
        while not has_room() and self.is_blocking():
            self._changed.wait(POLL_SECONDS)
        return has_room()

    def _take(self, position: int) -> tuple[str, tuple[Any, ...]]:
        kind, arguments = self._waiting[position]
        del self._waiting[position]
        self._counts[kind] -= 1
        if kind[0] == "on_event" and arguments[0].evidence:
            self._evidence_frames -= Counter([id(arguments[0].evidence.frame)])
        return kind[0], arguments

    def _work(self) -> None:
        method = ""
        while method != "close":
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                method, arguments = self._take(0)
                self._changed.notify_all()
            self._call(method, arguments)
            del arguments  # It may hold a frame.

    def _call(self, method: str, arguments: tuple[Any, ...]) -> None:
        self._busy_since = time.monotonic()
        try:
            getattr(self.output, method)(*arguments)
        except Exception as error:
            words = str(error).rstrip(".") or repr(error)
            if self.is_blocking():
                name = self.output.name
                self.failure = self.failure or WatchError(f"The {name} output failed: {words}.")
            else:
                self._note(words)
        self._busy_since = math.inf

    def _note(self, error: str) -> None:
        self._error, self._error_at = f"{error}.", time.monotonic()
