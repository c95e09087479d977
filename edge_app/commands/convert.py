"""python -m edge_app convert: copies a labelled set into another format."""

from __future__ import annotations

import logging
import os
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from edge_app.core.errors import WatchError
from edge_app.datasets import WRITERS, read_labelled
from edge_app.datasets.records import LabelledImage

log = logging.getLogger(__name__)


def run(options: dict[str, Any]) -> None:
    source, target, form = options["source"], options["target"], options["format"]
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise WatchError(f"{target} is in use. Name a new folder.")
    if target.resolve().is_relative_to(source.resolve()):
        raise WatchError(f"{target} would be read as a part of {source}. Name a folder outside it.")
    data = read_labelled(source, rename=options.get("rename"))
    images = [_without_small(image, options.get("min_size", 0)) for image in data.images]
    for line in data.report.summary():
        log.warning("%s", line)
    if form == "yolo" and (ignored := sum(int(image.ignored.sum()) for image in images)):
        log.warning("YOLO cannot mark a box as ignored, so %d became ordinary ones.", ignored)

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, "set")
        draft.mkdir()
        WRITERS[form](draft, _by_flat_name(images), data.labels)
        draft.replace(target.resolve())
    before, after = (sum(len(image.xyxy) for image in some) for some in (data.images, images))
    dropped = f" Dropped {before - after} under the minimum size." if before > after else ""
    print(f"Wrote {len(images)} pictures and {after} boxes to {target}.{dropped}")


def _without_small(image: LabelledImage, side: float) -> LabelledImage:
    kept = ~image.narrower_than(side)
    return replace(
        image, xyxy=image.xyxy[kept], class_id=image.class_id[kept], ignored=image.ignored[kept]
    )


def _by_flat_name(images: list[LabelledImage]) -> dict[str, LabelledImage]:
    """A name is the path below the split's folder, with _ for /. No two stems are alike."""
    folders = defaultdict(set)
    for image in images:
        folders[image.split].add(image.path.absolute().parent)
    roots = {split: os.path.commonpath(list(paths)) for split, paths in folders.items()}
    named, taken = {}, set()
    for image in images:
        stem = "_".join(image.path.absolute().relative_to(roots[image.split]).with_suffix("").parts)
        unique, number = stem, 1
        while unique.casefold() in taken:
            number += 1
            unique = f"{stem}_{number}"
        taken.add(unique.casefold())
        named[unique + image.path.suffix] = image
    return named
