"""From a video's packets to pictures, which become BGR only if they are analysed or shown."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from edge_app.core.geometry import Size
from edge_app.core.images import MAX_PIXELS, LazyPicture, Picture, shrunk_grey
from edge_app.sources.base import SourceError

_EIGHT_BIT_PLANAR = {f"yuv{j}{chroma}p" for j in ("", "j") for chroma in (420, 422, 444)}
_TO_FULL_RANGE = np.clip((np.arange(256) - 16) * 255 / 219 + 0.5, 0, 255).astype(np.uint8)


class Decoder:
    """Decodes one stream on the CPU. A packet that is damaged gives no picture, and is counted."""

    def __init__(self, stream: av.VideoStream) -> None:
        if stream.codec_context is None:
            raise SourceError("Its video is in a format that cannot be decoded. Use H.264.")
        self.damaged_packets = 0
        self._codec = stream.codec_context
        self._codec.thread_count = 1  # Each further thread holds back one frame.
        self._codec.options = {"max_pixels": str(MAX_PIXELS)}
        self._stated_size = self._codec.width, self._codec.height
        self._stated_aspect = stream.sample_aspect_ratio
        self._reformatter = VideoReformatter()
        self._reformatting = threading.Lock()
        if self._codec.width * self._codec.height > MAX_PIXELS:
            raise SourceError(
                f"Its pictures are over the limit of {MAX_PIXELS // 10**6} megapixels."
            )

    def pictures(self, packet: av.Packet) -> Sequence[LazyPicture]:
        """What a live stream takes, from whichever unit decodes it."""
        return self.decode(packet)

    def close(self) -> None:
        pass

    def decode(self, packet: av.Packet) -> list[VideoPicture]:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            self.damaged_packets += 1
            return []
        return [VideoPicture(frame, self._pixel_aspect(frame), self._to_bgr) for frame in frames]

    def _pixel_aspect(self, frame: av.VideoFrame) -> float:
        """The container's word wins, until the stream changes to a size that it never heard of."""
        is_as_stated = (frame.width, frame.height) == self._stated_size
        aspect = (is_as_stated and self._stated_aspect) or self._codec.sample_aspect_ratio
        return float(aspect) if aspect and 1 / 4 <= float(aspect) <= 4 else 1.0

    def _to_bgr(self, frame: av.VideoFrame, size: Size) -> Picture:
        with self._reformatting:
            bgr = self._reformatter.reformat(frame, size.width, size.height, "bgr24")
        return np.asarray(bgr.to_ndarray(), np.uint8)


class VideoPicture(LazyPicture):
    """A decoded frame, as a player would show it: upright, and with square pixels."""

    def __init__(
        self,
        frame: av.VideoFrame,
        pixel_aspect: float,
        to_bgr: Callable[[av.VideoFrame, Size], Picture],
    ) -> None:
        self.seconds: float | None = frame.time
        self.stamp = frame.pts
        self._frame = frame
        self._to_bgr = to_bgr
        self._unturned = Size(round(frame.width * pixel_aspect), frame.height)
        self._quarter_turns = round(frame.rotation / 90) % 4

    @property
    def shape(self) -> tuple[int, ...]:
        width, height = self._unturned
        return (width, height, 3) if self._quarter_turns % 2 else (height, width, 3)

    def _convert(self) -> Picture:
        return self._upright(self._to_bgr(self._frame, self._unturned))

    def grey(self, size: Size) -> Picture:
        """From the Y plane, where there is one."""
        if self._frame.format.name not in _EIGHT_BIT_PLANAR:
            return super().grey(size)
        plane = self._frame.planes[0]
        luma = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]
        unturned = Size(size.height, size.width) if self._quarter_turns % 2 else size
        small = shrunk_grey(luma[: plane.height, : plane.width], unturned)
        if self._frame.color_range != ColorRange.JPEG:
            small = np.asarray(cv2.LUT(small, _TO_FULL_RANGE), np.uint8)
        return self._upright(small)

    def _upright(self, picture: Picture) -> Picture:
        turns = self._quarter_turns
        return np.ascontiguousarray(np.rot90(picture, turns)) if turns else picture


def open_container(url: str, **keys: Any) -> av.container.InputContainer:
    # Recorders write titles in GBK, which those releases of PyAV that have this setting refuse.
    if hasattr(av.container.Container, "metadata_errors"):
        keys["metadata_errors"] = "ignore"
    return av.open(url, "r", **keys)


def video_stream(container: av.container.InputContainer) -> av.VideoStream | None:
    """The one that FFmpeg would play, which is never a cover picture if there is another."""
    stream = container.streams.best("video") if container.streams.video else None
    return (
        stream if isinstance(stream, av.VideoStream) else next(iter(container.streams.video), None)
    )
