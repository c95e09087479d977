"""A rule's days and hours."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

from edge_app.core.schema import as_list

DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SPANS_OF_DAYS = {"weekdays": "mon-fri", "weekends": "sat-sun"}


def _parse_hours(span: object) -> tuple[int, int]:
    match = re.fullmatch(r"(\d\d?):([0-5]\d)\s*[-\u2013]\s*(\d\d?):([0-5]\d)", str(span).strip())
    start, end = (int(match[n]) * 60 + int(match[n + 1]) for n in (1, 3)) if match else (0, 0)
    if start == end or max(start, end) > 24 * 60:
        raise ValueError(f"'{span}' is not a span of the day, such as 08:00-18:00")
    return start, end


def _parse_days(given: object) -> list[int]:
    days = []
    for part in (part for item in as_list(given or []) for part in str(item).lower().split(",")):
        span = _SPANS_OF_DAYS.get(part.strip(), part)
        ends = [_day_number(name.strip()) for name in re.split("[-\u2013]", span, maxsplit=1)]
        days += [(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)]
    return sorted(set(days))


def _day_number(name: str) -> int:
    for number, whole in enumerate(DAY_NAMES):
        if len(name) >= 3 and whole.startswith(name):
            return number
    raise ValueError(f"'{name}' is not a day, such as sat, mon-fri or weekends")


def _hours_as_text(hours: Sequence[tuple[int, int]]) -> list[str]:
    return ["-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in span) for span in hours]


Hours = Annotated[
    list[Annotated[tuple[int, int], BeforeValidator(_parse_hours)]],
    BeforeValidator(as_list),
    PlainSerializer(_hours_as_text),
]
"""Each span's start and end, in minutes of the day."""
Days = Annotated[
    list[int],
    BeforeValidator(_parse_days),
    PlainSerializer(lambda days: [DAY_NAMES[day][:3] for day in days]),
]
"""Monday is 0."""


def is_scheduled(days: Sequence[int], hours: Sequence[tuple[int, int]], clock: dt.datetime) -> bool:
    """Hours that cross midnight belong to the day on which they start."""
    minute, today = clock.hour * 60 + clock.minute, clock.weekday()
    for start, end in hours or [(0, 24 * 60)]:
        is_inside = start <= minute < end if start < end else not end <= minute < start
        started_on = today if minute >= start else (today - 1) % 7
        if is_inside and (not days or started_on in days):
            return True
    return False
