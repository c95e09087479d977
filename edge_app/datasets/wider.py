"""WIDER FACE: one text file gives each picture's path, its count of faces, and a row for each."""

from __future__ import annotations

import re
from pathlib import Path

from edge_app.core.errors import WatchError
from edge_app.core.files import read_text
from edge_app.core.images import is_image
from edge_app.datasets.layout import split_named_in
from edge_app.datasets.records import Entry, Report

INVALID_COLUMN = 7
"""A row is x, y, width, height, blur, expression, illumination, invalid, occlusion and pose."""
_OPENING = re.compile(rb".{0,3}\s*[^\r\n]+\.(jpe?g|png)\s*[\r\n]\s*\d+\s*([\r\n]|$)", re.IGNORECASE)


def read(root: Path, files: list[Path], report: Report) -> tuple[list[Entry], list[str]]:
    entries = []
    for path in files:
        if path.suffix.lower() == ".txt" and _OPENING.match(path.read_bytes()):
            entries += _entries(path, read_text(path), report)
    return entries, ["face"]


def _entries(path: Path, text: str, report: Report) -> list[Entry]:
    blocks: list[list[tuple[int, str]]] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if is_image(Path(line)):
            blocks.append([])
        if line:
            blocks[-1].append((number, line))
    entries = []
    for (number, name), *lines in blocks:
        entry = Entry(path, [name], split=split_named_in(Path(path.name)))
        try:
            (count,), *rows = (list(map(float, line.split())) for _, line in lines)
            # A picture with no face is still followed by one row, of zeros.
            if len(rows) != count and (count or any(map(any, rows))):
                raise ValueError(f"its count is {count:g}, but {len(rows)} rows follow")
            for row in rows if count else ():
                left, top, width, height = row[:4]
                if any(row[INVALID_COLUMN : INVALID_COLUMN + 1]):
                    report.note("Dropped boxes that are flagged as invalid", name)
                else:
                    entry.add("face", (left, top, left + width, top + height))
        except ValueError as error:
            raise WatchError(f"{path}, line {number}: {name} is not whole: {error}.") from None
        entries.append(entry)
    return entries
