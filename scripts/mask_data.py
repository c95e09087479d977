"""python -m scripts.mask_data MASKS MORE WIDER.json OUT: merges the mask model's training data.

MORE holds the folders wider, voc_people, scut_head, masked_portraits and no_people, and
models/yunet.onnx. Where their authors labelled no faces, or not all of them, YuNet finds the
faces and a mask model says which wear a mask. Those boxes are model-labelled. Whatever the two are
unsure of is marked as ignored, so that it is taught neither as a face nor as background.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge_app.bundles.bundle import open_bundle
from edge_app.core.errors import run_command
from edge_app.core.geometry import Boxes, Size, box_iou, box_sides, clip_boxes, size_of
from edge_app.core.images import Picture, is_image, list_files, read_image, read_upright_size
from edge_app.datasets import coco, read_labelled
from edge_app.datasets.records import LabelledImage
from edge_app.runtime.onnx import open_checked
from edge_app.tasks.detect import Detector

LABELS = ["face", "mask"]
FACE, MASK = range(2)
SURE_FACE, POSSIBLE_FACE = 0.8, 0.45
"""YuNet's scores. Between the two, a box is ignored."""
SAME_FACE_IOU = 0.2
MIN_HEAD_PIXELS = 22
"""On a smaller head, finding no face does not show that it is turned away."""
MIN_FACE_SHARE = 1 / 72
"""Of a picture's longer side: 8 pixels of the model's input. Crowds hold thousands of smaller."""
TEACHER_SIDES = 640, 1280
"""YuNet sees a picture with its longer side in this range."""
CLASSROOM_STEP = 2
"""The classroom pictures are much alike, so only one in this many is taken."""


class Teachers:
    def __init__(self, yunet: Path, mask_model: str) -> None:
        cv2.setNumThreads(1)
        self._yunet = cv2.FaceDetectorYN.create(str(yunet), "", (320, 320), POSSIBLE_FACE)
        bundle = open_bundle(mask_model)
        self._detect = Detector(bundle.spec, open_checked(bundle), 0.02)

    def faces(self, picture: Picture) -> tuple[Boxes, NDArray[np.float32]]:
        """Their boxes and their scores."""
        size = size_of(picture)
        scale = float(np.clip(max(size), *TEACHER_SIDES)) / max(size)
        resized = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        self._yunet.setInputSize(size_of(resized))
        rows = self._yunet.detect(resized)[1]
        rows = np.empty((0, 15), np.float32) if rows is None else np.asarray(rows, np.float32)
        corners = np.hstack((rows[:, :2], rows[:, :2] + rows[:, 2:4])) / scale
        xyxy = clip_boxes(corners.astype(np.float32), size)
        is_box = box_sides(xyxy).min(axis=1) >= 2
        return xyxy[is_box], rows[is_box, -1]

    def mask_share(self, picture: Picture, xyxy: Boxes) -> NDArray[np.float32]:
        """For each face, the share of the mask model's score that says `mask`; NaN for none."""
        found = self._detect(picture)
        if not len(found):
            return np.full(len(xyxy), np.nan, np.float32)
        overlap = box_iou(xyxy, found.xyxy)
        scores = found.class_scores[overlap.argmax(axis=1)]
        shares = scores[:, MASK] / scores.sum(axis=1)
        return np.where(overlap.max(axis=1) > 0.4, shares, np.nan).astype(np.float32)


Relabel = Callable[[Teachers, LabelledImage, Picture], LabelledImage]


def fill_gaps(teachers: Teachers, image: LabelledImage, picture: Picture) -> LabelledImage:
    """Add the faces that a mask set's authors passed over."""
    xyxy, scores = teachers.faces(picture)
    is_new = box_iou(xyxy, image.xyxy).max(axis=1, initial=0) < SAME_FACE_IOU
    xyxy, scores = xyxy[is_new], scores[is_new]
    share = teachers.mask_share(picture, xyxy)
    is_sure = (scores >= SURE_FACE) & (abs(share - 0.5) > 0.4)
    return replace(
        image,
        xyxy=np.concatenate((image.xyxy, xyxy)),
        class_id=np.concatenate((image.class_id, np.where(share > 0.5, MASK, FACE))),
        ignored=np.concatenate((image.ignored, ~is_sure)),
    )


def keep_bare(teachers: Teachers, image: LabelledImage, picture: Picture) -> LabelledImage:
    """The boxes are faces, and bare unless the mask model thinks otherwise."""
    may_be_masked = teachers.mask_share(picture, image.xyxy) > 0.5
    class_id = np.full(len(image.xyxy), FACE)
    return replace(image, class_id=class_id, ignored=image.ignored | may_be_masked)


def find_bare(teachers: Teachers, image: LabelledImage, picture: Picture) -> LabelledImage:
    """Everyday photos of people, whose faces have no boxes."""
    xyxy, scores = teachers.faces(picture)
    return keep_bare(teachers, replace(image, xyxy=xyxy, ignored=scores < SURE_FACE), picture)


def find_in_heads(teachers: Teachers, image: LabelledImage, picture: Picture) -> LabelledImage:
    """The boxes are heads. One that shows no face is background: the back of a head."""
    faces = find_bare(teachers, image, picture)
    has_face = box_iou(image.xyxy, faces.xyxy).max(axis=1, initial=0) > 0.1
    unclear = image.xyxy[image.narrower_than(MIN_HEAD_PIXELS) & ~has_face]
    return replace(
        image,
        xyxy=np.concatenate((faces.xyxy, unclear)),
        class_id=np.full(len(faces.xyxy) + len(unclear), FACE),
        ignored=np.concatenate((faces.ignored, np.ones(len(unclear), bool))),
    )


def find_masked(teachers: Teachers, image: LabelledImage, picture: Picture) -> LabelledImage:
    """Portraits of masked people. If the face is not found, the whole picture is ignored."""
    xyxy, scores = teachers.faces(picture)
    is_sure = (scores >= 0.7) & (teachers.mask_share(picture, xyxy) > 0.3)
    if not is_sure.any():
        xyxy, is_sure = np.array([[0, 0, *image.size]], np.float32), np.zeros(1, bool)
    return replace(image, xyxy=xyxy, class_id=np.full(len(xyxy), MASK), ignored=~is_sure)


def unlabelled(folder: Path) -> list[LabelledImage]:
    no_boxes = np.empty((0, 4), np.float32), np.empty(0, np.intp), np.empty(0, bool)
    return [
        LabelledImage(path, Size(*read_upright_size(path)), *no_boxes)
        for path in filter(is_image, list_files(folder))
    ]


def training_sets(
    masks: list[LabelledImage], more: Path, wider: Path
) -> Iterator[tuple[str, list[LabelledImage], Relabel | None]]:
    yield "masks", masks, fill_gaps
    yield "wider", read_labelled(more / "wider", label_file=wider).images, keep_bare
    yield "people", unlabelled(more / "voc_people"), find_bare
    yield "heads", read_labelled(more / "scut_head").images[::CLASSROOM_STEP], find_in_heads
    yield "portraits", unlabelled(more / "masked_portraits"), find_masked
    yield "nobody", unlabelled(more / "no_people/train"), None


_teachers_of_process = cache(Teachers)


def _relabelled(
    relabel: Relabel, yunet: Path, mask_model: str, image: LabelledImage
) -> LabelledImage:
    return relabel(_teachers_of_process(yunet, mask_model), image, read_image(image.path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("masks", "more", "wider", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--teacher", default="mask", help="the model that tells masks from faces")
    options = parser.parse_args()
    masks = read_labelled(options.masks)
    merged = {f"masks_{image.path.name}": image for image in masks.held_out()}
    for image in unlabelled(options.more / "no_people/val"):
        merged[f"nobody_{image.path.name}"] = replace(image, split="val")
    yunet = options.more / "models/yunet.onnx"
    with ProcessPoolExecutor() as pool:
        for name, images, relabel in training_sets(
            masks.split("train"), options.more, options.wider
        ):
            if relabel:
                work = partial(_relabelled, relabel, yunet, options.teacher)
                images = list(tqdm(pool.map(work, images, chunksize=32), name, len(images)))
            if name != "masks":
                images = [i.ignoring_under(MIN_FACE_SHARE * max(i.size)) for i in images]
            kept = np.concatenate([image.class_id[~image.ignored] for image in images])
            counts = dict(zip(LABELS, np.bincount(kept, minlength=2).tolist()))
            print(f"{name}: {len(images)} pictures, {counts}")
            merged.update({f"{name}_{i.path.name}": replace(i, split="train") for i in images})
    coco.write(options.out, merged, LABELS)


if __name__ == "__main__":
    sys.exit(run_command(main))
