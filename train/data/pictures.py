"""Decoded training pictures, and the split of a set that comes without one."""

from __future__ import annotations

import hashlib
import logging
import textwrap
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from edge_app.core.errors import WatchError
from edge_app.core.images import MAX_PIXELS, Picture, read_image
from edge_app.datasets.records import E, LabelledSet, Report
from train.recipe import Recipe

log = logging.getLogger(__name__)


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

    Adding pictures later moves few of the others across, and neither does moving the folder.
    """
    if len(items) < 2:
        raise WatchError("Training needs at least two pictures: one to learn and one to check.")
    ranked = sorted(
        items, key=lambda i: hashlib.sha256(f"{seed}/{i.path.name!a}".encode()).digest()
    )
    count = min(max(round(len(items) * share), 1), len(items) - 1)
    return ranked[count:], ranked[:count]
