"""One camera's part in the loop: which frames go to which models, and what comes of them."""

from __future__ import annotations

import datetime as dt
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from copy import copy
from dataclasses import dataclass
from typing import Any

from edge_app.alerts.engine import AlertEngine
from edge_app.alerts.results import CameraStatus, Event, Result, State
from edge_app.alerts.rules import Rule
from edge_app.core.errors import WatchError
from edge_app.core.geometry import size_of
from edge_app.core.images import PictureError
from edge_app.sources.base import Frame
from edge_app.sources.feed import Feed, FeedFrame
from edge_app.watch.gate import Gate
from edge_app.watch.workers import Model

log = logging.getLogger(__name__)

MAX_PENDING_FRAMES = 12
STALLED_SECONDS = 120.0
RATE_WINDOW_FRAMES = 30


@dataclass(frozen=True)
class _Pending:
    arrival: FeedFrame
    jobs: dict[str, Future[Any]]


class Camera:
    """Frames go in by `start_frame`, and come out of `finished` in the same order."""

    def __init__(
        self, name: str, feed: Feed, models: Sequence[Model], rules: Sequence[Rule]
    ) -> None:
        self.name = name
        self.feed = feed
        self._models = models
        self._engine = AlertEngine(
            {model.name: (model.spec, model.thresholds) for model in models}, rules
        )
        self._next: FeedFrame | None = None
        self._pending: deque[_Pending] = deque()
        self._background_jobs: dict[str, Future[Any]] = {}
        self._due_seconds = {model.name: -math.inf for model in models}
        self._gate = Gate(searches=not self._engine.needs_every_movement)
        self._finish_times: deque[float] = deque(maxlen=RATE_WINDOW_FRAMES)
        self._model_faults: dict[str, str] = {}
        self._progress_at = time.monotonic()
        self._fault_reason = ""
        self.is_stalled = False

    @property
    def done(self) -> bool:
        return self.feed.exhausted and not self._next and not self._pending

    def check_health(self) -> None:
        """Notice a lost source or a stalled model. A camera that is blind has no alerts."""
        if not self._pending or any(model.runtime.preparing for model in self._models):
            self._progress_at = time.monotonic()
        self.is_stalled = time.monotonic() - self._progress_at > STALLED_SECONDS
        self.feed.replace_stuck_reader()
        self._fault_reason = (
            "A model has stopped answering." if self.is_stalled else self.feed.lost()
        )
        if self._fault_reason:
            self._engine.forget()

    def start_frame(self, wake: Callable[[], None]) -> bool:
        """Hand the next frame to the models that want it, if there is one and they have room."""
        every_frame = [model for model in self._models if not model.interval_seconds]
        if len(self._pending) >= MAX_PENDING_FRAMES or not all(
            model.has_room for model in every_frame
        ):
            return False
        if self.feed.drops or not self._next:
            self._next = self.feed.take() or self._next
        arrival = self._next
        if arrival is None:
            return False
        is_due, is_tracking = self._gate.is_due(arrival), self._engine.has_live_track
        # Whether anyone is in view depends on frames still with the models. A file always waits
        # for them, to replay the same way every time.
        is_sure = is_due or (is_tracking and self.feed.source.live)
        if not is_sure and any(pending.jobs for pending in self._pending):
            return False
        if wanted := is_due or is_tracking:
            self._gate.note_look(arrival)
        jobs = {model.name: model.submit(arrival.frame, wake) for model in every_frame if wanted}
        for model in self._models:
            if model.interval_seconds and self._is_due(model, arrival):
                self._due_seconds[model.name] = arrival.seconds + model.interval_seconds - 1e-6
                # A file waits for the answer, to replay the same way every time. A camera does not.
                waiting = self._background_jobs if self.feed.source.live else jobs
                waiting[model.name] = model.submit(arrival.frame, wake)
        self._pending.append(_Pending(arrival, jobs))
        self._next = None
        if not jobs:
            wake()
        return True

    def finished(self) -> Iterator[tuple[Frame, Result, list[Event]]]:
        while self._pending and all(job.done() for job in self._pending[0].jobs.values()):
            pending = self._pending.popleft()
            self._progress_at = time.monotonic()
            late = [name for name, job in self._background_jobs.items() if job.done()]
            jobs = {**pending.jobs, **{name: self._background_jobs.pop(name) for name in late}}
            try:
                findings = self._findings(jobs)
            except PictureError as error:  # A JPEG that was left for DVPP is decoded only now.
                log.warning("Skipped: %s", error)
                continue
            yield pending.arrival.frame, *self._conclude(pending.arrival, findings)

    def status(self) -> CameraStatus:
        """How things stood at the last `check_health`."""
        reason = (
            self._fault_reason
            or next(iter(self._model_faults.values()), "")
            or self.feed.bad_picture
        )
        state: State = "watching" if self._finish_times else "starting"
        if self.done:
            return CameraStatus(self.name, "ended")
        if reason:
            state = "fault"
        elif any(model.runtime.preparing for model in self._models):
            state = "preparing"
        return CameraStatus(self.name, state, reason, tuple(self._engine.alerts))

    def _is_due(self, model: Model, arrival: FeedFrame) -> bool:
        if arrival.frame.path:
            return True
        return (
            arrival.seconds >= self._due_seconds[model.name]
            and model.name not in self._background_jobs
        )

    def _findings(self, jobs: dict[str, Future[Any]]) -> dict[str, Any]:
        findings = {}
        for name, job in jobs.items():
            try:
                findings[name] = job.result()
                self._model_faults.pop(name, None)
            except WatchError as error:
                if (
                    isinstance(error, PictureError)
                    or not self.feed.source.live
                    or not self._finish_times
                ):
                    raise
                self._model_faults[name] = str(error)
                self._engine.forget_model(name)
        return findings

    def _conclude(self, arrival: FeedFrame, findings: dict[str, Any]) -> tuple[Result, list[Event]]:
        frame, now, clock = arrival.frame, time.monotonic(), dt.datetime.now()
        self._finish_times.append(now)
        result = Result(
            self.name,
            arrival.index,
            arrival.seconds,
            self._models[0].runtime.name,
            live=self.feed.source.live,
            path=str(frame.path) if frame.path else None,
            analysed=bool(findings),
            latency_seconds=now - frame.arrived,
            frames_per_second=(len(self._finish_times) - 1)
            / max(now - self._finish_times[0], 1e-6),
        )
        triggered = self._engine.update(findings, size_of(frame.content), result, clock.time())
        return result, [
            Event(rule, copy(subject), clock.astimezone(), result, frame)
            for rule, subject in triggered
        ]
