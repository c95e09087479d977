"""What the label readers produce, and the report of what they had to repair."""

from __future__ import annotations

import math
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_app.core.errors import WatchError, suggest
from edge_app.core.geometry import Box, Boxes, Size, box_sides

ANY_CLASS = "__ignore__"
"""LabelMe's name for a region in which nothing counts."""


@dataclass
class Entry:
    """One picture as its label file describes it, before any check."""

    origin: Path
    picture_names: list[str]
    """What the picture may be called, likeliest first."""
    stated_size: Size | None = None
    in_fractions: bool = False
    split: str | None = None
    picture: Path | None = None
    """Its picture, where the reader has already found it."""
    xyxy: list[tuple[float, float, float, float]] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    ignored: list[bool] = field(default_factory=list)

    def add(
        self, name: str, box: tuple[float, float, float, float], *, ignored: bool = False
    ) -> None:
        if not name.strip() or not np.isfinite(box).all():
            raise ValueError("a box has no class name or no position")
        if re.search(r"[\x00-\x1f]", name.strip()):
            raise ValueError(f"the class name {name!r} holds a control character")
        self.names.append(name.strip())
        self.xyxy.append(box)
        self.ignored.append(ignored)


def turned(box: Box, degrees: float) -> Box:
    """The upright box round one that is turned about its centre, as CVAT stores them."""
    if not degrees:
        return box
    left, top, right, bottom = box
    cosine, sine = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    x, y, width, height = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    across, down = (width * cosine + height * sine) / 2, (width * sine + height * cosine) / 2
    return x - across, y - down, x + across, y + down


@dataclass(frozen=True)
class LabelledImage:
    """A picture with its boxes, in the pixels of the upright picture."""

    path: Path
    size: Size
    xyxy: Boxes
    class_id: NDArray[np.intp]
    ignored: NDArray[np.bool_]
    """Crowds and difficult objects, which count neither for nor against a model."""
    split: str | None = None

    @property
    def split_folder(self) -> str:
        return self.split or "all"

    def copy_to(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.path, path)

    def rows(self) -> list[tuple[list[float], int, bool]]:
        """Each box, to a hundredth of a pixel, with its class and whether it is ignored."""
        boxes = self.xyxy.astype(float).round(2).tolist()
        return list(zip(boxes, self.class_id.tolist(), self.ignored.tolist()))

    def narrower_than(self, side: float) -> NDArray[np.bool_]:
        return box_sides(self.xyxy).min(axis=1) < side - 1e-3  # float32 must not lose a box.

    def ignoring_under(self, side: float) -> LabelledImage:
        return replace(self, ignored=self.ignored | self.narrower_than(side))


class Report:
    """What was repaired or skipped, by kind."""

    def __init__(self) -> None:
        self.cases: dict[str, list[str]] = defaultdict(list)

    def note(self, kind: str, case: object) -> None:
        self.cases[kind].append(str(case))

    def take_in(self, other: Report) -> None:
        for kind, cases in other.cases.items():
            self.cases[kind] += cases

    def summary(self) -> list[str]:
        return [f"{kind}: {len(cases)} (first: {cases[0]})" for kind, cases in self.cases.items()]

    def in_full(self) -> str:
        return "".join(f"{kind}: {case}\n" for kind, cases in self.cases.items() for case in cases)


class Example(Protocol):
    """A labelled picture of any task."""

    @property
    def path(self) -> Path: ...

    @property
    def split(self) -> str | None: ...


E = TypeVar("E", bound=Example)


@dataclass(frozen=True)
class LabelledSet(Generic[E]):
    labels: list[str]
    images: list[E]
    report: Report
    declared: list[str] = field(default_factory=list)
    """The classes that the label files list, whether or not any box has them."""

    def numbers_in(self, labels: Sequence[str]) -> NDArray[np.intp]:
        """For each of its classes, that class's number among a model's `labels`."""
        known = [label.casefold() for label in labels]
        for label in self.labels:
            if label.casefold() not in known:
                raise WatchError(
                    f"The data has a class '{label}' that the model lacks. "
                    f"{suggest(label, labels)} Map it with --rename {label}=LABEL, or drop it "
                    f"with --rename {label}=."
                )
        return np.array([known.index(label.casefold()) for label in self.labels], np.intp)

    def fits(self, labels: Sequence[str]) -> bool:
        return set(map(str.casefold, self.labels)) <= set(map(str.casefold, labels))

    def numbered_as(
        self: LabelledSet[LabelledImage], labels: Sequence[str]
    ) -> LabelledSet[LabelledImage]:
        numbers = self.numbers_in(labels)
        images = [replace(image, class_id=numbers[image.class_id]) for image in self.images]
        return replace(self, labels=list(labels), images=images)

    def held_out(self) -> list[E]:
        """The validation split, else the test split, else nothing."""
        return self.split("val") or self.split("test")

    def split(self, *names: str | None) -> list[E]:
        return [image for image in self.images if image.split in names]
