"""A video file."""

from __future__ import annotations

import logging
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import av

from edge_app.sources.base import Frame, Source, SourceError, stated_rate
from edge_app.sources.decoding import Decoder, VideoPicture, open_container, video_stream

log = logging.getLogger(__name__)

END_SLACK_SECONDS = 0.5


class VideoFile(Source):
    """One that holds a single frame is judged as a picture."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read_seconds = 0.0

    def frames(self) -> Generator[Frame, None, None]:
        unreadable = SourceError(
            f"{self.path} is cut off or damaged, or is not a video or a picture."
        )
        try:
            container = open_container(str(self.path.absolute()))
        except av.FFmpegError:
            raise unreadable from None
        with container:
            stream = video_stream(container)
            if stream is None:
                raise unreadable
            self.frames_per_second = stated_rate(stream.guessed_rate, self.frames_per_second)
            pictures = self._decode(container, stream)
            first = list(islice(pictures, 2))
            if not first:
                raise unreadable
            if len(first) == 1:
                yield Frame(first[0], 0.0, self.path)
            else:
                start_seconds = first[0].seconds or 0
                taken = (first.pop(0) for _ in range(2))  # Or they would be kept to the end.
                yield from self._timed(chain(taken, pictures), start_seconds)
            stated_seconds = self._stated_seconds(container, stream)
        if self._read_seconds < stated_seconds - END_SLACK_SECONDS:
            raise SourceError(
                f"{self.path} is cut off or damaged: it ends at {self._read_seconds:.1f} s of "
                f"{stated_seconds:.1f} s. The pictures before that were analysed."
            )

    def _decode(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> Iterator[VideoPicture]:
        """Also notes how far any track reaches: the stated length may be that of the sound."""
        decoder = Decoder(stream)
        self._read_seconds = 0.0
        with suppress(av.FFmpegError):  # The file ends here, and its length will show that.
            for packet in container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None and packet.time_base:
                    end = float((stamp + (packet.duration or 0)) * packet.time_base)
                    self._read_seconds = max(self._read_seconds, end)
                if packet.stream is stream:
                    yield from decoder.decode(packet)
        if decoder.damaged_packets:
            log.warning("%s: skipped %d damaged frames.", self.path, decoder.damaged_packets)

    def _timed(self, pictures: Iterator[VideoPicture], start_seconds: float) -> Iterator[Frame]:
        period = 1 / self.frames_per_second
        seconds = -period
        for picture in pictures:
            stamp = seconds if picture.seconds is None else picture.seconds - start_seconds
            seconds = stamp if stamp > seconds else seconds + period
            yield Frame(picture, seconds)
        self._read_seconds = max(self._read_seconds, seconds + period)

    def _stated_seconds(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> float:
        # FFmpeg shortens a cut-off AVI's duration to fit, but leaves its count of frames.
        if container.format.name == "avi" and stream.time_base:
            return float(stream.frames * stream.time_base)
        return (container.duration or 0) / av.time_base
