"""python -m edge_app events: lists and exports the history."""

from __future__ import annotations

import json
import sys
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
    records = history.counts(query) if options.get("counts") else list(history.events(query))
    if form == "csv":
        sys.stdout.buffer.write(as_csv(records, columns).encode())
    elif form == "json":
        print(json.dumps(records))
    else:
        print(_as_table(records, [column for column in columns if column != "box"]))

    for record in records if "snapshots" in options else ():
        if jpeg := record.get("snapshot") and history.snapshot(record["id"]):
            options["snapshots"].mkdir(parents=True, exist_ok=True)
            name = f"{record['id']:06d}-{slug(record['camera'])}-{slug(record['rule'])}.jpg"
            (options["snapshots"] / name).write_bytes(jpeg)


def _as_table(records: list[Record], columns: list[str]) -> str:
    if not records:
        return "Nothing was found."
    rows = [columns, *([str(record[column]) for column in columns] for record in records)]
    widths = [max(map(len, cells)) for cells in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
