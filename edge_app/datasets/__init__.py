"""Folders of labelled pictures, in whichever format and layout they come.

To add a format, write a module with a `read` function and list it in READERS.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_app.core.errors import WatchError, suggest
from edge_app.core.geometry import Boxes
from edge_app.datasets import coco, deeppcb, labelme, voc, wider, yolo
from edge_app.datasets.layout import DataFolder
from edge_app.datasets.records import ANY_CLASS, Entry, LabelledImage, LabelledSet, Report
from edge_app.datasets.repair import Match, match_pictures, upright_boxes, were_resized

READERS = {
    "LabelMe": labelme.read,
    "COCO": coco.read,
    "VOC": voc.read,
    "WIDER FACE": wider.read,
    "DeepPCB": deeppcb.read,
    "YOLO": yolo.read,
}
WRITERS = {"coco": coco.write, "voc": voc.write, "yolo": yolo.write}
"""Each takes a new folder, the pictures by their new file names, and the labels."""


def read_labelled(
    root: Path, *, label_file: Path | None = None, rename: Mapping[str, str | None] | None = None
) -> LabelledSet[LabelledImage]:
    """Read every label below `root`, or only those in `label_file`.

    `rename` maps a class to its new name: classes given one name merge, and None drops a class.
    """
    folder, report = DataFolder(root), Report()
    matches, declared = _read_matches(
        root, [label_file] if label_file else folder.files, folder, report
    )
    labels, class_ids = _number_classes([m.entry for m in matches], declared, rename or {}, report)
    resized = were_resized(matches)

    images: dict[Path, LabelledImage] = {}
    for match in matches:
        xyxy, class_id, ignored = _boxes_of(match, class_ids, len(labels), report, resized=resized)
        split = match.entry.split or folder.split_of(match.path, match.entry.origin)
        if match.path in images:
            report.note("Kept one set of labels for pictures that have two", match.path)
            if split not in ("val", "test"):  # A picture in both splits must not be trained on.
                continue
        images[match.path] = LabelledImage(match.path, match.size, xyxy, class_id, ignored, split)
    if not any(len(image.xyxy) for image in images.values()):
        raise WatchError("\n".join([f"No picture in {root} has a usable box.", *report.summary()]))
    for path in [] if label_file else folder.pictures:
        if path not in images:
            report.note("Left out pictures that have no usable labels", path)
    return LabelledSet(labels, list(images.values()), report, list(dict.fromkeys(declared)))


def _read_matches(
    root: Path, files: list[Path], folder: DataFolder, report: Report
) -> tuple[list[Match], list[str]]:
    """A set may mix formats. For a picture that several describe, the first of READERS counts."""
    matches: list[Match] = []
    declared: list[str] = []
    has_entries = False
    for name, read in READERS.items():
        covered, notes = {match.path for match in matches}, Report()
        if has_entries and len(covered) == len(folder.pictures):
            break
        try:
            entries, names = read(root, files, notes)
        except WatchError as error:
            if not matches:
                raise
            report.note("Skipped label files that cannot be read", error)
            continue
        new = [m for m in match_pictures(entries, folder.pictures, notes) if m.path not in covered]
        # Class numbers with no names cannot be matched with the other format's classes.
        adds = any(match.entry.names for match in new) and (bool(names) or name != "YOLO")
        if adds or not matches:
            matches, declared = matches + new, declared + names
            has_entries = has_entries or bool(entries)
            report.take_in(notes)
    if not has_entries:
        known = ", ".join(READERS)
        raise WatchError(
            "\n".join([f"{root} holds no labels in a known form ({known}).", *report.summary()])
        )
    return matches, declared


def _boxes_of(
    match: Match, class_ids: Mapping[str, int], classes: int, report: Report, *, resized: bool
) -> tuple[Boxes, NDArray[np.intp], NDArray[np.bool_]]:
    """Each box once. A region in which nothing counts is an ignored box of every class."""
    boxes = map(tuple, upright_boxes(match, report, resized=resized).tolist())
    rows = [
        (box, class_id, is_ignored or name == ANY_CLASS)
        for box, name, is_ignored in zip(boxes, match.entry.names, match.entry.ignored)
        for class_id in (range(classes) if name == ANY_CLASS else [class_ids[name]])
        if any(box) and class_id >= 0
    ]
    unique = list(dict.fromkeys(rows))
    if len(unique) < len(rows):
        report.note("Dropped boxes that are listed twice", match.path)
    xyxy, class_id, ignored = zip(*unique) if unique else ((), (), ())
    return (
        np.array(xyxy, np.float32).reshape(-1, 4),
        np.array(class_id, np.intp),
        np.array(ignored, bool),
    )


def _number_classes(
    entries: list[Entry], declared: list[str], rename: Mapping[str, str | None], report: Report
) -> tuple[list[str], dict[str, int]]:
    """The labels in use, and the number of each name as it is written (-1 if dropped)."""
    used = {name for entry in entries for name in entry.names} - {ANY_CLASS}
    written = [
        name for name in dict.fromkeys([*declared, *sorted(used, reverse=True)]) if name in used
    ]
    if not declared:
        written.sort(key=str.casefold)
    new_names = {old.casefold(): new for old, new in rename.items()}
    for old in rename:
        if old.casefold() not in {name.casefold() for name in (*declared, *used)}:
            raise WatchError(f"There is no class '{old}' to rename. {suggest(old, written)}")
    spellings: dict[str, str] = {}
    class_ids = {}
    for name in written:
        label = new_names.get(name.casefold(), name)
        if label is None:
            class_ids[name] = -1
            continue
        if spellings.setdefault(label.casefold(), label) != label:
            report.note("Merged class names that differ only in letter case", label)
        class_ids[name] = list(spellings).index(label.casefold())
    return list(spellings.values()), class_ids
