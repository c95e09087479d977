"""The outbox: delivers events to one destination, in order, however long that is away."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice

from edge_app.core.errors import WatchError
from edge_app.core.files import short_hash
from edge_app.core.waiting import POLL_SECONDS, sleep_unless
from edge_app.history.reading import Record
from edge_app.history.store import Store, StoreError

log = logging.getLogger(__name__)

MAX_WAITING = 10_000
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 30.0
"""The bounds of the exponential backoff."""
CLOSE_SECONDS = 3.0
MAX_OFFERED = 1000
NOT_YET_SECONDS = 0.2

Deliver = Callable[[Sequence[Record]], int]
"""Is offered the oldest events that wait, and says how many of them it has delivered."""


def one_by_one(deliver: Callable[[Record], None]) -> Deliver:
    def deliver_first(records: Sequence[Record]) -> int:
        deliver(records[0])
        return 1

    return deliver_first


class OutboxSender:
    """`deliver` raises an error to be tried again. What is undelivered survives a restart.

    Delivery is at least once: after a crash an event can come twice, with the same id.

    Several instances of the app may share a store. An earlier run's events are this sender's if
    they were for the same `address`, or are from the same configuration file, its `owner`.
    """

    def __init__(
        self,
        name: str,
        store: Store,
        deliver: Deliver,
        *,
        address: str,
        owner: str | None = None,
    ) -> None:
        self.name = name
        self.key = " ".join((name, short_hash(address), short_hash(owner or address)))
        """What the store files its events under."""
        self._store = store
        self._deliver = deliver
        self._waiting: deque[Record] = deque(maxlen=MAX_WAITING)
        self._failure = ""
        self._delivered_at = 0.0
        self._has_loaded = self._closing = False
        self._changed = threading.Condition()
        self._load()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str:
        is_dead = not (self._thread.is_alive() or self._closing)
        return "Its deliveries have stopped." if is_dead else self._failure

    def send(self, record: Record) -> None:
        with self._changed:
            self._waiting.append(record)
            self._changed.notify()

    def close(self) -> None:
        """Go on for as long as events are being taken, and give up soon once they are not."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._delivered_at = time.monotonic()
        while self._thread.is_alive() and time.monotonic() - self._delivered_at < CLOSE_SECONDS:
            self._thread.join(POLL_SECONDS)
        if self._waiting:
            log.warning("%d events have not reached the %s.", len(self._waiting), self.name)

    def _is_mine(self, key: str) -> bool:
        """The first release filed events under the bare name."""
        (name, *theirs), (_, *ours) = key.split(" "), self.key.split(" ")
        return name == self.name and (not theirs or any(a == b for a, b in zip(theirs, ours)))

    def _load(self) -> None:
        with suppress(StoreError):  # It is tried again after the next delivery.
            earlier = self._store.claim(self._is_mine, self.key)
            with self._changed:
                known = {record["id"] for record in self._waiting}
                self._waiting.extendleft(r for r in reversed(earlier) if r["id"] not in known)
            self._has_loaded = True

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing)
                if not self._waiting:
                    return
            delivered = self._persist()
            if not delivered:
                return
            self._delivered_at = time.monotonic()
            with self._changed:
                for record in delivered:
                    if self._waiting[0] is record:  # Otherwise a flood has pushed it out.
                        self._waiting.popleft()
            with suppress(StoreError):
                self._store.mark_delivered(delivered, self.key)
            if not self._has_loaded:
                self._load()

    def _persist(self) -> Sequence[Record]:
        """Those that were delivered, which is none only if it is time to close."""
        retry_seconds = FIRST_RETRY_SECONDS
        while True:
            with self._changed:
                offered, is_last_try = list(islice(self._waiting, MAX_OFFERED)), self._closing
            try:
                if count := self._deliver(offered):
                    self._failure = ""
                    return offered[:count]
            except Exception as error:
                # Only our own messages are known to hold no secret.
                words = str(error) if isinstance(error, WatchError) else f"{type(error).__name__}."
                self._failure = f"{words} Events are kept until it answers."
                is_last_try = sleep_unless(lambda: self._closing, retry_seconds)
                retry_seconds = min(2 * retry_seconds, LONGEST_RETRY_SECONDS)
            else:
                sleep_unless(lambda: self._closing, NOT_YET_SECONDS)
            if is_last_try:
                return []
