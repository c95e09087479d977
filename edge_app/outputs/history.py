"""Stores each event with a snapshot, counts arrivals, and hands events on to the senders."""

from __future__ import annotations

import datetime as dt
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress

from edge_app.alerts.results import Result
from edge_app.history.reading import hour_of
from edge_app.history.sender import OutboxSender
from edge_app.history.store import NewEvent, Store, StoreError
from edge_app.outputs.base import Output
from edge_app.outputs.drawing import as_jpeg
from edge_app.outputs.messages import Event
from edge_app.outputs.snapshot import snapshot

log = logging.getLogger(__name__)

COUNTS_SECONDS = 60.0
"""Counts are written this often at most, to spare the SD card."""
RETRY_SECONDS = 5.0
HOUSEKEEPING_SECONDS = 900.0
PRUNE_EVERY_EVENTS = 20


class History(Output):
    """`snapshots` is pixelated, plain or none. `cleanup` is closed last."""

    name = "history"
    hears_every_event = True
    is_product = True

    def __init__(
        self, store: Store, snapshots: str, senders: Sequence[OutboxSender], cleanup: ExitStack
    ) -> None:
        self.wants_evidence = snapshots != "none"
        self._store = store
        self._snapshots = snapshots
        self._senders = senders
        self._events = 0
        self._saved_at = self._pruned_at = time.monotonic()
        with suppress(StoreError):  # It shows as a problem, and is tried again.
            self._keep_house()
        self._cleanup = cleanup.pop_all()

    def problems(self) -> Iterator[tuple[str, str]]:
        yield self.name, self._store.problem
        for sender in self._senders:
            yield sender.name, sender.problem

    def on_event(self, event: Event) -> None:
        record = {
            "id": None,
            "time": event.time.isoformat(timespec="seconds"),
            "camera": event.camera,
            "rule": event.rule,
            "label": event.label,
            "score": round(event.confidence, 4),
            "box": event.box and [round(edge, 1) for edge in event.box],
        }
        senders = [sender for sender in self._senders if event.fires(sender.name)]
        new = NewEvent(record, event.time.timestamp(), self._jpeg(event), [s.key for s in senders])
        try:
            self._store.add(new)
            log.info("[%s] event %d stored: %s", event.camera, record["id"], event.rule)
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
        now, store = time.monotonic(), self._store
        if now - self._pruned_at >= HOUSEKEEPING_SECONDS:
            self._pruned_at = now
            self._keep_house()
        elif now - self._saved_at >= (RETRY_SECONDS if store.has_failed else COUNTS_SECONDS):
            self._saved_at = now
            store.check_disk()
            if store.has_unsaved or store.has_failed:
                store.save()

    def close(self) -> None:
        with self._cleanup:
            self._store.save()

    def _jpeg(self, event: Event) -> bytes | None:
        """The event matters more than its picture, so no failure here may lose it."""
        if not event.evidence:
            return None
        try:
            pixelated = self._snapshots == "pixelated"
            return as_jpeg(snapshot(event.evidence, event.box, pixelated=pixelated))
        except Exception as error:
            log.warning("[%s] An event has no snapshot: %s", event.camera, error)
            return None

    def _keep_house(self) -> None:
        try:
            self._store.save()
        finally:
            self._store.prune()
