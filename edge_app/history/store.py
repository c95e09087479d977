"""Writing the history, and keeping it within its limits."""

from __future__ import annotations

import json
import shutil
import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from edge_app.alerts.standing import Tally
from edge_app.config import EventSettings
from edge_app.core.errors import WatchError
from edge_app.history.database import FILE_NAME, open_for_writing, set_aside
from edge_app.history.reading import (
    ATTACHMENT_TABLES,
    EVENT_COLUMNS,
    MAX_ID,
    Attachment,
    Reader,
    Record,
    TallyKey,
    as_record,
    hour_of,
)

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
    attachments: Mapping[Attachment, bytes]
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
        self._counts: Counter[TallyKey] = Counter()
        self.changes = 0
        """Grows whenever there is something new to read."""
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

    def open(self) -> None:
        """Create the file or bring it up to date. A failure shows as the `problem`."""
        with suppress(StoreError), self._lock, self._transaction():
            pass

    def add(self, event: NewEvent) -> None:
        with self._lock:
            self._unsaved.append(event)
        self.save()

    def count(self, camera: str, tally: Tally) -> None:
        """It reaches the disk at the next `save`."""
        if self._settings.enabled:
            with self._counting:
                self._counts[hour_of(tally.clock), camera, tally.kind, tally.name] += tally.change
                self.changes += 1

    def reader(self) -> Reader:
        """One that sees the counts that are not saved yet, too."""
        return Reader(self.folder, self._unsaved_counts())

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved or self._counts)

    def _unsaved_counts(self) -> Counter[TallyKey]:
        with self._counting:
            return self._counts.copy()

    def save(self) -> None:
        """Write all that is waiting, in one transaction."""
        with self._lock:
            now, counts = time.monotonic(), self._unsaved_counts()
            with self._transaction() as database:
                elapsed = now - self._odometer_read_at
                database.execute(
                    "UPDATE odometer SET running_seconds = running_seconds + ?", (elapsed,)
                )
                ids = [self._insert(database, event) for event in self._unsaved]
                _add_counts(database, counts)
                self._drop_delivered(database)
            for event_id in ids:
                self._unsaved.popleft().record["id"] = event_id
            with self._counting:
                self._counts.subtract(counts)
                self._counts = Counter({key: n for key, n in self._counts.items() if n})
                self.changes += bool(ids)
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

    def mark_delivered(self, records: Sequence[Record], destination: str) -> None:
        with self._lock:
            for event in self._unsaved:
                if any(event.record is record for record in records):
                    event.destinations.remove(destination)
            if saved := [(record["id"], destination) for record in records if record["id"]]:
                with self._transaction() as database:
                    database.executemany(
                        "DELETE FROM outbox WHERE event_id = ? AND destination = ?", saved
                    )
                    self._drop_delivered(database)

    def attach(self, event_id: int, kind: Attachment, content: bytes) -> None:
        """Nothing happens if the event has gone, or the disk is nearly full."""
        if not self.check_disk():
            self._change(
                f"INSERT INTO {ATTACHMENT_TABLES[kind]} SELECT id, ? FROM events WHERE id = ?",
                *(content, event_id),
            )

    def delete(self, event_id: int) -> bool:
        """With its pictures, and its place in the outbox. Says whether there was such an event."""
        return bool(self._change("DELETE FROM events WHERE id = ?", min(event_id, MAX_ID)))

    def mark_wrong(self, event_id: int, is_wrong: bool) -> bool:
        """Says whether that was there to be done."""
        mark = "INSERT OR REPLACE INTO wrong_events SELECT id FROM events WHERE id = ?"
        unmark = "DELETE FROM wrong_events WHERE event_id = ?"
        return bool(self._change(mark if is_wrong else unmark, min(event_id, MAX_ID)))

    def lost_cameras(self, destination: str) -> set[str]:
        """Those that it has been told are lost."""
        with self._lock, self._transaction() as database:
            sql = "SELECT camera FROM lost_cameras WHERE destination = ?"
            return {camera for (camera,) in database.execute(sql, (destination,))}

    def set_lost(self, destination: str, camera: str, is_lost: bool) -> None:
        lose = "INSERT OR IGNORE INTO lost_cameras VALUES (?, ?)"
        find = "DELETE FROM lost_cameras WHERE destination = ? AND camera = ?"
        self._change(lose if is_lost else find, destination, camera)

    def prune(self) -> None:
        """Drop what is too old, then what is over the size limit, then pictures on a full disk.

        An event must be old by the clock and by the app's own running time, so a clock that
        jumps ahead deletes nothing. A disk that something else has filled costs no events.
        """
        keep_seconds = self._settings.keep_days * 86400
        self._change(
            "DELETE FROM events WHERE unix_time < ? AND running_seconds < "
            "(SELECT running_seconds FROM odometer) - ?",
            *(time.time() - keep_seconds, keep_seconds),
        )
        for _ in range(MAX_PRUNE_ROUNDS):
            if (self.folder / FILE_NAME).stat().st_size > self._settings.max_megabytes * _MB:
                tables = ["events"]
            elif self.check_disk():
                tables = ["clips", "clean_frames", "snapshots"]
            else:
                return
            if not any(map(self._drop_oldest, tables)):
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
        passing = "rule = ''" if self._settings.enabled else "1"
        database.execute(
            f"DELETE FROM events WHERE {passing} AND id NOT IN (SELECT event_id FROM outbox)"
        )

    def _drop_oldest(self, table: str) -> int:
        oldest = f"SELECT rowid FROM {table} ORDER BY rowid LIMIT {PRUNE_ROWS}"
        return self._change(f"DELETE FROM {table} WHERE rowid IN ({oldest})")

    def _change(self, sql: str, *values: object) -> int:
        with self._lock, self._transaction() as database:
            rows = database.execute(sql, values).rowcount
        with self._counting:
            self.changes += rows
        return rows

    def _insert(self, database: sqlite3.Connection, event: NewEvent) -> int | None:
        event_id = database.execute(
            "INSERT INTO events SELECT NULL, :time, :unix_time, running_seconds, :camera, :rule, "
            ":label, :score, :box FROM odometer",
            {**event.record, "unix_time": event.unix_time, "box": json.dumps(event.record["box"])},
        ).lastrowid
        if event.attachments and not self.check_disk():
            for kind, content in event.attachments.items():
                table = ATTACHMENT_TABLES[kind]
                database.execute(f"INSERT INTO {table} VALUES (?, ?)", (event_id, content))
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


def _add_counts(database: sqlite3.Connection, counts: Mapping[TallyKey, int]) -> None:
    for (hour, camera, kind, name), count in counts.items():
        table, key = (
            ("counts", {"hour": hour, "camera": camera, "label": name})
            if kind == "arrival"
            else ("tallies", {"hour": hour, "camera": camera, "kind": kind, "name": name})
        )
        database.execute(
            f"INSERT INTO {table} VALUES ({'?, ' * len(key)}?) ON CONFLICT ({', '.join(key)}) "
            "DO UPDATE SET count = count + excluded.count",
            (*key.values(), count),
        )
