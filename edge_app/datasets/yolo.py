"""YOLO: one text file a picture, with a class number and a box in fractions on each line."""

from __future__ import annotations

from pathlib import Path

import yaml

from edge_app.core.errors import WatchError
from edge_app.core.files import read_text
from edge_app.core.images import is_image
from edge_app.core.schema import read_yaml
from edge_app.datasets.records import Entry, LabelledImage, Report

MAX_FRACTION = 1.5
"""Anything larger is taken for pixels, not for a box that is slightly outside."""


def read(root: Path, files: list[Path], report: Report) -> tuple[list[Entry], list[str]]:
    pictures = [path for path in files if is_image(path)]
    stems = {path.stem.casefold() for path in pictures}
    label_files = [p for p in files if p.suffix.lower() == ".txt" and p.stem.casefold() in stems]
    if not label_files:
        return [], []
    names = _class_names(files)
    if not names:
        report.note("No data.yaml or classes.txt names the classes, so they are numbers", root)
    entries = []
    for path in label_files:
        try:
            entries.append(_entry(path, names))
        except WatchError as error:
            report.note("Skipped label files that cannot be read", error)
    labelled = {path.stem.casefold() for path in label_files}
    for path in pictures:
        if entries and path.stem.casefold() not in labelled:
            report.note("Took pictures with no label file to hold no object", path)
            entries.append(Entry(path, [path.name]))
    return entries, list(names.values())


def _class_names(files: list[Path]) -> dict[int, str]:
    for path in files:
        if path.suffix.lower() in (".yaml", ".yml") and (listed := read_yaml(path).get("names")):
            pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
            return dict(sorted((int(number), str(name).strip()) for number, name in pairs))
    for path in files:
        if path.name.lower() == "classes.txt" or path.suffix.lower() == ".names":
            return dict(enumerate(filter(None, map(str.strip, read_text(path).splitlines()))))
    return {}


def _entry(path: Path, names: dict[int, str]) -> Entry:
    entry = Entry(path, [path.name], in_fractions=True)
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            class_number, *values = map(float, line.split())
            if not class_number.is_integer() or (names and class_number not in names):
                raise ValueError(f"there is no class {class_number:g}")
            entry.add(names.get(int(class_number), f"{class_number:g}"), _box(values))
        except ValueError as error:
            raise WatchError(f"{path}, line {number}: {error}") from None
    return entry


def _box(values: list[float]) -> tuple[float, float, float, float]:
    if any(abs(value) > MAX_FRACTION for value in values):
        raise ValueError("positions must be fractions of the picture, not pixels")
    if len(values) in (4, 5):  # A fifth value is the score that a model gave.
        x, y, width, height = values[:4]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if len(values) >= 6 and len(values) % 2 == 0:  # The corners of an outline.
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    raise ValueError("expected 'class x y width height'")


def write(folder: Path, images: dict[str, LabelledImage], labels: list[str]) -> None:
    """images/SPLIT, labels/SPLIT and data.yaml."""
    splits = {image.split_folder: f"images/{image.split_folder}" for image in images.values()}
    for split in splits:
        (folder / "labels" / split).mkdir(parents=True)
    for name, image in images.items():
        image.copy_to(folder / splits[image.split_folder] / name)
        lines = []
        for (left, top, right, bottom), class_id, _ in image.rows():
            box = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
            fractions = (f"{value / side:.7f}" for value, side in zip(box, image.size.per_edge))
            lines.append(f"{class_id} {' '.join(fractions)}\n")
        path = folder / "labels" / image.split_folder / f"{Path(name).stem}.txt"
        path.write_text("".join(lines), encoding="utf-8")
    keys = {**splits, "names": dict(enumerate(labels))}
    (folder / "data.yaml").write_text(yaml.safe_dump(keys, allow_unicode=True), encoding="utf-8")
