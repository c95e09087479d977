"""What a YOLO set says about itself: its class names, its key points, and its splits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Any

from edge_app.core.errors import WatchError
from edge_app.core.files import read_text
from edge_app.core.schema import as_list, read_yaml
from edge_app.datasets.records import Report

SPLIT_KEYS = {
    "train": "train",
    "val": "val",
    "test": "test",
    "train_set": "train",
    "val_set": "val",
    "test_set": "test",
}
"""Ultralytics' and mindyolo's."""
YAML_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Description:
    folder: Path
    names: dict[int, str]
    has_key_points: bool = False
    splits: dict[Path, str | None] = field(default_factory=dict)
    """The folders and the pictures that belong to the set. One that is in two splits has None."""

    def split_of(self, picture: Path) -> tuple[bool, str | None]:
        """Whether the picture belongs to the set, and to which split."""
        listed = next((path for path in (picture, *picture.parents) if path in self.splits), None)
        return (True, self.splits[listed]) if listed else (not self.splits, None)


def find_descriptions(root: Path, files: Sequence[Path], report: Report) -> list[Description]:
    """Those below `root`, YAML first, or else a YAML file one folder up."""
    found = list(_from_yaml(files, report))
    for path in files:
        if path.name.lower() == "classes.txt" or path.suffix.lower() in (".names", ".labels"):
            names = filter(None, map(str.strip, read_text(path).splitlines()))
            found.append(Description(path.parent, dict(enumerate(names))))
    if found:
        return found
    above = _from_yaml(sorted(root.absolute().parent.glob("*.y*ml")), Report())
    return [Description(root, other.names, other.has_key_points) for other in above][:1]


def nearest(descriptions: Sequence[Description], folder: Path) -> Description | None:
    """The one that shares the most of its path with `folder`, and has the least besides."""

    def closeness(description: Description) -> tuple[int, int]:
        pairs = zip(description.folder.parts, folder.parts)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        return shared, shared - len(description.folder.parts)

    return max(descriptions, key=closeness, default=None)


def _from_yaml(files: Sequence[Path], report: Report) -> Iterator[Description]:
    for path in (path for path in files if path.suffix.lower() in YAML_SUFFIXES):
        try:
            keys = read_yaml(path)
        except WatchError as error:
            if path.stem.lower() in ("data", "dataset"):
                raise
            report.note("Skipped YAML files that cannot be read", error)
            continue
        keys = keys["data"] if isinstance(keys.get("data"), dict) else keys
        if listed := keys.get("names"):
            pairs = listed.items() if isinstance(listed, dict) else enumerate(as_list(listed))
            try:
                names = dict(sorted((int(number), str(name).strip()) for number, name in pairs))
            except ValueError:
                raise WatchError(f"{path}: the keys under 'names' must be numbers.") from None
            yield Description(path.parent, names, "kpt_shape" in keys, _splits(keys, path.parent))


def _splits(keys: dict[str, Any], folder: Path) -> dict[Path, str | None]:
    splits: dict[Path, str | None] = {}
    for key, split in SPLIT_KEYS.items():
        for written in filter(None, as_list(keys.get(key))):
            place = _located(folder, f"{keys.get('path') or '.'}/{written}")
            places = [place]
            if place and place.is_file():
                lines = filter(None, map(str.strip, read_text(place).splitlines()))
                places = [_located(place.parent, line) or _located(folder, line) for line in lines]
            for path in filter(None, places):
                if split == "val" and splits.get(path) == "train":
                    splits[path] = None
                splits.setdefault(path, split)
    return splits


def _located(folder: Path, written: str) -> Path | None:
    """Paths are often from another computer, so the longest end of one that exists here counts."""
    parts = [part for part in PureWindowsPath(written).parts if part != ".." and "\\" not in part]
    ends = (folder.joinpath(*parts[start:]) for start in range(len(parts) or 1))
    return next((path for path in ends if path.exists()), None)
