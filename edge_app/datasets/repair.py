"""Matching label entries to their pictures, and repairing their boxes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from edge_app.core.errors import WatchError
from edge_app.core.geometry import Boxes, Size, box_sides, clip_boxes
from edge_app.core.images import read_header
from edge_app.datasets.records import Entry, Report

SLIGHTLY_OUTSIDE = 1.05
PICTURE_FOLDERS = {"images", "jpegimages", "img"}


@dataclass(frozen=True)
class Match:
    """An entry with the picture that it describes."""

    entry: Entry
    path: Path
    stored_size: Size
    orientation: int

    @property
    def size(self) -> Size:
        """The size when upright. EXIF orientations 5 to 8 swap the sides."""
        return Size(*self.stored_size[::-1]) if self.orientation > 4 else self.stored_size

    @property
    def states_another_scale(self) -> bool:
        stated = self.entry.stated_size
        if stated is None or min(stated) <= 0 or stated == self.size:
            return False
        aspects = stated.width / stated.height, self.size.width / self.size.height
        return math.isclose(*aspects, rel_tol=0.02)

    def fits(self, size: Size) -> bool:
        xyxy = np.reshape(self.entry.xyxy, (-1, 4))
        return bool((xyxy <= np.multiply(size.per_edge, SLIGHTLY_OUTSIDE)).all())


class PictureFinder:
    """Finds an entry's picture, whatever its suffix, letter case or folder."""

    def __init__(self, pictures: Iterable[Path]) -> None:
        self._by_stem = defaultdict(list)
        for path in pictures:
            self._by_stem[path.stem.casefold()].append(path)

    def find(self, entry: Entry) -> Path:
        for name in map(PureWindowsPath, entry.picture_names):  # It splits at both kinds of slash.
            found = self._by_stem.get(name.stem.casefold()) or self._by_stem.get(
                name.name.casefold()
            )
            if found:
                hints = {*entry.origin.with_suffix("").parts, *name.parts, *entry.picture_names}
                hints |= {entry.origin.stem.rpartition("_")[2]}
                return nearest_relative(found, hints, entry.origin)
        raise WatchError(
            f"{entry.origin} names {entry.picture_names[-1] or entry.picture_names[0]}"
        )


def match_pictures(entries: list[Entry], pictures: list[Path], report: Report) -> list[Match]:
    finder = PictureFinder(pictures)
    matches = []
    for entry in entries:
        try:
            path = entry.picture or finder.find(entry)
            width, height, orientation = read_header(path)
        except WatchError as error:
            report.note("Skipped labels whose picture is missing or unreadable", error)
            continue
        matches.append(Match(entry, path, Size(width, height), orientation))
    return matches


def nearest_relative(candidates: list[Path], hints: set[str], origin: Path) -> Path:
    """Of files with one name, that whose path has the most of the `hints` in it.

    Of two that are level, the one in a usual place is the picture, and the other a preview.
    """

    def is_usual(path: Path) -> bool:
        return path.parent == origin.parent or not PICTURE_FOLDERS.isdisjoint(
            map(str.lower, path.parts)
        )

    ranked = sorted(((len(hints.intersection(p.parts)), is_usual(p)), p) for p in candidates)
    if len(ranked) > 1 and ranked[-1][0] == ranked[-2][0]:
        raise WatchError(f"{origin} could mean {ranked[-2][1]} or {ranked[-1][1]}")
    return ranked[-1][1]


def were_resized(matches: list[Match]) -> bool:
    """Whether pictures were shrunk after labelling, as opposed to having a wrong size noted.

    One picture cannot tell, since a box near its top left fits either way. A set can: some of
    its boxes will fit only the stated size.
    """
    return any(
        match.entry.stated_size
        and match.fits(match.entry.stated_size)
        and not match.fits(match.size)
        for match in matches
        if match.states_another_scale
    )


def upright_boxes(match: Match, report: Report, *, resized: bool) -> Boxes:
    """The entry's boxes in the upright picture's pixels. Those left with no area are all zero."""
    entry, size = match.entry, match.size
    xyxy = np.array(entry.xyxy, np.float32).reshape(-1, 4)
    if entry.in_fractions:
        xyxy *= size.per_edge
    elif entry.stated_size is None or entry.stated_size == size:
        pass
    elif entry.stated_size == match.stored_size:
        report.note("Turned boxes that were drawn without the EXIF rotation", match.path)
        xyxy = _turn(xyxy, size, match.orientation)
    elif resized and match.states_another_scale:
        report.note("Scaled boxes of pictures that were resized after labelling", match.path)
        xyxy *= np.divide(size.per_edge, entry.stated_size.per_edge)
    else:
        report.note("Replaced a wrong or missing size with the picture's own", match.path)

    ordered = np.sort(xyxy.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    if (ordered != xyxy).any():
        report.note("Put swapped corners in order", match.path)
    clipped = clip_boxes(ordered, size)
    flat = box_sides(clipped).min(axis=1) <= 0
    if flat.any():
        report.note("Dropped boxes with no area inside the picture", match.path)
    if (abs(clipped - ordered)[~flat] > 0.5).any():
        report.note("Cut off boxes at the picture's edge", match.path)
    clipped[flat] = 0
    return clipped


def _turn(xyxy: Boxes, upright: Size, orientation: int) -> Boxes:
    turned = xyxy[:, [1, 0, 3, 2]]
    if orientation in (6, 7):
        turned[:, [0, 2]] = upright.width - turned[:, [2, 0]]
    if orientation in (7, 8):
        turned[:, [1, 3]] = upright.height - turned[:, [3, 1]]
    return turned
