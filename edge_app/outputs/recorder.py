"""--save: annotated video, or annotated pictures."""

from __future__ import annotations

import glob
import itertools
import logging
from collections.abc import Mapping
from pathlib import Path

import cv2

from edge_app.alerts.results import Result
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Size, size_of
from edge_app.core.images import Picture, is_image, write_image
from edge_app.outputs.base import Output, slug
from edge_app.outputs.drawing import Annotator, fitted
from edge_app.sources.base import Frame, Source
from edge_app.sources.stills import Stills

log = logging.getLogger(__name__)

CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
LONGEST_GAP_SECONDS = 2.0


class Recorder(Output):
    """`path` is a video, a picture, or (with no suffix) a folder. Several cameras get one each."""

    name = "save"
    keeps_every_frame = True
    is_product = True

    def __init__(self, path: Path, sources: Mapping[str, Source], annotator: Annotator) -> None:
        if path.suffix and not (path.is_dir() or is_image(path) or path.suffix.lower() in CODECS):
            raise WatchError(
                f"Cannot save to {path}. Name a folder, a picture, "
                f"or a video ({', '.join(CODECS)})."
            )
        self._sources = sources
        self._annotator = annotator
        self._paths = {
            name: path.with_stem(f"{path.stem}-{slug(name)}") if len(sources) > 1 else path
            for name in sources
        }
        for name in (name for name, source in sources.items() if source.live):
            self._paths[name] = _unused(self._paths[name])  # A restart must not wipe the footage.
        self._videos: dict[str, _Video] = {}
        self._written: set[str] = set()
        path.parent.mkdir(parents=True, exist_ok=True)

    def on_frame(self, frame: Frame, result: Result) -> None:
        path, source = self._paths[result.camera], self._sources[result.camera]
        canvas = self._annotator.annotate(frame.picture, result)
        if path.suffix.lower() in CODECS:
            if result.camera not in self._videos:
                self._videos[result.camera] = _Video(
                    path, size_of(canvas), source.frames_per_second
                )
            self._videos[result.camera].write(canvas, result.seconds)
        elif not is_image(path):
            write_image(path / _name_in_folder(frame, result, source), canvas)
        elif isinstance(source, Stills) and source.path.is_file():
            write_image(path, canvas)
        else:
            write_image(path.with_stem(f"{path.stem}-{result.index:06d}"), canvas)
        self._written.add(str(path))

    def close(self) -> None:
        for video in self._videos.values():
            video.close()
        if self._written:
            log.info("Saved %s.", ", ".join(sorted(self._written)))


def _unused(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(other for other in itertools.chain([path], numbered) if not _is_taken(other))


def _is_taken(path: Path) -> bool:
    if is_image(path):
        return any(path.parent.glob(f"{glob.escape(path.stem)}-{'[0-9]' * 6}*"))
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _name_in_folder(frame: Frame, result: Result, source: Source) -> Path:
    if frame.path and isinstance(source, Stills):
        return frame.path.relative_to(source.path if source.path.is_dir() else source.path.parent)
    return Path(f"{result.index:06d}.jpg")


class _Video:
    """Repeats or skips frames as their times demand, so that the clip plays at the true speed."""

    def __init__(self, path: Path, size: Size, frames_per_second: float) -> None:
        self._path = path
        self._size = Size(*(side + side % 2 for side in size))
        self._rate = frames_per_second
        self._next_seconds: float | None = None
        codec = cv2.VideoWriter.fourcc(*CODECS[path.suffix.lower()])
        self._writer = cv2.VideoWriter(
            str(path.absolute()), cv2.CAP_FFMPEG, codec, round(self._rate, 2), self._size
        )
        if not self._writer.isOpened():
            raise WatchError(f"cannot write {path}. Check that its folder is writable.")

    def write(self, picture: Picture, seconds: float) -> None:
        if self._next_seconds is None or seconds - self._next_seconds > LONGEST_GAP_SECONDS:
            self._next_seconds = seconds
        picture = fitted(picture, self._size)
        while self._next_seconds <= seconds + 0.5 / self._rate:
            self._writer.write(picture)
            self._next_seconds += 1 / self._rate

    def close(self) -> None:
        self._writer.release()
        # OpenCV reports no failed write, so a full disk shows only as a file that will not open.
        written = cv2.VideoCapture(str(self._path.absolute()), cv2.CAP_FFMPEG)
        if not written.grab():
            raise WatchError(f"{self._path} was not written whole. Check the free space.")
