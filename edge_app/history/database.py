"""The SQLite file: its schema, its versions, and opening it."""

from __future__ import annotations

import logging
import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from edge_app.core.errors import WatchError

log = logging.getLogger(__name__)

FILE_NAME = "events.sqlite"
READER_WAIT_SECONDS, WRITER_WAIT_SECONDS = 5, 1
"""While the writer waits for someone else's long query, it keeps every new reader out."""

# MIGRATIONS[n] takes a file from version n to n + 1. Add to the list; never change an entry.
# Earlier releases refuse a newer version, so a change that they can ignore goes in ADDED_TABLES.
MIGRATIONS = [
    """
    CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        time TEXT NOT NULL,
        unix_time REAL NOT NULL,
        running_seconds REAL NOT NULL,
        camera TEXT NOT NULL,
        rule TEXT NOT NULL,
        label TEXT NOT NULL,
        score REAL NOT NULL,
        box TEXT NOT NULL
    );
    CREATE INDEX events_by_time ON events (unix_time);
    CREATE TABLE snapshots (
        event_id INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE,
        jpeg BLOB NOT NULL
    );
    CREATE TABLE outbox (
        event_id INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
        destination TEXT NOT NULL,
        PRIMARY KEY (event_id, destination)
    ) WITHOUT ROWID;
    CREATE TABLE counts (
        hour TEXT NOT NULL,
        camera TEXT NOT NULL,
        label TEXT NOT NULL,
        count INTEGER NOT NULL,
        PRIMARY KEY (hour, camera, label)
    ) WITHOUT ROWID;
    CREATE TABLE odometer (running_seconds REAL NOT NULL);
    INSERT INTO odometer VALUES (0);
    """,
]
_OF_AN_EVENT = "event_id INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE"
ADDED_TABLES = {
    "tallies": "hour TEXT NOT NULL, camera TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, "
    "count INTEGER NOT NULL, PRIMARY KEY (hour, camera, kind, name)",
    "clips": f"{_OF_AN_EVENT}, mp4 BLOB NOT NULL",
    "clean_frames": f"{_OF_AN_EVENT}, jpeg BLOB NOT NULL",
    "wrong_events": _OF_AN_EVENT,
    "lost_cameras": "destination TEXT, camera TEXT, PRIMARY KEY (destination, camera)",
}
"""A release that is rolled back to still opens a file that has these."""
_FIRST_TALLIES = """
    INSERT INTO tallies SELECT substr(time, 1, 13) || ':00', camera, 'event', rule, count(*)
    FROM events GROUP BY 1, 2, 4
"""
NOTICE_RULE = ""
"""Marks a row of `events` that tells of a camera lost or back. It lasts until it is delivered."""


def open_for_writing(folder: Path) -> sqlite3.Connection:
    """Create the file or bring it up to date. Only its owner and group may read it."""
    path = folder / FILE_NAME
    folder.mkdir(parents=True, exist_ok=True)
    os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o640))
    database = sqlite3.connect(path, WRITER_WAIT_SECONDS, check_same_thread=False)
    try:
        version = _version(database, path)
        if version == 0:
            database.execute("PRAGMA auto_vacuum = FULL")
        # Not WAL: that would need write access for every reader, and writes here are rare.
        database.executescript(
            "PRAGMA journal_mode = TRUNCATE; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
        )
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            script += _first_id(folder) if number == 1 else ""
            database.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
        _add_tables(database, "main")
        database.execute("CREATE INDEX IF NOT EXISTS notices ON events (id) WHERE rule = ''")
    except BaseException:
        database.close()
        raise
    return database


def set_aside(folder: Path) -> None:
    """Keep a damaged file under another name, so that a new history can begin."""
    path = folder / FILE_NAME
    with suppress(OSError):
        aside = path.replace(folder / f"damaged-{time.time_ns()}-{FILE_NAME}")
        log.warning("%s is damaged. It is kept as %s, and a new history begins.", path, aside.name)


def _first_id(folder: Path) -> str:
    """SQL that starts the ids above any that a damaged file can have given out.

    Receivers drop an id that they have seen, and the damaged file cannot say where it got to.
    """
    damaged = len(list(folder.glob(f"damaged-*-{FILE_NAME}")))
    start = max(int(time.time()), 10**9) + 10**9 * damaged
    return f"INSERT INTO sqlite_sequence VALUES ('events', {start})" if damaged else ""


def open_for_reading(folder: Path) -> sqlite3.Connection:
    """Opened read-write where that is allowed, so that SQLite can undo an interrupted write."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise WatchError(f"There is no history in {folder}. A live camera starts one.")
    database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", READER_WAIT_SECONDS, uri=True)
    try:
        if _version(database, path) == 0:
            raise WatchError(f"There is no history in {folder} yet.")
        _add_tables(database, "temp")
    except BaseException:
        database.close()
        raise
    return database


def _version(database: sqlite3.Connection, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise WatchError(f"{path} was written by a newer release. Upgrade AIpro Watch.")
    return version


def _add_tables(database: sqlite3.Connection, schema: str) -> None:
    """A reader, which may not write to the file, makes those that it lacks in `temp`."""
    present = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    for name in ADDED_TABLES.keys() - present:
        first_rows = _FIRST_TALLIES if name == "tallies" else ""
        database.executescript(
            f"BEGIN; CREATE TABLE {schema}.{name} ({ADDED_TABLES[name]}); {first_rows}; COMMIT;"
        )
