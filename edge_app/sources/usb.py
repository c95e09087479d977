"""A USB camera, or any other V4L2 device."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Generator
from pathlib import Path

import cv2

from edge_app.preprocess.geometry import Size
from edge_app.sources.base import Frame, Source, SourceError
from edge_app.sources.capture import capturing, pictures, stated_rate

log = logging.getLogger(__name__)

_BUSY = "Another program may be using it, or it is a camera's metadata device, not its picture."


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
        with capturing(
            *self._locate(), failure=f"Cannot open camera {self.device}. {_BUSY}"
        ) as capture:
            for setting, value in self._wanted.items():
                capture.set(setting, value)
            self.frames_per_second = stated_rate(capture, self.frames_per_second)
            started = False
            for picture in pictures(capture):
                if not started:
                    code = int(capture.get(cv2.CAP_PROP_FOURCC)).to_bytes(4, "little", signed=True)
                    log.info(
                        "Camera %s gives %dx%d %s at %g frames/s.",
                        *(
                            self.device,
                            *picture.shape[1::-1],
                            code.decode("latin-1"),
                            self.frames_per_second,
                        ),
                    )
                    started = True
                yield Frame(picture)
        if started:
            raise SourceError(f"Camera {self.device} has stopped. Check its cable.")
        raise SourceError(f"Camera {self.device} gives no pictures. {_BUSY}")

    def _locate(self) -> tuple[str | int, int]:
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
