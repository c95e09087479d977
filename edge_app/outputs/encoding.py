"""Writes pictures to a video file, with PyAV."""

from __future__ import annotations

import math
from fractions import Fraction
from pathlib import Path

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from edge_app.core.geometry import Size
from edge_app.core.images import Picture
from edge_app.outputs.drawing import fitted

LONGEST_GAP_SECONDS = 2.0
"""A longer wait between two frames is cut out."""
_CRASH_PROOF = {
    "movflags": "frag_keyframe+empty_moov+default_base_moof",
    "cluster_time_limit": "1000",
    "flush_packets": "1",
}
"""With these, MP4 and Matroska need no index at the end, and reach the disk a second at a time."""


class VideoWriter:
    """H.264, or MJPEG in an AVI. Each frame goes at its own time, so the clip plays at true speed.

    A `live` file plays up to its last second even if it is never closed. A `compact` one takes
    more time and less space, and has its index first, for browsers.
    """

    def __init__(
        self, path: Path, size: Size, frames_per_second: float, *, live: bool, compact: bool = False
    ) -> None:
        self._size = Size(*(side + side % 2 for side in size))
        self._rate = Fraction(frames_per_second).limit_denominator(1001)
        self._start_seconds: float | None = None
        self._number = self._key_number = -1
        layout = _CRASH_PROOF if live else {"movflags": "faststart"} if compact else {}
        self._container = av.open(str(path.absolute()), "w", container_options=layout)
        self._key_seconds = math.inf if compact else 1
        if path.suffix.lower() == ".avi":
            stream = self._container.add_stream("mjpeg", self._rate, {"qmin": "3", "qmax": "3"})
            stream.codec_context.pix_fmt = "yuvj420p"
        else:
            options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23"}
            if compact:
                options.update(preset="veryfast", crf="27", threads="1")
            stream = self._container.add_stream("h264", self._rate, options)
            stream.codec_context.pix_fmt = "yuv420p"
        stream.codec_context.width, stream.codec_context.height = self._size
        self._stream = stream
        self._reformatter = VideoReformatter()

    def write(self, picture: Picture, seconds: float) -> None:
        number = round((seconds - (self._start_seconds or 0)) * self._rate)
        if self._start_seconds is None or number - self._number > LONGEST_GAP_SECONDS * self._rate:
            number = self._number + 1
            self._start_seconds = seconds - float(number / self._rate)
        if number <= self._number:
            return
        frame = av.VideoFrame.from_ndarray(fitted(picture, self._size), "bgr24")
        frame = self._reformatter.reformat(frame, format=self._stream.codec_context.pix_fmt)
        frame.pts, frame.time_base, self._number = number, 1 / self._rate, number
        if number - self._key_number >= self._key_seconds * self._rate:
            frame.pict_type, self._key_number = PictureType.I, number
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))
