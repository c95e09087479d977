"""python -m edge_app collect: frames to train on, with the model's own boxes to be corrected."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_app.bundles.bundle import open_bundle
from edge_app.commands.batch import engine_config, open_model
from edge_app.config import Config, service_config
from edge_app.core.detections import Detections
from edge_app.core.errors import WatchError
from edge_app.core.files import read_text
from edge_app.core.geometry import box_iou, size_of
from edge_app.core.images import Picture, write_image
from edge_app.core.waiting import RateLimit
from edge_app.datasets import labelme, yolo
from edge_app.datasets.collecting import Selection, uncertainty
from edge_app.datasets.records import LabelledImage
from edge_app.history.reading import Query, Reader
from edge_app.model import Model
from edge_app.outputs.base import slug
from edge_app.sources import source_for
from edge_app.sources.base import SourceError
from edge_app.sources.settings import CameraSettings

log = logging.getLogger(__name__)

MAX_COUNT = 5000
LIVE_SECONDS = 600
FRAMES_PER_SECOND = 4
FAINT_SHARE = 0.4
"""Boxes down to this share of the threshold show doubt, though they are not labelled."""
LABEL_FILES = {"labelme": (".json", labelme.label_text), "yolo": (".txt", yolo.label_text)}


def run(options: dict[str, Any]) -> None:
    options.setdefault("config", service_config())
    config = engine_config(options, **{k: options[k] for k in ("camera", "model") if k in options})
    count, bundle = options.get("count", 100), open_bundle(config.model[0].bundle)
    if bundle.spec.task != "detect":
        raise WatchError(f"collect draws boxes, and {bundle.name} is not a detector.")
    if not 0 < count <= MAX_COUNT:
        raise WatchError(f"--count must be from 1 to {MAX_COUNT}.")
    if not (config.camera or options.get("wrong")):
        raise WatchError("Name a camera or a video with --camera, or pass --wrong.")
    threshold = bundle.spec.min_score
    folder = _Folder(options["folder"], options.get("format", "labelme"), bundle.spec.labels)
    model = open_model(bundle, config, min_score=threshold * FAINT_SHARE)
    with model, suppress(KeyboardInterrupt):  # It only ends the search.
        if options.get("wrong"):
            _collect_wrong(config, model, folder)
        else:
            for camera in config.camera:
                _collect_from(camera, options.get("seconds"), Selection(count), model, folder)
    print(
        f"Wrote {len(folder.written)} frames to {folder.path}, with their faces not hidden. "
        f"Correct the boxes, then: python -m train finetune --data_dir={folder.path}"
    )


def _collect_from(
    camera: CameraSettings, seconds: float | None, best: Selection, model: Model, folder: _Folder
) -> None:
    threshold = model.spec.min_score
    for name, picture in _frames_of(camera, seconds):
        if not folder.has(name):
            found = model(picture)
            losers = best.offer(name, picture, uncertainty(found, threshold))
            if name not in losers:
                folder.add(name, picture, found[found.confidence >= threshold])
            for loser in losers:
                folder.remove(loser)


def _frames_of(camera: CameraSettings, seconds: float | None) -> Iterator[tuple[str, Picture]]:
    """A video's are named VIDEO_frameNUMBER, by which training keeps them on one side."""
    source, limit, started = source_for(camera), RateLimit(FRAMES_PER_SECOND), time.monotonic()
    seconds = seconds or (LIVE_SECONDS if source.live else math.inf)
    video, number = slug(camera.name or Path(camera.title).stem), 0
    if source.live:
        video = f"{slug(camera.title)}-{time.strftime('%Y%m%d-%H%M%S')}"
        log.info("Watching %s for %g s. Ctrl+C ends it sooner.", camera.title, seconds)
    try:
        with closing(source.frames()) as frames:
            for number, frame in enumerate(frames):
                at = frame.arrived - started if frame.seconds is None else frame.seconds
                if frame.path:
                    yield slug(f"{frame.path.parent.name}-{frame.path.stem}"), frame.picture
                elif at > seconds:
                    return
                elif limit.take(at):
                    yield f"{video}_frame{number:06d}", frame.picture
    except SourceError as error:
        if not number:
            raise
        log.warning("%s", error)


def _collect_wrong(config: Config, model: Model, folder: _Folder) -> None:
    """Each is labelled without the box that made its event."""
    history = Reader(config.state_folder)
    events = [event for event in history.events(Query(wrong=True)) if event["clean_frame"]]
    if not events:
        raise WatchError(
            "No event that is marked wrong has a clean frame. Set `events: {clean_frames: true}`, "
            "and mark later events on the page."
        )
    for event in events:
        name = f"{slug(event['camera'])}-event{event['id']}"
        if not folder.has(name) and (jpeg := history.attachment("clean_frame", event["id"])):
            picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
            found = model(np.asarray(picture, np.uint8))
            blamed = np.array([event["box"] or [0, 0, 1, 1]], np.float32)
            is_other = box_iou(found.xyxy, blamed)[:, 0] < 0.5
            is_kept = is_other & (found.confidence >= model.spec.min_score)
            folder.add(name, np.asarray(picture, np.uint8), found[is_kept])


class _Folder:
    """What is there from an earlier run may have been corrected, and is never touched."""

    def __init__(self, path: Path, form: str, labels: list[str]) -> None:
        self.path = path
        self.written: set[str] = set()
        self._labels = labels
        self._suffix, self._label_text = LABEL_FILES[form]
        self._class_list = path / "classes.txt" if form == "yolo" else None
        listed = self._class_list and self._class_list.exists() and read_text(self._class_list)
        if listed and listed.splitlines()[: len(labels)] != labels:
            raise WatchError(f"{self._class_list} lists other classes. Name a new folder.")

    def has(self, name: str) -> bool:
        return any((self.path / f"{name}{suffix}").exists() for suffix in (".jpg", self._suffix))

    def add(self, name: str, picture: Picture, found: Detections) -> None:
        path, ignored = self.path / f"{name}.jpg", np.zeros(len(found), bool)
        image = LabelledImage(path, size_of(picture), found.xyxy, found.class_id, ignored)
        write_image(path, picture)
        text = self._label_text(image, self._labels)
        path.with_suffix(self._suffix).write_text(text, encoding="utf-8")
        self.written.add(name)
        if self._class_list and not self._class_list.exists():
            self._class_list.write_text("\n".join([*self._labels, ""]), encoding="utf-8")

    def remove(self, name: str) -> None:
        if name in self.written:
            self.written.remove(name)
            for suffix in (".jpg", self._suffix):
                (self.path / f"{name}{suffix}").unlink(missing_ok=True)
