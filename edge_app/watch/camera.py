"""One camera's part in the loop: from its models' answers to a result and its events."""

from __future__ import annotations

import datetime as dt
import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edge_app.alerts.engine import AlertEngine, Decision, Models
from edge_app.alerts.results import Result
from edge_app.alerts.rulebook import Rulebook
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
from edge_app.tasks.segment import Segmentation
from edge_app.watch.health import Health
from edge_app.watch.scheduler import Scheduled, Scheduler
from edge_app.watch.workers import ModelWorker

log = logging.getLogger(__name__)

RATE_WINDOW_FRAMES = 30


class Camera:
    """A camera that is at fault has no alerts, and neither has one before `follow`."""

    def __init__(
        self,
        name: str,
        feed: Feed,
        workers: Sequence[ModelWorker],
        *,
        min_per_second: float,
        clock: Clock = time.monotonic,
    ) -> None:
        self.name = name
        self.feed = feed
        self.health = Health(feed, workers, min_per_second, clock)
        self._runtime = workers[0].model.runtime
        self._clock = clock
        self._workers = workers
        self._scheduler = Scheduler(feed, workers)
        self._engine = AlertEngine(self._models(), Rulebook())
        self._rulebook = Rulebook()
        self._last_looks: dict[str, tuple[FeedFrame, Look[Any]]] = {}
        self._finish_times: deque[float] = deque(maxlen=RATE_WINDOW_FRAMES)

    @property
    def done(self) -> bool:
        return self._scheduler.done

    def follow(self, rulebook: Rulebook) -> None:
        """The workers must have taken it first."""
        self._rulebook = rulebook.for_camera(self.name)
        self._engine.follow(self._models(), self._rulebook)
        self._scheduler.look_again()
        rules = self._rulebook.rules
        self._scheduler.zones = {
            name: list({rule.zone for rule in rules if rule.zone and rule.reads(name, spec.labels)})
            for name, (spec, _) in self._models().items()
            if spec.task == "classify"
        }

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

    def evidence(self, models: Sequence[str]) -> Evidence:
        """The newest frame that these looked at, with whatever any model has seen."""
        item = max((self._last_looks[name][0] for name in models), key=lambda item: item.index)
        labels = {label for rule in self._rulebook.rules for label in rule.labels}
        boxes, region = [], None
        for _, look in self._last_looks.values():
            if isinstance(seen := look.prediction, Detections):
                boxes += seen.xyxy.tolist()
            elif isinstance(seen, Segmentation):
                wanted = [n for n, label in enumerate(seen.class_names) if label in labels]
                region = np.isin(seen.class_map, wanted)
        return Evidence(item.frame, item.background, boxes, region)

    def _models(self) -> Models:
        return {worker.name: (worker.model.spec, worker.thresholds) for worker in self._workers}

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
            decision = Decision(
                decision.observations, tallies=[t for t in decision.tallies if t.kind != "event"]
            )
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
            rulebook=self._rulebook,
            alerts=decision.alerts,
            broken=decision.broken,
            standings=decision.standings,
            tallies=decision.tallies,
            latency_seconds=time.monotonic() - frame.arrived,
            frames_per_second=(len(self._finish_times) - 1)
            / max(now - self._finish_times[0], 1e-6),
        )
        return result, [self._event(rule, subject, clock) for rule, subject in decision.triggered]

    def _event(self, rule: Rule, subject: Subject, clock: dt.datetime) -> Event:
        """Its picture is the frame that the model looked at, which need not be the newest."""
        return Event(
            clock.astimezone(),
            self.name,
            rule.name,
            subject.best_of(rule.labels),
            subject.score_for(rule.labels),
            subject.box,
            rule.outputs,
            self.evidence([subject.model]),
        )
