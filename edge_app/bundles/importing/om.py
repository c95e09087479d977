"""Describes a ready .om file from the metadata.yaml that Ultralytics' export leaves beside it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from edge_app.core.errors import WatchError
from edge_app.core.schema import is_on, read_yaml

METADATA_FILE = "metadata.yaml"


def keys_for_om(path: Path) -> dict[str, Any]:
    """What its model.yaml would say."""
    beside = path.with_name(METADATA_FILE)
    metadata = read_yaml(beside) if beside.is_file() else {}
    names, size = metadata.get("names"), metadata.get("imgsz")
    if not (names and isinstance(size, list)):
        raise WatchError(
            f"{path} does not say what its classes, its input and its output are. Copy the "
            f"{METADATA_FILE} of its export beside it, or write a model.yaml there, such as: "
            f"{{preset: ultralytics, file: {path.name}, labels: [cat, dog], "
            "input: {shapes: [[640, 640]]}}"
        )
    if (task := metadata.get("task", "detect")) != "detect":
        raise WatchError(f"{path} is a model for the task '{task}', and not a detector.")
    is_end_to_end = is_on(metadata.get("end2end"))
    return {
        "preset": "ultralytics",
        "file": path.name,
        "labels": list(names.values() if isinstance(names, dict) else names),
        "input": {"shapes": [size[::-1]], "batch": metadata.get("batch", 1)},
        "output": {"form": "end-to-end", "nms_iou": 1} if is_end_to_end else {},
    }
