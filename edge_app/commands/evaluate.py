"""python -m edge_app eval: scores a model through the code that the camera loop uses."""

from __future__ import annotations

import json
import logging
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.bundles.bundle import Bundle, bundle_of, find_bundle, open_bundle
from edge_app.bundles.spec import ModelSpec
from edge_app.commands.batch import engine_config, in_parallel, open_model
from edge_app.core.errors import WatchError
from edge_app.core.images import Picture, PictureError, write_image
from edge_app.core.schema import parse
from edge_app.datasets import read_labelled
from edge_app.datasets.folders import read_class_folders
from edge_app.datasets.masks import MaskedImage, read_masked
from edge_app.datasets.records import E, LabelledImage, LabelledSet
from edge_app.evaluation.charts import confusion_picture, precision_recall_picture
from edge_app.evaluation.metrics import (
    EVAL_MIN_SCORE,
    ap50_by_size,
    pixel_confusion,
    score_detections,
    score_segments,
)
from edge_app.tasks.segment import Segmentation

log = logging.getLogger(__name__)

Options = dict[str, Any]


def run(options: Options) -> None:
    cv2.setNumThreads(1)
    bundle = _open_model(options)
    metrics = EVALUATORS[bundle.spec.task](bundle, options)
    if path := options.get("json"):
        path.write_text(json.dumps(metrics, indent=2), encoding="utf-8")


def _open_model(options: Options) -> Bundle:
    model = options.get("model", "mask")
    if "preset" in options and Path(model).is_file() and not find_bundle(model):
        keys: dict[str, Any] = {"preset": options["preset"], "file": Path(model).name}
        bundle = bundle_of(Path(model).parent, {**keys, "labels": _read_boxes(options).declared})
    else:
        bundle = open_bundle(model)
    if side := options.get("eval_shape"):
        keys = bundle.spec.model_dump()
        keys["input"]["shapes"] = [(side, side)]
        bundle = replace(bundle, spec=parse(ModelSpec, keys, "--eval_shape"))
    return bundle


def _read_boxes(options: Options) -> LabelledSet[LabelledImage]:
    root, label_file = options["data"], options.get("labels")
    if root.is_file():
        root, label_file = root.parent, root
    elif not label_file and Path(f"{root}.json").is_file():
        label_file = Path(f"{root}.json")
    return read_labelled(root, label_file=label_file, rename=options.get("rename"))


def _evaluate_detector(bundle: Bundle, options: Options) -> Options:
    spec, data = bundle.spec, _read_boxes(options)
    numbers = _model_numbers(spec.labels, data)
    images = [
        replace(image, class_id=numbers[image.class_id]).ignoring_under(options.get("min_size", 0))
        for image in _chosen(data, options)
    ]
    images, found, runtime = _look_at(images, bundle, options)
    found = [seen.with_runners_up(options.get("min_score", EVAL_MIN_SCORE)) for seen in found]
    scores = score_detections(images, found, spec.labels, spec.min_score)
    if not scores.precision_curves:
        raise WatchError("The pictures have no box that counts, so there is nothing to score.")

    points = options.get("ap_points", 101)
    by_class = scores.ap50_by_class(points)
    metrics = {**scores.metrics, "ap50": round(statistics.mean(by_class.values()), 4)}
    by_size = ap50_by_size(images, found, len(spec.labels))
    title = "AP50" if points == 101 else f"{points}-point AP50"
    print(scores.coco_lines)
    print(f"{len(images)} pictures, on {runtime}. {title} {metrics['ap50']:.3f}: {_each(by_class)}")
    print(f"AP50 by a box's shorter side, in pixels: {_each(by_size)}")
    print(
        f"At score {spec.min_score:g}: precision {metrics['precision']:.3f}, "
        f"recall {metrics['recall']:.3f}, F1 {metrics['f1']:.3f}"
    )
    _save_plot(options, "precision-recall.png", precision_recall_picture(scores.precision_curves))
    details = {"ap50_by_class": by_class, "ap50_by_size": by_size}
    return {"runtime": runtime, "pictures": len(images), **metrics, **details}


def _evaluate_classifier(bundle: Bundle, options: Options) -> Options:
    labels = bundle.spec.labels
    data = read_class_folders(options["data"], rename=options.get("rename"))
    numbers = _model_numbers(labels, data)
    images, found, runtime = _look_at(_chosen(data, options), bundle, options)
    confusion = np.zeros((len(labels),) * 2, int)
    np.add.at(
        confusion,
        (numbers[[image.class_id for image in images]], [seen.class_id for seen in found]),
        1,
    )

    by_class = {
        label: round(float(row[number] / row.sum()), 4)
        for number, (label, row) in enumerate(zip(labels, confusion))
        if row.any()
    }
    for label, share in by_class.items():
        print(f"{share:6.3f}  {label}")
    accuracy = round(float(confusion.trace() / len(images)), 4)
    print(f"{len(images)} pictures, on {runtime}. Accuracy {accuracy:.3f}")
    _save_plot(options, "confusion.png", confusion_picture(confusion, labels))
    return {
        "runtime": runtime,
        "pictures": len(images),
        "accuracy": accuracy,
        "accuracy_by_class": by_class,
    }


def _evaluate_segmenter(bundle: Bundle, options: Options) -> Options:
    spec, classes = bundle.spec, len(bundle.spec.labels)
    data = read_masked(options["data"], spec.labels)
    _log_repairs(data)

    def compare(image: MaskedImage, seen: Segmentation) -> NDArray[np.intp]:
        return pixel_confusion(image.read_mask(classes, spec.unlabelled), seen.class_map, classes)

    images, confusions, runtime = _look_at(_chosen(data, options), bundle, options, compare)
    confusion = np.sum(confusions, axis=0)
    scores = score_segments(confusion, spec)
    for label, iou in scores.iou_by_class.items():
        print(f"{iou:6.3f}  {label}")
    print(
        f"{len(images)} pictures, on {runtime}. Mean IoU {scores.metrics['mean_iou']:.3f}, "
        f"pixel accuracy {scores.metrics['pixel_accuracy']:.3f}"
    )
    percents = 100 * confusion // np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    _save_plot(options, "confusion.png", confusion_picture(percents, spec.labels))
    details = {"iou_by_class": scores.iou_by_class}
    return {"runtime": runtime, "pictures": len(images), **scores.metrics, **details}


EVALUATORS = {
    "detect": _evaluate_detector,
    "classify": _evaluate_classifier,
    "segment": _evaluate_segmenter,
}


def _chosen(data: LabelledSet[E], options: Options) -> list[E]:
    split = options.get("split")
    if split is None:
        return data.held_out() or data.images
    if chosen := data.images if split == "all" else data.split(split):
        return chosen
    raise WatchError(f"{options['data']} has no {split} split. Try --split all.")


def _each(metrics: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in metrics.items())


def _save_plot(options: Options, default_name: str, picture: Picture) -> None:
    path = options.get("plot", Path(default_name))
    write_image(path, picture)
    print(f"The plot is in {path}.")


def _log_repairs(data: LabelledSet[Any]) -> None:
    for line in data.report.summary():
        log.warning("%s", line)


def _model_numbers(labels: list[str], data: LabelledSet[Any]) -> NDArray[np.intp]:
    """The model's number for each class of the data. Also says what reading the data repaired."""
    _log_repairs(data)
    return data.numbers_in(labels)


def _look_at(
    examples: Sequence[E],
    bundle: Bundle,
    options: Options,
    digest: Callable[[E, Any], Any] = lambda example, prediction: prediction,
) -> tuple[list[E], list[Any], str]:
    """The readable examples, what `digest` keeps of each prediction, and the runtime's name."""
    model = open_model(
        bundle, engine_config(options), min_score=options.get("min_score", EVAL_MIN_SCORE)
    )

    def look(example: E) -> Any:
        try:
            return digest(example, model(example.path))
        except PictureError as error:
            log.warning("Skipped: %s", error)
            return None

    found = in_parallel(model, look, examples, "picture")
    readable = [example for example, prediction in zip(examples, found) if prediction is not None]
    if not readable:
        raise WatchError("None of the pictures can be read.")
    return (
        readable,
        [prediction for prediction in found if prediction is not None],
        model.runtime.name,
    )
