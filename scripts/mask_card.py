"""python -m scripts.mask_card MASKS MORE: the mask model's card, at the bundle's own threshold.

MASKS holds val/ and val.json. MORE holds no_people/val and fairface.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from edge_app import Model
from edge_app.core.errors import run_command
from edge_app.core.geometry import Boxes, box_iou
from edge_app.core.images import Picture, list_files, read_image
from edge_app.datasets import read_labelled
from edge_app.datasets.records import LabelledImage

MIN_FACE_PIXELS = 32
MIN_IOU = 0.3
"""Loose, since the sets differ on whether a face's box takes in the forehead."""
FAR_FACE_PIXELS = 36

Change = Callable[[Picture, Boxes], tuple[Picture, Boxes]]


def darkened(picture: Picture, xyxy: Boxes) -> tuple[Picture, Boxes]:
    """Grey, at a quarter of the brightness, with noise of 3 levels."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) / 4
    noisy = np.clip(grey + np.random.default_rng(0).normal(0, 3, grey.shape), 0, 255)
    return noisy.astype(np.uint8)[..., None].repeat(3, axis=2), xyxy


def from_afar(picture: Picture, xyxy: Boxes) -> tuple[Picture, Boxes]:
    """Shrunk until its median face is 36 pixels wide, in the corner of a grey 1080p frame."""
    scale = min(FAR_FACE_PIXELS / float(np.median(xyxy[:, 2] - xyxy[:, 0])), 1)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frame = np.full((1080, 1920, 3), 114, np.uint8)
    frame[: small.shape[0], : small.shape[1]] = small
    return frame, xyxy * np.float32(scale)


def called_bare(model: Model, picture: Picture, xyxy: Boxes) -> list[bool]:
    found = model(picture)
    bare = found[found.class_id == model.labels.index("face")]
    return [bool(iou >= MIN_IOU) for iou in box_iou(xyxy, bare.xyxy).max(axis=1, initial=0)]


def faces(model: Model, images: Sequence[LabelledImage], change: Change) -> list[list[bool]]:
    """Whether each bare face is called bare, and whether each masked one is."""
    verdicts: list[list[bool]] = [[], []]
    for image in images:
        counted = ~image.ignored & ~image.narrower_than(MIN_FACE_PIXELS)
        if counted.any():
            called = called_bare(model, *change(read_image(image.path), image.xyxy[counted]))
            for class_id, is_called in zip(image.class_id[counted], called):
                verdicts[class_id].append(is_called)
    return verdicts


def wrongly_worn(model: Model, masks: Path) -> list[bool]:
    document = json.loads((masks / "val.json").read_text(encoding="utf-8"))
    names = {image["id"]: image["file_name"] for image in document["images"]}
    called = []
    for box in document["annotations"]:
        left, top, width, height = box["bbox"]
        if box.get("worn_incorrectly") and min(width, height) >= MIN_FACE_PIXELS:
            xyxy = np.array([[left, top, left + width, top + height]], np.float32)
            called += called_bare(model, read_image(masks / "val" / names[box["image_id"]]), xyxy)
    return called


def on_a_sheet(path: Path) -> Picture:
    sheet = np.full((360, 640, 3), 114, np.uint8)
    sheet[132:228, 272:368] = cv2.resize(read_image(path), (96, 96), interpolation=cv2.INTER_AREA)
    return sheet


def share(flags: Sequence[bool]) -> str:
    return f"{np.mean(flags):.1%} ({sum(flags)} of {len(flags)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("masks", type=Path)
    parser.add_argument("more", type=Path)
    parser.add_argument("--model", default="mask")
    options = parser.parse_args()
    images = read_labelled(options.masks, label_file=options.masks / "val.json").images
    with Model(options.model) as model:
        changes: dict[str, Change] = {
            "As they are": lambda picture, xyxy: (picture, xyxy),
            "Darkened": darkened,
            "From afar": from_afar,
        }
        for name, change in changes.items():
            bare, masked = faces(model, images, change)
            print(f"{name}: {share(bare)} of bare faces caught, {share(masked)} of masked accused")
        print(f"Wrongly worn masks caught: {share(wrongly_worn(model, options.masks))}")
        empty = list_files(options.more / "no_people" / "val")
        print(f"Pictures of nobody that alert: {share(['face' in model(p).labels for p in empty])}")
        for group in sorted((options.more / "fairface").iterdir()):
            alerts = ["face" in model(on_a_sheet(path)).labels for path in list_files(group)]
            print(f"{group.name}: {share(alerts)}")


if __name__ == "__main__":
    sys.exit(run_command(main))
