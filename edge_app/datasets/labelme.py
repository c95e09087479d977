"""LabelMe: one JSON file a picture. A polygon or a circle counts as the box round it."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

from edge_app.core.errors import WatchError
from edge_app.core.files import read_text
from edge_app.core.geometry import Size
from edge_app.datasets.records import Entry, LabelledImage, Report

WITHOUT_AREA = ("point", "points", "line", "linestrip")


def read(root: Path, files: list[Path], report: Report) -> tuple[list[Entry], list[str]]:
    entries = []
    for path in files:
        if path.suffix.lower() != ".json" or b'"shapes"' not in path.read_bytes():
            continue
        try:
            document = json.loads(read_text(path))
            if isinstance(document, dict) and "shapes" in document:
                entries.append(_entry(path, document, report))
        except (WatchError, ValueError, TypeError, LookupError, AttributeError) as error:
            report.note("Skipped label files that cannot be read", f"{path}: {error}")
    return entries, []


def _entry(path: Path, document: dict[str, Any], report: Report) -> Entry:
    size = Size(*(int(document.get(side) or 0) for side in ("imageWidth", "imageHeight")))
    entry = Entry(path, [path.name, str(document.get("imagePath") or "")], size)
    for shape in document["shapes"]:
        kind = str(shape.get("shape_type")).strip().lower()
        if kind in WITHOUT_AREA:
            report.note("Left out points and lines, which have no area", path)
            continue
        points = [(float(x), float(y)) for x, y in shape["points"]]
        if kind == "circle":
            (x, y), radius = points[0], math.dist(*points)
            points = [(x - radius, y - radius), (x + radius, y + radius)]
        across, down = zip(*points)
        box = min(across), min(down), max(across), max(down)
        if shape.get("label") != "_background_":
            entry.add(str(shape.get("label") or ""), box, ignored=bool(shape.get("difficult")))
    return entry


def label_text(image: LabelledImage, labels: list[str]) -> str:
    shapes: list[dict[str, Any]] = [
        {
            "label": labels[class_id],
            "points": [box[:2], box[2:]],
            "group_id": None,
            "shape_type": "rectangle",
            "flags": {},
        }
        for box, class_id, _ in image.rows()
    ]
    document: dict[str, Any] = {
        "version": "5.0.1",
        "flags": {},
        "shapes": shapes,
        "imagePath": image.path.name,
        "imageData": None,
        "imageHeight": image.size.height,
        "imageWidth": image.size.width,
    }
    return json.dumps(document, ensure_ascii=False, indent=2)
