"""python -m edge_app events: lists and exports the history."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from edge_app.config import load_config, service_config
from edge_app.core.schema import parse
from edge_app.history import reports
from edge_app.history.reading import (
    COUNT_COLUMNS,
    EVENT_COLUMNS,
    Attachment,
    Query,
    Reader,
    Record,
    as_csv,
)
from edge_app.outputs.base import slug

TABLE_ROWS = 50
SAVED_SUFFIXES: dict[Attachment, str] = {"snapshot": ".jpg", "clip": ".mp4"}


def run(options: dict[str, Any]) -> None:
    folder = (
        options.get("folder")
        or load_config(options.get("config", service_config()), {}).state_folder
    )
    history, form = Reader(folder), options.get("format", "table")
    asked = {key: options[key] for key in Query.model_fields if key in options}
    query = parse(Query, {"limit": TABLE_ROWS, **asked} if form == "table" else asked, "events")

    records: Iterable[Record]
    columns: Sequence[str]
    if options.get("report"):
        records, columns = reports.as_table(reports.report(history, query)["rows"])
    elif options.get("counts"):
        records, columns = history.counts(query), COUNT_COLUMNS
    else:
        records, columns = history.events(query), EVENT_COLUMNS
    if "snapshots" in options:
        records = _saving_snapshots(records, history, options["snapshots"])
    if form == "csv":
        sys.stdout.buffer.writelines(as_csv(records, columns))
    elif form == "json":
        sys.stdout.writelines(_as_json(records))
    else:
        print(_as_table(list(records), [column for column in columns if column != "box"]))


def _saving_snapshots(records: Iterable[Record], history: Reader, folder: Path) -> Iterator[Record]:
    for record in records:
        for kind, suffix in SAVED_SUFFIXES.items():
            if content := record.get(kind) and history.attachment(kind, record["id"]):
                folder.mkdir(parents=True, exist_ok=True)
                name = f"{record['id']:06d}-{slug(record['camera'])}-{slug(record['rule'])}"
                (folder / f"{name}{suffix}").write_bytes(content)
        yield record


def _as_json(records: Iterable[Record]) -> Iterator[str]:
    """A list, a record at a time. Nothing comes out before the first has been read."""
    separator = "["
    for record in records:
        yield separator + json.dumps(record)
        separator = ", "
    yield "[]\n" if separator == "[" else "]\n"


def _as_table(records: list[Record], columns: list[str]) -> str:
    if not records:
        return "Nothing was found."
    rows = [
        columns,
        *(
            ["-" if record[column] is None else str(record[column]) for column in columns]
            for record in records
        ),
    ]
    widths = [max(map(len, cells)) for cells in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
