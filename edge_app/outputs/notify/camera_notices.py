"""Tells people of a camera that stays lost, and of its return."""

from __future__ import annotations

import datetime as dt
import time
from contextlib import suppress

from edge_app.core.waiting import Clock
from edge_app.history.database import NOTICE_RULE
from edge_app.history.reading import Record
from edge_app.history.sender import OutboxSender
from edge_app.history.store import NewEvent, Store, StoreError
from edge_app.outputs.base import Output
from edge_app.outputs.messages import Status
from edge_app.outputs.notify.sentences import BACK, LOST

STEADY_SECONDS = 5.0
"""A camera is back once it has been watching for this long, or for `lost_seconds` if less."""


class CameraNotices(Output):
    """Who has been told of a loss is stored, since a restart is the usual cure for one."""

    def __init__(
        self, sender: OutboxSender, store: Store, lost_seconds: float, clock: Clock = time.monotonic
    ) -> None:
        self.name = sender.name
        self._sender = sender
        self._store = store
        self._waits = {LOST: lost_seconds, BACK: min(lost_seconds, STEADY_SECONDS)}
        self._clock = clock
        self._since: dict[str, tuple[str | None, float]] = {}
        self._is_muted = False
        self._told_lost: set[str] = set()
        with suppress(StoreError):
            self._told_lost = store.lost_cameras(sender.key)

    def on_status(self, status: Status) -> None:
        self._is_muted = status.muted
        for camera in status.cameras:
            news = {"fault": LOST, "watching": BACK, "degraded": BACK}.get(camera.state)
            if camera.name not in self._since or self._since[camera.name][0] != news:
                self._since[camera.name] = news, self._clock()

    def on_tick(self) -> None:
        for camera, (news, since) in self._since.items():
            untold = BACK if camera in self._told_lost else LOST
            if news == untold and self._clock() - since >= self._waits[news] and not self._is_muted:
                self._told_lost ^= {camera}
                now = dt.datetime.now().astimezone()
                record = notice(camera, news, now)
                try:
                    self._store.add(NewEvent(record, now.timestamp(), {}, [self._sender.key]))
                    self._store.set_lost(self._sender.key, camera, news == LOST)
                finally:
                    self._sender.send(record)


def notice(camera: str, news: str, now: dt.datetime) -> Record:
    return {
        "id": None,
        "time": now.isoformat(timespec="seconds"),
        "camera": camera,
        "rule": NOTICE_RULE,
        "label": news,
        "score": 0,
        "box": None,
    }
