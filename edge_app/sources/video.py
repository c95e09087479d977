"""A video file."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path

import cv2

from edge_app.sources.base import Frame, Source, SourceError
from edge_app.sources.capture import capturing, pictures, stated_rate

END_SLACK_SECONDS = 0.5
"""Some containers state the length of their longest track, which may be the sound."""


class VideoFile(Source):
    def __init__(self, path: Path) -> None:
        self.path = path

    def frames(self) -> Generator[Frame, None, None]:
        failure = f"{self.path} is cut off or damaged, or is not a video or a picture."
        with capturing(str(self.path.absolute()), cv2.CAP_FFMPEG, failure=failure) as capture:
            self.frames_per_second = stated_rate(capture, self.frames_per_second)
            period = 1 / self.frames_per_second
            stated_seconds = capture.get(cv2.CAP_PROP_FRAME_COUNT) * period
            seconds, count = -period, 0
            for picture in pictures(capture):
                stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                seconds = stamp if stamp > seconds else seconds + period
                count += 1
                yield Frame(picture, seconds)
        if not count:
            raise SourceError(failure)
        if max(seconds + period, count * period) < stated_seconds - END_SLACK_SECONDS:
            raise SourceError(
                f"{self.path} is cut off or damaged: its pictures end at {seconds:.1f} s of "
                f"{stated_seconds:.1f} s. Those before were analysed."
            )
