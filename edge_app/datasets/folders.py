"""Pictures for a classifier: a folder for each class, perhaps under train/ and val/."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from edge_app.core.errors import WatchError
from edge_app.datasets.layout import SPLIT_WORDS, DataFolder
from edge_app.datasets.records import LabelledSet, Report


@dataclass(frozen=True)
class ClassedImage:
    path: Path
    class_id: int
    split: str | None


def read_class_folders(
    root: Path, *, rename: Mapping[str, str | None] | None = None
) -> LabelledSet[ClassedImage]:
    """Classes are numbered in the order of their names. Letter case does not tell them apart."""
    folder, report = DataFolder(root), Report()
    found = []
    spellings: dict[str, str] = {}
    for path in folder.pictures:
        folders = folder.folders_of(path)
        # With nothing below it, a folder called "train" is a class like any other.
        split = SPLIT_WORDS.get(folders[0].lower()) if len(folders) > 1 else None
        if not folders:
            report.note("Left out pictures that are in no class's folder", path)
            continue
        name = folders[1 if split else 0]
        if label := (rename or {}).get(name, name):
            spellings.setdefault(label.casefold(), label)
            found.append((path, label.casefold(), split))
    if not found:
        raise WatchError(f"{root} must hold a folder of pictures for each class.")
    numbers = {key: number for number, key in enumerate(sorted(spellings))}
    images = [ClassedImage(path, numbers[key], split) for path, key, split in found]
    return LabelledSet([spellings[key] for key in numbers], images, report)
