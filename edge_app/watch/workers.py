"""A model's threads in the loop, so that a slow model never holds up another."""

from __future__ import annotations

import statistics
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

from edge_app.alerts.rulebook import Rulebook
from edge_app.alerts.states import Look, Thresholds
from edge_app.alerts.subjects import Polygon
from edge_app.core.geometry import bounding_rect, size_of
from edge_app.core.images import pixels_of
from edge_app.core.waiting import Clock
from edge_app.model import Model
from edge_app.runtime.base import usable_cores
from edge_app.sources.sampling import FeedFrame

Job = Future[Look[Any]]

TIMED_JOBS = 5


class ModelWorker:
    """Serves every camera. With `per_second` it looks that often, whatever moves."""

    def __init__(
        self,
        model: Model,
        thresholds: Thresholds,
        on_done: Callable[[], None],
        *,
        per_second: float | None = None,
        clock: Clock = time.monotonic,
    ) -> None:
        self.model = model
        self.name = model.name
        self.thresholds = thresholds
        self.per_second = per_second
        self._task = model.task
        self._on_done = on_done
        self._clock = clock
        # One frame more than the runtime can serve, to preprocess while the others infer. With no
        # core to spare it waits in the queue, where a thread finds it without having to be woken.
        self._capacity = model.runtime.workers + 1
        self._pool = ThreadPoolExecutor(min(self._capacity, usable_cores()), self.name)
        self._running: dict[Job, float] = {}
        self._prepared_at = clock()
        self._job_seconds: deque[float] = deque(maxlen=TIMED_JOBS)

    def follow(self, rulebook: Rulebook) -> None:
        """Decode down to the lowest score that these rules can use."""
        rules = [rule for rule in rulebook.rules if rule.reads(self.name, self.model.spec.labels)]
        self.thresholds = self.thresholds.under(rules)
        if self.thresholds.decoded != self._task.min_score:
            self._task = replace(self._task, min_score=self.thresholds.decoded)

    @property
    def has_room(self) -> bool:
        return len(self._running) < self._capacity

    @property
    def has_answered(self) -> bool:
        return bool(self._job_seconds)

    def silent_seconds(self) -> float:
        """How long its oldest job has waited, not counting a conversion."""
        now = self._clock()
        if self.model.runtime.preparing:
            self._prepared_at = now
        return now - max(min(self._running.copy().values(), default=now), self._prepared_at)

    def usual_seconds(self) -> float:
        """How long an answer takes, by its last few."""
        return statistics.median(self._job_seconds.copy() or [0])

    def best_rate(self) -> float:
        """The most frames a second that it could analyse."""
        seconds = self.usual_seconds() if len(self._job_seconds) == TIMED_JOBS else 0
        return min(self.model.runtime.workers / max(seconds, 1e-6), self.per_second or 1e6)

    def submit(self, item: FeedFrame, zones: Sequence[Polygon], earlier: Job | None) -> Job:
        """`earlier` is one of the same camera's jobs, which this one waits for and builds on."""
        job = self._pool.submit(self._look, item, zones, earlier)
        self._running[job] = self._clock()
        job.add_done_callback(self._finish)
        return job

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self.model.close()
        # An interrupted conversion clears its drafts away.
        wait(list(self._running.copy()), timeout=2)

    def _look(self, item: FeedFrame, zones: Sequence[Polygon], earlier: Job | None) -> Look[Any]:
        memory = earlier.result().memory if earlier and not earlier.exception() else None
        started, content, task = self._clock(), item.frame.content, self._task
        size = size_of(content)
        prediction, memory = task.follow(content, item.seconds, memory)
        in_zones = {
            zone: task(pixels_of(content)[bounding_rect(zone, size).slices]) for zone in zones
        }
        self._job_seconds.append(self._clock() - started)
        return Look(prediction, size, item.seconds, in_zones, memory)

    def _finish(self, job: Job) -> None:
        del self._running[job]
        self._on_done()
