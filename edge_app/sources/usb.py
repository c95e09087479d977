"""A USB camera, or any other V4L2 device."""

from __future__ import annotations

import logging
import os
import struct
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_app.core.geometry import Size, size_of
from edge_app.core.images import Content, PictureError, as_content
from edge_app.sources.base import Frame, Source, SourceError, stated_rate

log = logging.getLogger(__name__)

MAX_GARBLED_FRAMES = 30
_SIDES = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
SERVICE_MARK = Path("/run/aipro-watch")
"""systemd keeps this folder for as long as the service runs."""


class UsbCamera(Source):
    """`device` is a number or a path. A /dev/v4l link is followed afresh at each open."""

    live = True

    def __init__(self, device: str, size: Size, frames_per_second: float) -> None:
        self.device = device
        self.frames_per_second = frames_per_second
        self._wanted = {
            # Uncompressed 720p fills a USB 2 bus at about 10 frames a second.
            cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"MJPG"),
            cv2.CAP_PROP_FRAME_WIDTH: size.width,
            cv2.CAP_PROP_FRAME_HEIGHT: size.height,
            cv2.CAP_PROP_FPS: frames_per_second,
        }

    def frames(self) -> Generator[Frame, None, None]:
        started = False
        with self._capturing() as capture:
            for setting, value in self._wanted.items():
                capture.set(setting, value)
            self.frames_per_second = stated_rate(
                capture.get(cv2.CAP_PROP_FPS), self.frames_per_second
            )
            code = struct.pack("<q", int(capture.get(cv2.CAP_PROP_FOURCC)))[:4].decode("latin-1")
            for content in self._contents(capture, code):
                if not started:
                    mode = size_of(content), code, self.frames_per_second
                    log.info("Camera %s gives %s %s at %g frames/s.", self.device, *mode)
                    started = True
                yield Frame(content)
        if started:
            raise SourceError(f"Camera {self.device} has stopped. Check its cable.")
        raise SourceError(f"Camera {self.device} gives no pictures. {_why_busy()}")

    @contextmanager
    def _capturing(self) -> Iterator[cv2.VideoCapture]:
        capture = cv2.VideoCapture(*self.locate())
        try:
            if not capture.isOpened():
                raise SourceError(f"Cannot open camera {self.device}. {_why_busy()}")
            yield capture
        finally:
            capture.release()

    def _contents(self, capture: cv2.VideoCapture, code: str) -> Iterator[Content]:
        if self.keep_jpeg and code == "MJPG":
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        width, height = (int(capture.get(side)) for side in _SIDES)
        garbled = 0
        while (read := capture.read())[0]:
            picture = np.asarray(read[1], np.uint8)
            try:
                if picture.ndim == 3:
                    yield picture
                elif picture.size == width * height * 3:  # OpenCV 4.11 gives BGR3 as one flat row.
                    yield picture.reshape(height, width, 3)
                else:
                    yield as_content(picture.tobytes(), "a frame")
                garbled = 0
            except PictureError as error:  # USB cameras garble a frame now and then.
                garbled += 1
                if garbled == MAX_GARBLED_FRAMES:
                    raise SourceError(
                        f"Camera {self.device} gives {code} frames that cannot be read."
                    ) from error

    def locate(self) -> tuple[Any, int]:
        """What OpenCV is to open, and its back end. Raises SourceError if it is not there."""
        if sys.platform != "linux":
            return int(self.device), cv2.CAP_ANY
        node = Path(f"/dev/video{self.device}" if self.device.isdecimal() else self.device)
        if not node.exists():
            others = sorted(
                map(str, [*Path("/dev").glob("video*"), *Path("/dev/v4l/by-id").glob("*")])
            )
            cure = (
                f"This computer has: {', '.join(others)}."
                if others
                else "Plug one in, or try --camera demo."
            )
            raise SourceError(f"There is no camera at {node}. {cure}")
        if not os.access(node, os.R_OK | os.W_OK):
            raise SourceError(
                f"This user may not open {node}. Add it to the group 'video', and log in again."
            )
        return str(node.resolve()), cv2.CAP_V4L2


def _why_busy() -> str:
    if SERVICE_MARK.exists() and "NOTIFY_SOCKET" not in os.environ:
        return "The service is probably using it. Stop it with: sudo systemctl stop aipro-watch"
    return "Another program may be using it, or it is a camera's metadata device, not its picture."
