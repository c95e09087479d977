"""Folders of labelled pictures, in whichever format and layout they come.

To add a format, write a module with a `read` function and list it in READERS.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from edge_app.core.errors import WatchError, suggest
from edge_app.datasets import coco, deeppcb, labelme, voc, wider, yolo
from edge_app.datasets.layout import DataFolder
from edge_app.datasets.records import Entry, LabelledImage, LabelledSet, Report
from edge_app.datasets.repair import match_pictures, upright_boxes, were_resized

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
    entries, declared = _read_entries(root, [label_file] if label_file else folder.files, report)
    labels, class_ids = _number_classes(entries, declared, rename or {}, report)
    matches = match_pictures(entries, folder.files, report)
    resized = were_resized(matches)

    images: dict[Path, LabelledImage] = {}
    for match in matches:
        xyxy = upright_boxes(match, report, resized=resized)
        class_id = np.array([class_ids[name] for name in match.entry.names], np.intp)
        kept = xyxy.any(axis=1) & (class_id >= 0)
        split = match.entry.split or folder.split_of(match.path, match.entry.origin)
        if match.path in images:
            report.note("Kept one set of labels for pictures that have two", match.path)
            if split not in ("val", "test"):  # A picture in both splits must not be trained on.
                continue
        ignored = np.array(match.entry.ignored, bool)
        images[match.path] = LabelledImage(
            match.path, match.size, xyxy[kept], class_id[kept], ignored[kept], split
        )
    if not any(len(image.xyxy) for image in images.values()):
        raise WatchError("\n".join([f"No picture in {root} has a usable box.", *report.summary()]))
    for path in [] if label_file else folder.pictures:
        if path not in images:
            report.note("Left out pictures that have no usable labels", path)
    return LabelledSet(labels, list(images.values()), report, list(dict.fromkeys(declared)))


def _read_entries(root: Path, files: list[Path], report: Report) -> tuple[list[Entry], list[str]]:
    for read in READERS.values():
        entries, declared = read(root, files, report)
        if entries:
            return entries, declared
    raise WatchError(
        "\n".join(
            [f"{root} holds no labels in a known form ({', '.join(READERS)}).", *report.summary()]
        )
    )


def _number_classes(
    entries: list[Entry], declared: list[str], rename: Mapping[str, str | None], report: Report
) -> tuple[list[str], dict[str, int]]:
    """The labels in use, and the number of each name as it is written (-1 if dropped)."""
    used = {name for entry in entries for name in entry.names}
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
