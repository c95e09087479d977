"""Stores each event with its pictures, keeps the counts, and hands events on to the senders."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from edge_app.alerts.results import Result
from edge_app.config import EventSettings
from edge_app.history.reading import Attachment
from edge_app.history.sender import OutboxSender
from edge_app.history.store import NewEvent, Store, StoreError
from edge_app.outputs.base import Output
from edge_app.outputs.drawing import as_jpeg
from edge_app.outputs.messages import Event, Evidence
from edge_app.outputs.snapshot import snapshot

log = logging.getLogger(__name__)

COUNTS_SECONDS = 60.0
"""Counts are written this often at most, to spare the SD card."""
RETRY_SECONDS = 5.0
HOUSEKEEPING_SECONDS = 900.0
PRUNE_EVERY_EVENTS = 20
CLEAN_QUALITY = 92


@dataclass(frozen=True)
class Recipient:
    sender: OutboxSender
    names: Sequence[str]
    """What a rule's `outputs` may call it."""
    is_person: bool = False
    """A person gets snapshots, and is spared events during a mute."""

    def wants(self, event: Event) -> bool:
        return any(map(event.fires, self.names)) and not (self.is_person and event.muted)


class History(Output):
    """`cleanup` is closed last."""

    name = "history"
    hears_every_event = True
    is_product = True

    def __init__(
        self,
        store: Store,
        settings: EventSettings,
        recipients: Sequence[Recipient],
        cleanup: ExitStack,
    ) -> None:
        is_seen = settings.enabled or any(recipient.is_person for recipient in recipients)
        self._has_snapshots = is_seen and settings.snapshots != "none"
        self.wants_evidence = self._has_snapshots or settings.clean_frames
        self._store = store
        self._settings = settings
        self._recipients = recipients
        self._clips = None
        if settings.clips:
            from edge_app.outputs.clips import Clips  # It loads PyAV.

            clips = Clips(self._keep_clip, pixelated=settings.snapshots != "plain")
            self._clips = cleanup.enter_context(closing(clips))
        self._events = 0
        self._saved_at = self._pruned_at = time.monotonic()
        with suppress(StoreError):  # It shows as a problem, and is tried again.
            self._keep_house()
        self._cleanup = cleanup.pop_all()

    def takes(self, method: str) -> bool:
        return bool(self._clips) if method == "on_look" else super().takes(method)

    def problems(self) -> Iterator[tuple[str, str]]:
        yield self.name, self._store.problem or (self._clips.problem if self._clips else "")
        for recipient in self._recipients:
            yield recipient.sender.name, recipient.sender.problem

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
        senders = [recipient.sender for recipient in self._recipients if recipient.wants(event)]
        keys = [sender.key for sender in senders]
        if self._clips:
            self._clips.add_event(event.camera, record)
        try:
            self._store.add(NewEvent(record, event.time.timestamp(), self._pictures(event), keys))
            log.info("[%s] event %d stored: %s", event.camera, record["id"], event.rule)
        finally:  # People are told even when the disk is full.
            for sender in senders:
                sender.send(record)
        self._events += 1
        if self._events % PRUNE_EVERY_EVENTS == 0:
            self._store.prune()

    def on_look(self, result: Result, evidence: Evidence) -> None:
        if self._clips and not result.path:
            self._clips.add_frame(result.camera, result.seconds, evidence)

    def on_result(self, result: Result) -> None:
        for tally in result.tallies:
            self._store.count(result.camera, tally)
        if self._clips:
            self._clips.advance(result.camera, result.seconds, live=result.live)

    def on_tick(self) -> None:
        now, store = time.monotonic(), self._store
        if self._clips:
            self._clips.check()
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

    def _pictures(self, event: Event) -> dict[Attachment, bytes]:
        """The event matters more than its pictures, so no failure here may lose it."""
        pictures: dict[Attachment, bytes] = {}
        try:
            if event.evidence and self._has_snapshots:
                pixelated = self._settings.snapshots == "pixelated"
                pictures["snapshot"] = as_jpeg(
                    snapshot(event.evidence, event.box, pixelated=pixelated)
                )
            if event.evidence and self._settings.clean_frames:
                pictures["clean_frame"] = as_jpeg(event.evidence.frame.picture, CLEAN_QUALITY)
        except Exception as error:
            log.warning("[%s] An event has no snapshot: %s", event.camera, error)
        return pictures

    def _keep_clip(self, event_id: int, mp4: bytes) -> None:
        self._store.attach(event_id, "clip", mp4)
        self._store.prune()

    def _keep_house(self) -> None:
        try:
            self._store.save()
        finally:
            self._store.prune()
