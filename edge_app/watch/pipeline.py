"""The camera loop: source, preprocess, runtime, task, alerts, outputs.

Sources decode in their own threads, models work in theirs, and so does each output. This loop
only passes frames between them, so nothing that is slow or broken can stop it.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from edge_app.alerts.rulebook import Rulebook
from edge_app.core.waiting import Waker
from edge_app.outputs.controls import Mute
from edge_app.outputs.dispatch import Dispatcher
from edge_app.outputs.messages import Status
from edge_app.watch.camera import Camera
from edge_app.watch.rule_editor import RuleEditor
from edge_app.watch.workers import ModelWorker

IDLE_SECONDS = 0.2
TICK_SECONDS = 1.0
STATUS_SECONDS = 0.2
"""Cameras are asked how they are this often at most. A change of alerts is told at once."""


class Pipeline:
    """With `wait_for_cameras`, a camera that is missing at the start is a fault, not an error."""

    def __init__(
        self,
        cameras: Sequence[Camera],
        workers: Sequence[ModelWorker],
        outputs: Dispatcher,
        waker: Waker,
        editor: RuleEditor,
        mute: Mute,
        *,
        wait_for_cameras: bool,
    ) -> None:
        self.editor = editor
        self._rulebook: Rulebook | None = None
        self._mute = mute
        self._cameras = cameras
        self._turns = deque(cameras)
        self._workers = workers
        self._outputs = outputs
        self._waker = waker
        self._wait_for_cameras = wait_for_cameras
        self._status = Status()

    def run(self) -> None:
        """Watch until every source has ended, or until `stop`. Raises a file's error at the end."""
        for camera in self._cameras:
            camera.feed.start()
        self._publish_status()
        ticked_at = asked_at = 0.0
        is_busy = False
        while not self._waker.is_stopping and not all(camera.done for camera in self._cameras):
            if not is_busy:
                self._waker.wait(IDLE_SECONDS)
            if self.editor.current is not self._rulebook:
                self._follow(self.editor.current)
            self._publish_results()
            is_busy = self._start_frames()
            now = time.monotonic()
            if now - asked_at >= STATUS_SECONDS:
                asked_at = now
                self._check_start()
                self._publish_status()
            if now - ticked_at >= TICK_SECONDS:
                ticked_at = now
                self._outputs.tick()
        self._publish_status()
        for camera in self._cameras:
            if camera.done and camera.feed.error:
                raise camera.feed.error

    def stop(self) -> None:
        """Safe in any thread, and in a signal handler."""
        self._waker.stop()

    def _follow(self, rulebook: Rulebook) -> None:
        self._rulebook = rulebook
        for worker in self._workers:
            worker.follow(rulebook)
        for camera in self._cameras:
            camera.follow(rulebook)
        self._outputs.rules(rulebook)

    def _start_frames(self) -> bool:
        """Offer each camera a turn. One that takes it goes to the back, so they share fairly."""
        served = [camera for camera in self._turns if camera.start_frame()]
        for camera in served:
            self._turns.remove(camera)
            self._turns.append(camera)
        return bool(served)

    def _publish_results(self) -> None:
        for number, camera in enumerate(self._cameras):
            for frame, result, events in camera.finished():
                told = self._status.cameras[number]
                if told.state in ("starting", "preparing") or told.alerts != tuple(result.alerts):
                    self._publish_status()
                if result.analysed:
                    self._outputs.look(result, partial(camera.evidence, result.analysed_by))
                for event in events:
                    self._outputs.event(replace(event, muted=bool(self._mute.seconds_left)))
                self._outputs.frame(frame, result)

    def _publish_status(self) -> None:
        runtimes = {worker.name: worker.model.runtime for worker in self._workers}
        models = ((name, runtime.degraded) for name, runtime in runtimes.items())
        status = Status(
            tuple(camera.check() for camera in self._cameras),
            tuple((name, runtime.name) for name, runtime in runtimes.items()),
            (*models, *self._outputs.problems(), ("rules", self.editor.problem)),
            any(camera.health.is_stalled for camera in self._cameras),
            bool(self._mute.seconds_left),
        )
        if status != self._status:
            self._status = status
            self._outputs.status(status)

    def _check_start(self) -> None:
        errors = [c.feed.error for c in self._cameras if c.feed.error and not c.feed.count]
        if not self._wait_for_cameras and len(errors) == len(self._cameras):
            raise errors[0]
