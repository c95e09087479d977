"""DeepPCB: one text file a picture, with `x1 y1 x2 y2 type` on each line."""

from __future__ import annotations

import re
from pathlib import Path

from edge_app.core.errors import WatchError
from edge_app.core.files import read_text
from edge_app.datasets.layout import is_split_list
from edge_app.datasets.records import Entry, Report

CLASSES = ["open", "short", "mousebite", "spur", "copper", "pin-hole"]
_LINE = re.compile(r"\s*(\d+)[\s,]+(\d+)[\s,]+(\d+)[\s,]+(\d+)[\s,]+([1-6])\s*")


def read(root: Path, files: list[Path], report: Report) -> tuple[list[Entry], list[str]]:
    """Gives nothing unless most of the text files that hold anything are in this form."""
    texts = [path for path in files if path.suffix.lower() == ".txt" and not is_split_list(path)]
    entries, faults = [], []
    for path in texts:
        try:
            entries.append(_entry(path))
        except WatchError as error:
            faults.append(error)
    if sum(bool(entry.names) for entry in entries) <= len(faults):
        return [], []
    for fault in faults:
        report.note("Skipped label files that cannot be read", fault)
    return entries, CLASSES


def _entry(path: Path) -> Entry:
    # The published set calls the inspected picture NAME_test, and its flawless twin NAME_temp.
    entry = Entry(path, [f"{path.stem}_test.jpg", path.name])
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if match := _LINE.fullmatch(line):
            left, top, right, bottom, kind = map(int, match.groups())
            entry.add(CLASSES[kind - 1], (left, top, right, bottom))
        elif line.strip():
            raise WatchError(f"{path}, line {number}: expected 'x1 y1 x2 y2 type', type 1 to 6")
    return entry
