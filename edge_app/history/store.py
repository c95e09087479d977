"""Writing the history, and keeping it within its limits."""

from __future__ import annotations

import json
import shutil
import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from edge_app.config import EventSettings
from edge_app.core.errors import WatchError
from edge_app.history.database import FILE_NAME, open_for_writing, set_aside
from edge_app.history.reading import EVENT_COLUMNS, Record, as_record

MAX_UNSAVED = 200
PRUNE_ROWS = 25
MAX_PRUNE_ROUNDS = 400
_MB = 10**6


class StoreError(WatchError):
    """The history cannot be written just now."""


@dataclass(frozen=True)
class NewEvent:
    record: Record
    """Its id is None until it is saved."""
    unix_time: float
    jpeg: bytes | None
    destinations: list[str]
    """Who has yet to be told."""


class Store:
    """Safe to use from several threads. What cannot be saved now is kept for the next try.

    Where the history is turned off it is only an outbox, and keeps an event until it is delivered.
    """

    def __init__(self, folder: Path, settings: EventSettings) -> None:
        self.folder = folder
        self._settings = settings
        self._lock = threading.Lock()
        """Held while writing, which may wait for the disk or for another program."""
        self._counting = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._unsaved: deque[NewEvent] = deque(maxlen=MAX_UNSAVED)
        self._counts: Counter[tuple[str, str, str]] = Counter()
        self._odometer_read_at = time.monotonic()
        self._failure = ""
        self._was_disk_low = False

    @property
    def problem(self) -> str:
        is_short = self._was_disk_low and self._settings.enabled
        return self._failure or ("The disk is nearly full, so snapshots go." if is_short else "")

    @property
    def has_failed(self) -> bool:
        return bool(self._failure)

    def add(self, event: NewEvent) -> None:
        with self._lock:
            self._unsaved.append(event)
        self.save()

    def count(self, hour: str, camera: str, label: str) -> None:
        """Count one arrival. It reaches the disk at the next `save`."""
        if self._settings.enabled:
            with self._counting:
                self._counts[hour, camera, label] += 1

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved or self._counts)

    def unsaved_counts(self) -> Counter[tuple[str, str, str]]:
        with self._counting:
            return self._counts.copy()

    def save(self) -> None:
        """Write all that is waiting, in one transaction."""
        with self._lock:
            now, counts = time.monotonic(), self.unsaved_counts()
            with self._transaction() as database:
                elapsed = now - self._odometer_read_at
                database.execute(
                    "UPDATE odometer SET running_seconds = running_seconds + ?", (elapsed,)
                )
                ids = [self._insert(database, event) for event in self._unsaved]
                database.executemany(
                    "INSERT INTO counts VALUES (?, ?, ?, ?) ON CONFLICT (hour, camera, label) "
                    "DO UPDATE SET count = count + excluded.count",
                    [(*key, count) for key, count in counts.items()],
                )
                self._drop_delivered(database)
            for event_id in ids:
                self._unsaved.popleft().record["id"] = event_id
            with self._counting:
                self._counts -= counts
            self._odometer_read_at, self._failure = now, ""

    def claim(self, is_mine: Callable[[str], bool], destination: str) -> list[Record]:
        """The undelivered events whose destination `is_mine`, filed under this one from now on."""
        with self._lock, self._transaction() as database:
            for (other,) in database.execute("SELECT DISTINCT destination FROM outbox").fetchall():
                if other != destination and is_mine(other):
                    database.execute(
                        "UPDATE OR REPLACE outbox SET destination = ? WHERE destination = ?",
                        (destination, other),
                    )
            rows = database.execute(
                f"SELECT {', '.join(EVENT_COLUMNS)} FROM outbox JOIN events ON id = event_id "
                "WHERE destination = ? ORDER BY id",
                (destination,),
            )
            return [as_record(row) for row in rows]

    def mark_delivered(self, record: Record, destination: str) -> None:
        with self._lock:
            for event in self._unsaved:
                if event.record is record:
                    event.destinations.remove(destination)
                    return
            with self._transaction() as database:
                database.execute(
                    "DELETE FROM outbox WHERE event_id = ? AND destination = ?",
                    (record["id"], destination),
                )
                self._drop_delivered(database)

    def prune(self) -> None:
        """Drop what is too old, then what is over the size limit, then snapshots on a full disk.

        An event must be old by the clock and by the app's own running time, so a clock that
        jumps ahead deletes nothing. A disk that something else has filled costs no events.
        """
        keep_seconds = self._settings.keep_days * 86400
        self._delete(
            "events WHERE unix_time < ? AND running_seconds < (SELECT running_seconds FROM "
            "odometer) - ?",
            *(time.time() - keep_seconds, keep_seconds),
        )
        for _ in range(MAX_PRUNE_ROUNDS):
            if (self.folder / FILE_NAME).stat().st_size > self._settings.max_megabytes * _MB:
                table = "events"
            elif self.check_disk():
                table = "snapshots"
            else:
                return
            if not self._delete(
                f"{table} WHERE rowid IN (SELECT rowid FROM {table} ORDER BY rowid LIMIT "
                f"{PRUNE_ROWS})"
            ):
                return

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
                self._database = None

    def check_disk(self) -> bool:
        """Whether it is nearly full."""
        with suppress(OSError):
            free_bytes = shutil.disk_usage(self.folder).free
            self._was_disk_low = free_bytes < self._settings.min_free_megabytes * _MB
        return self._was_disk_low

    def _drop_delivered(self, database: sqlite3.Connection) -> None:
        if not self._settings.enabled:
            database.execute("DELETE FROM events WHERE id NOT IN (SELECT event_id FROM outbox)")

    def _delete(self, clause: str, *values: float) -> int:
        with self._lock, self._transaction() as database:
            return database.execute(f"DELETE FROM {clause}", values).rowcount

    def _insert(self, database: sqlite3.Connection, event: NewEvent) -> int | None:
        event_id = database.execute(
            "INSERT INTO events SELECT NULL, :time, :unix_time, running_seconds, :camera, :rule, "
            ":label, :score, :box FROM odometer",
            {**event.record, "unix_time": event.unix_time, "box": json.dumps(event.record["box"])},
        ).lastrowid
        if event.jpeg and not self.check_disk():
            database.execute("INSERT INTO snapshots VALUES (?, ?)", (event_id, event.jpeg))
        database.executemany(
            "INSERT INTO outbox VALUES (?, ?)", [(event_id, to) for to in event.destinations]
        )
        return event_id

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        path = self.folder / FILE_NAME
        try:
            self._database = self._database or open_for_writing(self.folder)
            with self._database:
                yield self._database
        except (sqlite3.Error, OSError) as error:
            if self._database:
                self._database.close()
                self._database = None
            if type(error) is sqlite3.DatabaseError:  # Its subclasses are passing troubles.
                set_aside(self.folder)
            self._failure = f"Cannot write {path}: {error}."
            raise StoreError(self._failure) from error
