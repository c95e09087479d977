"""Looking things up in the history, for the web page and for `edge_app events`."""

from __future__ import annotations

import csv
import datetime as dt
import io
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Optional

from pydantic import BeforeValidator, Field

from edge_app.core.errors import WatchError
from edge_app.core.schema import Settings
from edge_app.history.database import FILE_NAME, NOTICE_RULE, open_for_reading

Record = dict[str, Any]
TallyKey = tuple[str, str, str, str]
"""The hour, the camera, and a Tally's kind and name."""
Attachment = Literal["snapshot", "clip", "clean_frame"]

EVENT_COLUMNS = ("id", "time", "camera", "rule", "label", "score", "box")
COUNT_COLUMNS = ("hour", "camera", "label", "count")
ATTACHMENT_TABLES = {"snapshot": "snapshots", "clip": "clips", "clean_frame": "clean_frames"}
_FLAG_TABLES = {**ATTACHMENT_TABLES, "wrong": "wrong_events"}
PAGE_ROWS = 2000
MAX_ID = 2**63 - 1


def _parse_moment(text: object) -> dt.datetime:
    try:
        return dt.datetime.fromisoformat(str(text).replace("Z", "+00:00")).astimezone()
    except (ValueError, OverflowError):
        raise ValueError(f"'{text}' is not a time such as 2027-01-31 or 2027-01-31T08:00") from None


Moment = Annotated[dt.datetime, BeforeValidator(_parse_moment)]


class Query(Settings):
    camera: Optional[str] = Field(None, description="Only this camera.")
    rule: Optional[str] = Field(None, description="Only this rule.")
    label: Optional[str] = Field(None, description="Only this label.")
    wrong: Optional[bool] = Field(None, description="Only those that are marked wrong, or not.")
    since: Optional[Moment] = Field(
        None, description="From this time on; local unless it has an offset."
    )
    until: Optional[Moment] = Field(None, description="Before this time.")
    before: int = Field(MAX_ID, ge=0, le=MAX_ID, description="Only ids below this one, for paging.")
    limit: int = Field(MAX_ID, gt=0, le=MAX_ID, description="At most this many.")


class TallyRow(NamedTuple):
    period: str
    camera: str
    kind: str
    name: str
    total: int


def as_record(row: Sequence[Any]) -> Record:
    record = dict(zip(EVENT_COLUMNS, row))
    record["box"] = json.loads(record["box"])
    return record


class Reader:
    """Holds the file only for the length of each query, so that it never keeps the app waiting."""

    def __init__(self, folder: Path, unsaved_counts: Mapping[TallyKey, int] | None = None) -> None:
        self.folder = folder
        self._unsaved_counts = unsaved_counts or {}

    def events(self, query: Query) -> Iterator[Record]:
        """Newest first, by sequence number, since a board's clock may be wrong."""
        where, values = _conditions(
            {
                "camera = ?": query.camera,
                "rule = ?": query.rule,
                "rule != ?": NOTICE_RULE,
                "label = ?": query.label,
                "(id IN wrong_events) = ?": query.wrong,
                "unix_time >= ?": query.since and query.since.timestamp(),
                "unix_time < ?": query.until and query.until.timestamp(),
            }
        )
        flags = ", ".join(
            f"EXISTS (SELECT 1 FROM {table} WHERE event_id = id)" for table in _FLAG_TABLES.values()
        )
        before, left = query.before, query.limit
        while left:
            rows = self._rows(
                f"SELECT {', '.join(EVENT_COLUMNS)}, {flags} "
                f"FROM events NOT INDEXED WHERE {where} AND id < ? ORDER BY id DESC LIMIT ?",
                *(*values, before, min(left, PAGE_ROWS)),
            )
            for row in rows:
                has = map(bool, row[len(EVENT_COLUMNS) :])
                yield {**as_record(row), **dict(zip(_FLAG_TABLES, has))}
            if len(rows) < PAGE_ROWS:
                return
            before, left = rows[-1][0], left - len(rows)

    def counts(self, query: Query) -> list[Record]:
        """Arrivals by local hour, camera and label, oldest first."""
        return [
            dict(zip(COUNT_COLUMNS, (hour, camera, label, total)))
            for hour, camera, _, label, total in self.tallies(query, kind="arrival")
            if query.label in (None, label)
        ]

    def tallies(
        self, query: Query, period_length: int = 99, kind: str | None = None
    ) -> list[TallyRow]:
        """Summed over the hours whose names share that many first characters, oldest first."""
        where, values = _conditions(
            {
                "camera = ?": query.camera,
                "kind = ?": kind,
                "hour >= ?": query.since and hour_of(query.since),
                "hour < ?": query.until and hour_of(query.until),
            }
        )
        fields = ", ".join(f"json_extract(value, '$[{number}]')" for number in range(5))
        unsaved = [(*key, count) for key, count in self._unsaved_counts.items()]
        rows = self._rows(
            "SELECT substr(hour, 1, ?), camera, kind, name, sum(count) FROM (SELECT * FROM tallies "
            "UNION ALL SELECT hour, camera, 'arrival', label, count FROM counts "
            f"UNION ALL SELECT {fields} FROM json_each(?)) WHERE {where} GROUP BY 1, 2, 3, 4",
            *(period_length, json.dumps(unsaved, ensure_ascii=False), *values),
        )
        return [TallyRow(*row) for row in rows]

    def names(self) -> dict[str, list[str]]:
        """Every camera and rule that has been counted, under whatever name it had."""
        cameras = self._rows("SELECT camera FROM tallies UNION SELECT camera FROM counts")
        rules = self._rows("SELECT DISTINCT name FROM tallies WHERE kind = 'event' ORDER BY 1")
        return {"cameras": [name for (name,) in cameras], "rules": [name for (name,) in rules]}

    def attachment(self, kind: Attachment, event_id: int) -> bytes | None:
        table = ATTACHMENT_TABLES[kind]
        rows = self._rows(f"SELECT * FROM {table} WHERE event_id = ?", min(event_id, MAX_ID))
        return rows[0][1] if rows else None

    def last_snapshot(self, camera: str, rules: Sequence[str]) -> bytes | None:
        """Among the latest events only, so that a quiet camera costs no search of them all."""
        rows = self._rows(
            "SELECT jpeg FROM snapshots WHERE event_id = (SELECT max(id) FROM "
            "(SELECT * FROM events ORDER BY id DESC LIMIT ?) "
            "WHERE camera = ? AND rule IN (SELECT value FROM json_each(?)))",
            *(PAGE_ROWS, camera, json.dumps(rules, ensure_ascii=False)),
        )
        return rows[0][0] if rows else None

    def _rows(self, sql: str, *values: object) -> list[Any]:
        try:
            with closing(open_for_reading(self.folder)) as database:
                return database.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise WatchError(f"Cannot read {self.folder / FILE_NAME}: {error}.") from error


def hour_of(moment: dt.datetime) -> str:
    return f"{moment.date()}T{moment.hour:02}:00"


def _conditions(tests: dict[str, object]) -> tuple[str, list[object]]:
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(given) or "1", list(given.values())


def as_csv(records: Iterable[Record], columns: Sequence[str]) -> Iterator[bytes]:
    """With a byte-order mark, by which Excel knows UTF-8, and no cell that could be a formula.

    It comes a page at a time, so that a long history needs no more memory than a short one.
    """
    rows = ([_inert(record[column]) for column in columns] for record in records)
    page: list[Sequence[object]] = [columns, *islice(rows, PAGE_ROWS)]
    mark = "\ufeff"
    while page:
        text = io.StringIO()
        csv.writer(text).writerows(page)
        yield (mark + text.getvalue()).encode()
        page, mark = list(islice(rows, PAGE_ROWS)), ""


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
