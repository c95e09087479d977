"""--save: annotated video, or annotated pictures."""

from __future__ import annotations

import glob
import itertools
import logging
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from edge_app.alerts.results import Result
from edge_app.core.errors import WatchError
from edge_app.core.geometry import size_of
from edge_app.core.images import WRITTEN_SUFFIXES, write_image
from edge_app.outputs.base import Output, slug
from edge_app.outputs.drawing import annotate
from edge_app.sources.base import Frame, Source
from edge_app.sources.stills import Stills

if TYPE_CHECKING:
    from edge_app.outputs.encoding import VideoWriter

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi")


class Recorder(Output):
    """`path` is a video, a picture, or (with no suffix) a folder. Several cameras get one each."""

    name = "save"
    keeps_every_frame = True
    is_product = True

    def __init__(self, path: Path, sources: Mapping[str, Source]) -> None:
        if path.suffix and not (
            path.is_dir() or _is_picture(path) or path.suffix.lower() in VIDEO_SUFFIXES
        ):
            raise WatchError(
                f"Cannot save to {path}. Name a folder, a picture, "
                f"or a video ({', '.join(VIDEO_SUFFIXES)})."
            )
        self._sources = sources
        self._paths = {
            name: path.with_stem(f"{path.stem}-{slug(name)}") if len(sources) > 1 else path
            for name in sources
        }
        for name in (name for name, source in sources.items() if source.live):
            self._paths[name] = _unused(self._paths[name])  # A restart must not wipe the footage.
        self._videos: dict[str, VideoWriter] = {}
        self._written: set[str] = set()
        path.parent.mkdir(parents=True, exist_ok=True)

    def on_frame(self, frame: Frame, result: Result) -> None:
        path, source = self._paths[result.camera], self._sources[result.camera]
        canvas = annotate(frame.picture, result)
        if path.suffix.lower() in VIDEO_SUFFIXES:
            if result.camera not in self._videos:
                from edge_app.outputs.encoding import VideoWriter

                self._videos[result.camera] = VideoWriter(
                    path, size_of(canvas), source.frames_per_second, live=source.live
                )
            self._videos[result.camera].write(canvas, result.seconds)
        elif not _is_picture(path):
            write_image(path / _name_in_folder(frame, result, source), canvas)
        elif frame.path and not (isinstance(source, Stills) and source.path.is_dir()):
            write_image(path, canvas)
        else:
            write_image(path.with_stem(f"{path.stem}-{result.index:06d}"), canvas)
        self._written.add(str(path))

    def close(self) -> None:
        with ExitStack() as videos:  # One that fails must not leave the others unfinished.
            for video in self._videos.values():
                videos.callback(video.close)
        if self._written:
            log.info("Saved %s.", ", ".join(sorted(self._written)))


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in WRITTEN_SUFFIXES


def _unused(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(other for other in itertools.chain([path], numbered) if not _is_taken(other))


def _is_taken(path: Path) -> bool:
    if _is_picture(path):
        return any(path.parent.glob(f"{glob.escape(path.stem)}-{'[0-9]' * 6}*"))
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _name_in_folder(frame: Frame, result: Result, source: Source) -> Path:
    if frame.path and isinstance(source, Stills):
        name = frame.path.relative_to(source.path if source.path.is_dir() else source.path.parent)
        return name if _is_picture(name) else name.with_name(f"{name.name}.png")
    return Path(f"{result.index:06d}.jpg")
