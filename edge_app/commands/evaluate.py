"""python -m edge_app eval: scores a model through the code that the camera loop uses."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge_app.bundle import open_bundle
from edge_app.charts import confusion_picture
from edge_app.errors import WatchError, suggest
from edge_app.images import Picture, read_image, write_image
from edge_app.labels import read_labelled
from edge_app.labels.folders import read_class_folders
from edge_app.labels.records import LabelledSet
from edge_app.runtime.base import Runtime
from edge_app.runtime.choose import open_runtime
from edge_app.schema import parse
from edge_app.scoring import EVAL_MIN_SCORE, score_detections
from edge_app.spec import ModelSpec
from edge_app.tasks.classify import Classifier
from edge_app.tasks.detect import Detector

log = logging.getLogger(__name__)
T = TypeVar("T")


def run(options: dict[str, Any]) -> None:
    cv2.setNumThreads(1)
    bundle = open_bundle(options.get("model", "mask"))
    if side := options.get("eval_shape"):
        keys = bundle.spec.model_dump()
        keys["input"]["shapes"] = [(side, side)]
        bundle = replace(bundle, spec=parse(ModelSpec, keys, "--eval_shape"))
    with closing(open_runtime(bundle, options.get("runtime", "auto"))) as runtime:
        figures = EVALUATORS[bundle.spec.task](bundle.spec, runtime, options)
    if path := options.get("json"):
        path.write_text(
            json.dumps({"runtime": runtime.name, **figures}, indent=2), encoding="utf-8"
        )


def _evaluate_detector(
    spec: ModelSpec, runtime: Runtime, options: dict[str, Any]
) -> dict[str, Any]:
    root, label_file = options["data"], options.get("labels")
    if root.is_file():
        root, label_file = root.parent, root
    elif not label_file and root.with_suffix(".json").is_file():
        label_file = root.with_suffix(".json")
    data = read_labelled(root, label_file=label_file, rename=options.get("rename"))
    numbers = _model_numbers(spec.labels, data)
    images = [
        replace(image, class_id=numbers[image.class_id]) for image in data.held_out() or data.images
    ]
    detect = Detector(spec, runtime, options.get("min_score", EVAL_MIN_SCORE))
    images, found = _apply(detect, images, runtime.lanes + 1)
    scores = score_detections(images, found, spec.labels, spec.min_score)

    figures = scores.figures
    by_class = {
        label: round(float(curve.mean()), 4) for label, curve in scores.precision_curves.items()
    }
    print(scores.coco_lines)
    print(
        f"{len(images)} pictures, on {runtime.name}. AP50 {figures['ap50']:.3f}: "
        + ", ".join(f"{label} {ap:.3f}" for label, ap in by_class.items())
    )
    print(
        f"At score {spec.min_score:g}: precision {figures['precision']:.3f}, "
        f"recall {figures['recall']:.3f}, F1 {figures['f1']:.3f}"
    )
    return {"pictures": len(images), **figures, "ap50_by_class": by_class}


def _evaluate_classifier(
    spec: ModelSpec, runtime: Runtime, options: dict[str, Any]
) -> dict[str, Any]:
    data = read_class_folders(options["data"])
    new_names = options.get("rename", {})
    kept = [
        image
        for image in data.held_out() or data.images
        if new_names.get(data.labels[image.class_id], True)
    ]
    data = replace(
        data, labels=[new_names.get(label, label) or spec.labels[0] for label in data.labels]
    )
    numbers = _model_numbers(spec.labels, data)
    images, found = _apply(Classifier(spec, runtime), kept, runtime.lanes + 1)
    confusion = np.zeros((len(spec.labels),) * 2, int)
    np.add.at(
        confusion, (numbers[[image.class_id for image in images]], np.argmax(found, axis=1)), 1
    )

    by_class = {
        label: round(float(row[number] / row.sum()), 4)
        for number, (label, row) in enumerate(zip(spec.labels, confusion))
        if row.any()
    }
    for label, share in by_class.items():
        print(f"{share:6.3f}  {label}")
    accuracy = round(float(confusion.trace() / len(images)), 4)
    print(f"{len(images)} pictures, on {runtime.name}. Accuracy {accuracy:.3f}")
    plot = options.get("plot", Path("confusion.png"))
    write_image(plot, confusion_picture(confusion, spec.labels))
    print(f"The confusion matrix is in {plot}.")
    return {"pictures": len(images), "accuracy": accuracy, "accuracy_by_class": by_class}


def _model_numbers(labels: list[str], data: LabelledSet[Any]) -> NDArray[np.intp]:
    """The model's number for each class of the data. Also says what reading the data repaired."""
    for line in data.report.summary():
        log.warning("%s", line)
    known = [label.casefold() for label in labels]
    for label in data.labels:
        if label.casefold() not in known:
            raise WatchError(
                f"The data has a class '{label}' that the model lacks. {suggest(label, labels)} "
                f"Map it with --rename {label}=LABEL, or drop it with --rename {label}=."
            )
    return np.array([known.index(label.casefold()) for label in data.labels], np.intp)


def _apply(
    task: Callable[[Picture], T], items: Sequence[Any], threads: int
) -> tuple[list[Any], list[T]]:
    """The items whose pictures can be read, and what the task finds in each."""

    def look(path: Path) -> T | None:
        try:
            picture = read_image(path)
        except WatchError as error:
            log.warning("Skipped: %s", error)
            return None
        return task(picture)

    with ThreadPoolExecutor(threads) as pool:
        looks = pool.map(look, [item.path for item in items])
        found = list(tqdm(looks, total=len(items), unit="picture", disable=None, leave=False))
    pairs = [(item, finding) for item, finding in zip(items, found) if finding is not None]
    if not pairs:
        raise WatchError("None of the pictures can be read.")
    return [item for item, _ in pairs], [finding for _, finding in pairs]


EVALUATORS = {"detect": _evaluate_detector, "classify": _evaluate_classifier}
