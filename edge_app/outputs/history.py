"""Stores each event with a snapshot, counts arrivals, and hands events on to the senders."""

from __future__ import annotations

import datetime as dt
import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack

from edge_app.alerts.results import Event, Result
from edge_app.history.reading import hour_of
from edge_app.history.sender import OutboxSender
from edge_app.history.store import NewEvent, Store, StoreError
from edge_app.outputs.base import Output
from edge_app.outputs.drawing import as_jpeg
from edge_app.outputs.snapshot import snapshot

log = logging.getLogger(__name__)

COUNTS_SECONDS = 60.0
"""Counts are written this often at most, to spare the SD card."""
HOUSEKEEPING_SECONDS = 900.0
PRUNE_EVERY_EVENTS = 20


class History(Output):
    """`snapshots` is pixelated, plain or none. What is put on `cleanup` is closed last."""

    name = "history"
    hears_every_event = True
    is_product = True

    def __init__(self, store: Store, snapshots: str, senders: Sequence[OutboxSender]) -> None:
        self._store = store
        self._snapshots = snapshots
        self._senders = senders
        self.cleanup = ExitStack()
        self._events = 0
        self._saved_at = self._pruned_at = time.monotonic()
        try:
            self._keep_house()
        except StoreError as error:
            log.warning("%s Watching goes on, and it will be tried again.", error)

    def on_event(self, event: Event) -> None:
        subject = event.subject
        record = {
            "id": None,
            "time": event.time.isoformat(timespec="seconds"),
            "camera": event.result.camera,
            "rule": event.rule.name,
            "label": subject.label,
            "score": round(subject.score, 4),
            "box": subject.box and [round(edge, 1) for edge in subject.box],
        }
        jpeg = None
        if self._snapshots != "none":
            jpeg = as_jpeg(snapshot(event, pixelated=self._snapshots == "pixelated"))
        senders = [sender for sender in self._senders if event.rule.fires(sender.name)]
        try:
            self._store.add(
                NewEvent(record, event.time.timestamp(), jpeg, [c.name for c in senders])
            )
            log.info("[%s] event %d stored: %s", record["camera"], record["id"], record["rule"])
        finally:  # People are told even when the disk is full.
            for sender in senders:
                sender.send(record)
        self._events += 1
        if self._events % PRUNE_EVERY_EVENTS == 0:
            self._store.prune()

    def on_result(self, result: Result) -> None:
        for label in result.arrivals:
            self._store.count(hour_of(dt.datetime.now()), result.camera, label)

    def on_tick(self) -> None:
        now = time.monotonic()
        if now - self._pruned_at >= HOUSEKEEPING_SECONDS:
            self._pruned_at = now
            self._keep_house()
        elif self._store.has_unsaved and now - self._saved_at >= COUNTS_SECONDS:
            self._saved_at = now
            self._store.save()

    def close(self) -> None:
        with self.cleanup:
            self._store.save()

    def _keep_house(self) -> None:
        try:
            self._store.save()
        finally:
            self._store.prune()
