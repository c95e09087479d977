"""The files of a data folder, and which split each picture is in."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path, PureWindowsPath

from edge_app.core.errors import WatchError
from edge_app.core.files import read_text
from edge_app.core.images import is_image, list_files

SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "trainval": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
}


def split_named_in(path: Path) -> str | None:
    """The split that a name such as `valid/` or `instances_train2017.json` stands for."""
    words = re.findall("[a-z]+", str(path).lower())
    return next((SPLIT_WORDS[word] for word in reversed(words) if word in SPLIT_WORDS), None)


def is_split_list(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.stem.lower() in SPLIT_WORDS


class DataFolder:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise WatchError(f"There is no data folder {root}.")
        self._root = root
        self.files = list_files(root)
        self.pictures = list(filter(is_image, self.files))

    def folders_of(self, path: Path) -> tuple[str, ...]:
        """The folders between the root and a file."""
        return path.parent.relative_to(self._root).parts

    def split_of(self, picture: Path, *label_files: Path) -> str | None:
        """What the picture's folder is called, or else which list names it or its label file."""
        listed = (self._listed.get(path.stem.casefold()) for path in (picture, *label_files))
        return split_named_in(Path(*self.folders_of(picture))) or next(filter(None, listed), None)

    @cached_property
    def _listed(self) -> dict[str, str]:
        """val.txt wins over trainval.txt. A line may name the picture's label file after it."""
        lists = [(SPLIT_WORDS[p.stem.lower()], p) for p in filter(is_split_list, self.files)]
        splits = {}
        for split, path in sorted(lists, key=lambda pair: pair[0] != "train"):
            for line in filter(None, map(str.strip, read_text(path).splitlines())):
                name = Path(PureWindowsPath(line).name)
                stem = name.stem if is_image(name) or name.suffix.lower() == ".txt" else name.name
                splits[stem.casefold()] = split
        return splits
