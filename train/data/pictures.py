"""Decoded training pictures, and the split of a set that comes without one."""

from __future__ import annotations

import hashlib
import logging
import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from edge_app.core.errors import WatchError
from edge_app.core.images import MAX_PIXELS, Picture, read_image
from edge_app.datasets.records import E, LabelledSet, Report
from train.recipe import Recipe

log = logging.getLogger(__name__)

_FRAME_NUMBER = re.compile(r"(frame|mp4|mov|avi|mkv)[-_. ]?\d+", re.IGNORECASE)
"""As collect, CVAT and Roboflow name a video's frames."""


class PictureStore:
    """Decodes pictures, shrunk to `max_side`, and keeps as many as fit in `cache_gb`."""

    def __init__(self, max_side: int, cache_gb: float) -> None:
        self._max_side = max_side
        self._free_bytes = cache_gb * 2**30
        self._kept: dict[Path, Picture] = {}

    def __getitem__(self, path: Path) -> Picture:
        if path in self._kept:
            return self._kept[path]
        picture = read_image(path)
        scale = self._max_side / max(picture.shape)
        if scale < 1:
            size = [max(round(side * scale), 1) for side in picture.shape[1::-1]]
            picture = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
        if picture.nbytes <= self._free_bytes:
            self._free_bytes -= picture.nbytes
            self._kept[path] = picture
        return picture

    def readable(self, items: Sequence[E], report: Report) -> list[E]:
        """Decode everything once, so that a damaged file cannot stop a run hours later."""
        whole = []
        for item in items:
            try:
                self[item.path]
            except WatchError as error:
                report.note("Skipped damaged pictures", error)
            else:
                whole.append(item)
        return whole


def split_for_training(
    data: LabelledSet[E], store: PictureStore | None, recipe: Recipe
) -> tuple[list[E], list[E]]:
    """The readable pictures to train on, and those to validate on.

    With no store, the caller reads the training pictures itself.
    """
    training = data.split("train", None)
    training = store.readable(training, data.report) if store else training
    held_out = PictureStore(max_side=MAX_PIXELS, cache_gb=0).readable(data.held_out(), data.report)
    if not held_out:
        training, held_out = hold_out(training, recipe.val_share, recipe.seed)
    log.info(
        "%d pictures to train on and %d to validate on. Classes: %s.",
        *(len(training), len(held_out), textwrap.shorten(", ".join(data.labels), 100)),
    )
    return training, held_out


def hold_out(items: Sequence[E], share: float, seed: int) -> tuple[list[E], list[E]]:
    """Split into training and validation, by a hash of each file's name.

    Adding pictures later moves few of the others across, and neither does moving the folder. A
    video's frames are near copies, so they stay together. Where the videos are too few for that,
    their ends are held out.
    """
    if len(items) < 2:
        raise WatchError("Training needs at least two pictures: one to learn and one to check.")
    by_origin = defaultdict(list)
    for item in items:
        by_origin[_origin_of(item.path)].append(item)
    origins = sorted(by_origin, key=lambda o: hashlib.sha256(f"{seed}/{o[0]!a}".encode()).digest())
    groups = [by_origin[origin] for origin in origins]
    count = min(max(round(len(items) * share), 1), len(items) - 1)
    held_out: list[E] = []
    for group in groups:
        if len(held_out) < count and len(held_out) + len(group) <= min(2 * count, len(items) - 1):
            held_out += group
    if len(held_out) <= count / 2:
        log.warning("The frames are from too few videos to hold one out, so their ends are.")
        taken = set(map(id, held_out))
        for group in (group for group in groups if len(group) > 1 and id(group[0]) not in taken):
            held_out += group[-min(max(round(len(group) * share), 1), len(group) - 1) :]
    paths = {item.path for item in held_out}
    return [item for group in groups for item in group if item.path not in paths], held_out


def _origin_of(path: Path) -> tuple[str, Path]:
    """The video of a frame, or the picture of one of Roboflow's copies; else the file itself."""
    name = path.name.partition(".rf.")[0]
    frame = _FRAME_NUMBER.search(name)
    return name[: frame.start()] if frame else name, path.parent
