"""The hourly counts, summed by hour or by day: compliance, events and crossings."""

from __future__ import annotations

import datetime as dt
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from edge_app.alerts.standing import Outcome
from edge_app.history.reading import Query, Reader, Record, TallyRow

Period = Literal["hour", "day"]

PERIOD_LENGTHS = {"hour": len("2027-01-31T08:00"), "day": len("2027-01-31")}
FIGURES = ("seen", *get_args(Outcome), "compliance_percent", "events")


def report(history: Reader, query: Query, by: Period = "day") -> Record:
    """A row for each period and camera, oldest first; one for each period; and their total."""
    tallies = history.tallies(query, PERIOD_LENGTHS[by])
    rows, periods = defaultdict(list), defaultdict(list)
    for tally in tallies:
        rows[tally.period, tally.camera].append(tally)
        periods[tally.period].append(tally)
    return {
        "rows": [{by: key[0], "camera": key[1], **_summed(part)} for key, part in rows.items()],
        "periods": [{by: period, **_summed(part)} for period, part in periods.items()],
        "total": _summed(tallies),
    }


def today_of(history: Reader, camera: str) -> Record:
    today = dt.date.today()
    query = Query.model_validate(
        {"camera": camera, "since": today, "until": today + dt.timedelta(days=1)}
    )
    return _summed(history.tallies(query, PERIOD_LENGTHS["day"]))


def as_table(rows: Sequence[Record]) -> tuple[list[Record], list[str]]:
    """A daily report's rows and columns, with a column for each line and direction."""
    names = sorted({line for row in rows for line in row["lines"]})
    ways = {f"{line} {way}": (line, way) for line in names for way in ("in", "out")}
    flat = [
        {
            **row,
            **{key: row["lines"].get(line, {}).get(way, 0) for key, (line, way) in ways.items()},
        }
        for row in rows
    ]
    return flat, ["day", "camera", *FIGURES, *ways]


def _summed(tallies: Iterable[TallyRow]) -> Record:
    figures: Record = {**dict.fromkeys(FIGURES, 0), "lines": {}}
    for *_, kind, name, count in tallies:
        if kind in ("in", "out"):
            figures["lines"].setdefault(name, {"in": 0, "out": 0})[kind] += count
        else:
            figures[{"arrival": "seen", "event": "events"}.get(kind, name)] += count
    complied = figures["compliant"] + figures["corrected"]
    judged = complied + figures["not_compliant"]
    # Rounded down, so that 100 means everyone.
    return {**figures, "compliance_percent": 100 * complied // judged if judged else None}
