"""Prints each alert and each fault, as it starts and as it ends."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from typing import TextIO

from edge_app.alerts.results import Result
from edge_app.alerts.rules import Rule
from edge_app.outputs.base import Output
from edge_app.outputs.messages import Status

log = logging.getLogger(__name__)


class Console(Output):
    name = "console"
    is_product = True

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._troubles: dict[str, str] = {}
        self._alerts: dict[str, list[str]] = {}
        self._frames: dict[str, int] = {}
        self._analysed = self._raised = 0

    def on_status(self, status: Status) -> None:
        for camera in status.cameras:
            trouble = camera.reason and f"{camera.state.upper()} {camera.reason}"
            before, self._troubles[camera.name] = self._troubles.get(camera.name, ""), trouble
            if trouble != before:
                over = "the fault is over" if before.startswith("FAULT") else "no longer degraded"
                self._say(camera.name, trouble or over)
            if camera.state == "fault":
                self._update(camera.name, camera.alerts)

    def on_result(self, result: Result) -> None:
        self._frames[result.camera] = result.index + 1
        self._analysed += result.analysed
        if result.path:
            self._alerts.pop(result.camera, None)  # Each picture gets a line of its own.
        self._update(
            result.camera,
            result.alerts,
            result.path or ("" if result.live else f"{result.seconds:.2f} s"),
        )

    def close(self) -> None:
        if self._frames:
            frames = sum(self._frames.values())
            log.info("Frames: %d. Analysed: %d. Alerts: %d.", frames, self._analysed, self._raised)

    def _update(self, camera: str, alerts: Sequence[Rule], where: str = "") -> None:
        before = self._alerts.get(camera, [])
        now = self._alerts[camera] = [rule.name for rule in alerts if rule.fires(self.name)]
        for name in before:
            if name not in now:
                self._say(camera, f"cleared {name}", where)
        for name in now:
            if name not in before:
                self._raised += 1
                self._say(camera, f"ALERT {name}", where)

    def _say(self, camera: str, news: str, where: str = "") -> None:
        where = where or time.strftime("%Y-%m-%d %H:%M:%S")
        print(f"[{camera}] {where}: {news}", file=self._stream, flush=True)
