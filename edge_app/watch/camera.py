"""One camera's part in the loop: from its models' answers to a result and its events."""

from __future__ import annotations

import datetime as dt
import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from edge_app.alerts.engine import AlertEngine, Decision
from edge_app.alerts.results import Result
from edge_app.alerts.rules import Rule
from edge_app.alerts.states import Look
from edge_app.alerts.subjects import Subject
from edge_app.core.detections import Detections
from edge_app.core.errors import WatchError
from edge_app.core.images import PictureError
from edge_app.core.waiting import Clock
from edge_app.outputs.messages import CameraStatus, Event, Evidence
from edge_app.sources.base import Frame
from edge_app.sources.feed import Feed
from edge_app.sources.sampling import FeedFrame
from edge_app.sources.tampering import FROZEN
from edge_app.watch.health import Health
from edge_app.watch.scheduler import Scheduled, Scheduler
from edge_app.watch.workers import ModelWorker

log = logging.getLogger(__name__)

RATE_WINDOW_FRAMES = 30


class Camera:
    """A camera that is at fault has no alerts."""

    def __init__(
        self,
        name: str,
        feed: Feed,
        workers: Sequence[ModelWorker],
        rules: Sequence[Rule],
        *,
        min_per_second: float,
        clock: Clock = time.monotonic,
    ) -> None:
        self.name = name
        self.feed = feed
        self.health = Health(feed, workers, min_per_second, clock)
        self._runtime = workers[0].model.runtime
        self._clock = clock
        zones = {
            worker.name: list(
                {r.zone for r in rules if r.zone and r.reads(worker.name, worker.model.spec.labels)}
            )
            for worker in workers
            if worker.model.spec.task == "classify"
        }
        self._scheduler = Scheduler(feed, workers, zones)
        self._engine = AlertEngine({w.name: (w.model.spec, w.thresholds) for w in workers}, rules)
        self._last_looks: dict[str, tuple[FeedFrame, Look[Any]]] = {}
        self._finish_times: deque[float] = deque(maxlen=RATE_WINDOW_FRAMES)

    @property
    def done(self) -> bool:
        return self._scheduler.done

    def start_frame(self) -> bool:
        return self._scheduler.start_frame(
            is_tracking=self._engine.is_tracking, sees_object=self._engine.sees_object
        )

    def finished(self) -> Iterator[tuple[Frame, Result, list[Event]]]:
        for scheduled in self._scheduler.finished():
            try:
                looks = self._collect(scheduled)
            except PictureError as error:  # A JPEG that was left for DVPP is decoded only now.
                if not self.feed.source.live:
                    log.warning("Skipped: %s", error)
                continue
            yield scheduled.item.frame, *self._conclude(scheduled.item, looks)

    def check(self) -> CameraStatus:
        """Notice whatever has gone wrong, and say how things stand."""
        if self.done:
            return CameraStatus(self.name, "ended")
        self.feed.replace_stuck_reader()
        state, reason = self.health.check()
        if state == "fault":
            self._engine.forget()
        for name in self.health.failed_models:
            self._engine.forget_model(name)
        return CameraStatus(self.name, state, reason, tuple(self._engine.alerts))

    def _collect(self, scheduled: Scheduled) -> dict[str, Look[Any]]:
        looks = {}
        for name, (item, job) in scheduled.jobs.items():
            try:
                looks[name] = job.result()
            except WatchError as error:
                can_wait = self.feed.source.live and self.health.has_analysed
                if isinstance(error, PictureError) or not can_wait:
                    raise
                self.health.model_errors[name] = str(error)
            else:
                self.health.model_errors.pop(name, None)
                self._last_looks[name] = item, looks[name]
        return looks

    def _conclude(self, item: FeedFrame, looks: dict[str, Look[Any]]) -> tuple[Result, list[Event]]:
        frame, now, clock = item.frame, self._clock(), dt.datetime.now()
        decision = self._engine.update(looks, item.seconds, clock, at_once=frame.path is not None)
        if item.is_sample:
            self.health.note_sample(analysed=bool(looks))
        # A lit face in a dark room shows that the camera can see.
        can_see = self._engine.sees_object and item.flaw != FROZEN
        self.health.flaw = "" if can_see else item.flaw
        if self.health.blindness:
            decision = Decision(decision.observations, (), ())
        self._finish_times.append(now)
        result = Result(
            self.name,
            item.index,
            item.seconds,
            self._runtime.name,
            live=self.feed.source.live,
            path=str(frame.path) if frame.path else None,
            observations=decision.observations,
            analysed_by=tuple(looks),
            alerts=decision.alerts,
            latency_seconds=time.monotonic() - frame.arrived,
            frames_per_second=(len(self._finish_times) - 1)
            / max(now - self._finish_times[0], 1e-6),
        )
        return result, [self._event(rule, subject, clock) for rule, subject in decision.triggered]

    def _event(self, rule: Rule, subject: Subject, clock: dt.datetime) -> Event:
        """Its picture is the frame that the model looked at, which need not be the newest."""
        item, look = self._last_looks[subject.model]
        boxes = look.prediction.xyxy.tolist() if isinstance(look.prediction, Detections) else []
        return Event(
            clock.astimezone(),
            self.name,
            rule.name,
            subject.best_of(rule.labels),
            subject.score_for(rule.labels),
            subject.box,
            rule.outputs,
            Evidence(item.frame, item.background, boxes, subject.region),
        )
