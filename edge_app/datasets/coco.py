"""COCO: one JSON file lists the images, the categories and the boxes."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from edge_app.core.errors import WatchError
from edge_app.core.files import read_text
from edge_app.core.geometry import Size
from edge_app.datasets.layout import split_named_in
from edge_app.datasets.records import Entry, LabelledImage, Report, turned

# COCO's own download keeps these beside the boxes.
OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_")


def read(root: Path, files: list[Path], report: Report) -> tuple[list[Entry], list[str]]:
    entries: list[Entry] = []
    names: list[str] = []
    for path in files:
        if path.suffix.lower() != ".json" or path.name.startswith(OTHER_TASKS):
            continue
        try:
            document = json.loads(read_text(path))
            if not isinstance(document, dict) or "images" not in document:
                continue
            categories = {
                str(category["id"]): str(category["name"] or "").strip()
                for category in sorted(document["categories"], key=lambda c: int(c["id"]))
            }
            split = split_named_in(
                path.relative_to(root) if root in path.parents else Path(path.name)
            )
            entries += _entries(path, document, categories, split, report)
        except KeyError as error:
            raise WatchError(f"{path} is not a whole COCO file: {error} is missing.") from None
        except (ValueError, TypeError) as error:
            raise WatchError(f"{path} is not valid COCO JSON: {error}.") from None
        names += categories.values()
    return entries, names


def _entries(
    path: Path,
    document: dict[str, Any],
    categories: dict[str, str],
    split: str | None,
    report: Report,
) -> list[Entry]:
    by_id = {}
    for image in document["images"]:
        if str(image["id"]) in by_id:
            raise ValueError(f"two images have the id {image['id']}")
        size = Size(*(int(float(image.get(side) or 0)) for side in Size._fields))
        by_id[str(image["id"])] = Entry(path, [image["file_name"]], size, split=split)
    spoilt = set()
    for number, box in enumerate(document.get("annotations", ())):
        image_id = str(box.get("image_id"))
        try:
            left, top, width, height = map(float, box["bbox"])
            attributes = box.get("attributes")
            degrees = float(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0
            by_id[image_id].add(
                categories[str(box["category_id"])],
                turned((left, top, left + width, top + height), degrees),
                ignored=bool(int(box.get("iscrowd") or 0)),
            )
        except (KeyError, ValueError, TypeError):
            spoilt.add(image_id)
            report.note(
                "Skipped pictures with a box whose image_id, category_id or bbox is wrong",
                f"{path}, annotations[{number}]",
            )
    return [entry for image_id, entry in by_id.items() if image_id not in spoilt]


def write(folder: Path, images: dict[str, LabelledImage], labels: list[str]) -> None:
    """A folder of pictures for each split, and SPLIT.json beside it."""
    categories = [{"id": number, "name": name} for number, name in enumerate(labels, 1)]
    documents: dict[str, dict[str, list[Any]]] = {}
    for image_id, (name, image) in enumerate(images.items(), 1):
        image.copy_to(folder / image.split_folder / name)
        document = documents.setdefault(
            image.split_folder, {"images": [], "annotations": [], "categories": categories}
        )
        document["images"].append({"id": image_id, "file_name": name, **image.size._asdict()})
        for (left, top, right, bottom), class_id, ignored in image.rows():
            width, height = round(right - left, 2), round(bottom - top, 2)
            annotation = {
                "id": len(document["annotations"]) + 1,
                "image_id": image_id,
                "category_id": class_id + 1,
                "bbox": [left, top, width, height],
                "area": round(width * height, 2),
                "iscrowd": int(ignored),
            }
            document["annotations"].append(annotation)
    for split, document in documents.items():
        (folder / f"{split}.json").write_text(json.dumps(document), encoding="utf-8")
