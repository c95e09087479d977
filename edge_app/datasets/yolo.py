"""YOLO: one text file a picture, with a class number and a box in fractions on each line."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import yaml

from edge_app.core.errors import WatchError
from edge_app.core.files import read_text
from edge_app.core.images import is_image
from edge_app.datasets.records import Entry, LabelledImage, Report
from edge_app.datasets.repair import PictureFinder
from edge_app.datasets.yolo_descriptions import Description, find_descriptions, nearest

MAX_FRACTION = 1.5
"""Anything larger is taken for pixels, not for a box that is slightly outside."""


def read(root: Path, files: list[Path], report: Report) -> tuple[list[Entry], list[str]]:
    stems = {path.stem.casefold() for path in files if is_image(path)}
    label_files = [p for p in files if p.suffix.lower() == ".txt" and p.stem.casefold() in stems]
    if not label_files:
        return [], []
    descriptions = find_descriptions(root, files, report)
    if not descriptions:
        report.note("No data.yaml or classes.txt names the classes, so they are numbers", root)
    unnamed, layouts = Description(root, {}), [other for other in descriptions if other.splits]
    names_for = cache(lambda folder: nearest(descriptions, folder) or unnamed)
    layout_for = cache(lambda folder: nearest(layouts, folder) or unnamed)
    placed = {path: layout_for(path.parent).split_of(path) for path in filter(is_image, files)}
    splits = {path: split for path, (belongs, split) in placed.items() if belongs}
    finder, entries, labelled, unclear = PictureFinder(splits), [], set(), set()
    for path in label_files:
        try:
            entry = Entry(path, [path.name], in_fractions=True)
            entry.picture = finder.find(entry)
            labelled.add(entry.picture)
            entry.split = splits[entry.picture]
            has_key_points = any(d(path.parent).has_key_points for d in (names_for, layout_for))
            _add_boxes(entry, names_for(path.parent).names, has_key_points)
            entries.append(entry)
        except WatchError as error:
            report.note("Skipped label files that cannot be read", error)
            unclear.add(path.stem.casefold())
    # Elsewhere, a picture with no label file is more likely a preview or an unlabelled original.
    folders = {picture.parent for picture in labelled}
    named = {path.with_suffix("") for path in labelled}
    named.update(path.with_suffix("") for path in splits if path.stem.casefold() in unclear)
    for path, split in splits.items() if entries else ():
        if path.with_suffix("") not in named and (
            path.parent in folders or layout_for(path.parent).splits
        ):
            report.note("Took pictures with no label file to hold no object", path)
            entries.append(Entry(path, [path.name], split=split, picture=path))
    return entries, [name for other in descriptions for name in other.names.values()]


def _add_boxes(entry: Entry, names: dict[int, str], has_key_points: bool) -> None:
    path = entry.origin
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            class_number, *values = map(float, line.split())
            if not class_number.is_integer() or (names and class_number not in names):
                raise ValueError(f"there is no class {class_number:g}")
            entry.add(
                names.get(int(class_number), f"{class_number:g}"),
                _box(values[:4] if has_key_points else values),
            )
        except ValueError as error:
            raise WatchError(f"{path}, line {number}: {error}") from None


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
        path = folder / "labels" / image.split_folder / f"{Path(name).stem}.txt"
        path.write_text(label_text(image, labels), encoding="utf-8")
    keys = {**splits, "names": dict(enumerate(labels))}
    (folder / "data.yaml").write_text(yaml.safe_dump(keys, allow_unicode=True), encoding="utf-8")


def label_text(image: LabelledImage, labels: list[str]) -> str:
    lines = []
    for (left, top, right, bottom), class_id, _ in image.rows():
        box = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        fractions = (f"{value / side:.7f}" for value, side in zip(box, image.size.per_edge))
        lines.append(f"{class_id} {' '.join(fractions)}\n")
    return "".join(lines)
