"""python -m edge_app events: lists and exports the history."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from edge_app.config import load_config, service_config
from edge_app.core.schema import parse
from edge_app.history.database import default_folder
from edge_app.history.reading import COUNT_COLUMNS, EVENT_COLUMNS, Query, Reader, Record, as_csv
from edge_app.outputs.base import slug

TABLE_ROWS = 50


def run(options: dict[str, Any]) -> None:
    folder = options.get("folder")
    if not folder:
        settings = load_config(options.get("config", service_config()), {}).events
        folder = (settings and settings.folder) or default_folder()
    history, form = Reader(folder), options.get("format", "table")
    asked = {key: options[key] for key in Query.model_fields if key in options}
    query = parse(Query, {"limit": TABLE_ROWS, **asked} if form == "table" else asked, "events")

    columns = COUNT_COLUMNS if options.get("counts") else EVENT_COLUMNS
    records = history.counts(query) if options.get("counts") else history.events(query)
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
        if jpeg := record.get("snapshot") and history.snapshot(record["id"]):
            folder.mkdir(parents=True, exist_ok=True)
            name = f"{record['id']:06d}-{slug(record['camera'])}-{slug(record['rule'])}.jpg"
            (folder / name).write_bytes(jpeg)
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
    rows = [columns, *([str(record[column]) for column in columns] for record in records)]
    widths = [max(map(len, cells)) for cells in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
