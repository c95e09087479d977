"""Delivers events to one destination, in order, however long that is away."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from edge_app.core.errors import WatchError
from edge_app.core.waiting import sleep_unless
from edge_app.history.reading import Record
from edge_app.history.store import Store, StoreError

log = logging.getLogger(__name__)

MAX_WAITING = 10_000
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 30.0
CLOSE_SECONDS = 3.0


class OutboxSender:
    """`deliver` raises WatchError to be tried again. What is undelivered survives a restart.

    Delivery is at least once: after a crash an event can come twice, with the same id.
    """

    def __init__(self, name: str, store: Store, deliver: Callable[[Record], None]) -> None:
        self.name = name
        self._store = store
        self._deliver = deliver
        self._waiting: deque[Record] = deque(maxlen=MAX_WAITING)
        with suppress(StoreError):
            self._waiting.extend(store.undelivered(name))
        self._changed = threading.Condition()
        self._closing = False
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def send(self, record: Record) -> None:
        with self._changed:
            self._waiting.append(record)
            self._changed.notify()

    def close(self) -> None:
        """Give what is waiting a last, short chance."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(CLOSE_SECONDS)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing)
                if not self._waiting:
                    return
                record = self._waiting.popleft()
            if not self._persist_with(record):
                return
            with suppress(StoreError):
                self._store.mark_delivered(record, self.name)

    def _persist_with(self, record: Record) -> bool:
        retry_seconds = FIRST_RETRY_SECONDS
        while True:
            try:
                self._deliver(record)
                return True
            except WatchError as error:
                if retry_seconds == FIRST_RETRY_SECONDS:
                    log.warning("%s Events are kept until it answers.", error)
            if sleep_unless(lambda: self._closing, retry_seconds):
                return False
            retry_seconds = min(2 * retry_seconds, LONGEST_RETRY_SECONDS)
