"""From the outbox to a service, within its rate limit."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from edge_app.core.errors import WatchError
from edge_app.core.schema import Language
from edge_app.core.waiting import Clock
from edge_app.history.reading import Record
from edge_app.outputs.notify.sentences import describe
from edge_app.outputs.notify.service import Service

log = logging.getLogger(__name__)

MAX_SINGLY = 3
"""If more are waiting, they go as one summary."""
TRIES_WITH_PICTURE = 2
"""After these, it is also tried without, since a server may take only text."""


class Notifier:
    """`snapshot_of` gives an event's JPEG by its id."""

    def __init__(
        self,
        service: Service,
        language: Language,
        snapshot_of: Callable[[int], bytes | None],
        clock: Clock = time.monotonic,
    ) -> None:
        self._service = service
        self._language = language
        self._snapshot_of = snapshot_of
        self._clock = clock
        self._tokens, self._filled_at = float(service.pace.burst), clock()
        self._failures = 0
        self._is_finishing = False

    def finish(self) -> None:
        """What is waiting goes now, as one message."""
        self._is_finishing = True

    def deliver(self, waiting: Sequence[Record]) -> int:
        (burst, interval_seconds), now = self._service.pace, self._clock()
        self._tokens = min(self._tokens + (now - self._filled_at) / interval_seconds, burst)
        self._filled_at = now
        if self._tokens < 1 and not self._is_finishing:
            return 0
        is_burst = len(waiting) > min(MAX_SINGLY, self._tokens) or self._is_finishing
        records = waiting if is_burst else waiting[:1]
        text, jpeg = describe(records, self._language), self._picture_for(records)
        try:
            self._send(text, jpeg)
        except WatchError as error:
            self._failures += 1
            if not jpeg or self._failures <= TRIES_WITH_PICTURE:
                raise
            self._send(text, None)
            log.warning("%s It took it without the snapshot.", error)
        else:
            self._failures = 0
        return len(records)

    def _send(self, text: str, jpeg: bytes | None) -> None:
        self._tokens -= 1
        self._service.send(text, jpeg)

    def _picture_for(self, records: Sequence[Record]) -> bytes | None:
        """The newest event's."""
        events = [record["id"] for record in records if record["id"] and record["rule"]]
        if events and self._service.takes_pictures:
            with suppress(WatchError):  # The words matter more.
                return self._snapshot_of(events[-1])
        return None
