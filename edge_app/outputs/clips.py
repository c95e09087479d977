"""A few seconds of video round each event.

A clip is made of the frames that the models looked at, each prepared as a snapshot is. So it is as
private as one, and a still camera, which is hardly looked at, costs nothing more.
"""

from __future__ import annotations

import logging
import math
import tempfile
import time
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edge_app.core.geometry import size_of
from edge_app.core.images import Picture
from edge_app.core.waiting import RateLimit
from edge_app.history.reading import Record
from edge_app.outputs.drawing import as_jpeg
from edge_app.outputs.encoding import VideoWriter
from edge_app.outputs.messages import Evidence
from edge_app.outputs.snapshot import snapshot

log = logging.getLogger(__name__)

BEFORE_SECONDS = AFTER_SECONDS = 3.0
SHARED_SECONDS = 2.0
"""Events that follow one another within this share a clip, which bounds the work in a crowd."""
FRAMES_PER_SECOND = 10
KEPT_FRAMES = round((BEFORE_SECONDS + SHARED_SECONDS + AFTER_SECONDS + 2) * FRAMES_PER_SECOND)
MAX_ENCODING = 8


class _Still(NamedTuple):
    seconds: float
    jpeg: bytes


@dataclass
class _Clip:
    first_event_seconds: float
    end_seconds: float = 0
    records: list[Record] = field(default_factory=list)


class _Reel:
    """One camera's latest frames, and its clips that have yet to end."""

    def __init__(self) -> None:
        self.stills: deque[_Still] = deque(maxlen=KEPT_FRAMES)
        self.limit = RateLimit(FRAMES_PER_SECOND)
        self.clips: deque[_Clip] = deque()
        self.seconds = 0.0
        self.heard_at = time.monotonic()


class Clips:
    """`keep` is given an event's id and its MP4, in another thread."""

    def __init__(self, keep: Callable[[int, bytes], None], *, pixelated: bool) -> None:
        self.problem = ""
        self._keep = keep
        self._pixelated = pixelated
        self._reels: dict[str, _Reel] = defaultdict(_Reel)
        self._encoder = ThreadPoolExecutor(1, "clips")
        self._encoding: deque[Future[None]] = deque()

    def add_frame(self, camera: str, seconds: float, evidence: Evidence) -> None:
        reel = self._reels[camera]
        reel.seconds = seconds
        if reel.limit.take(seconds):
            picture = snapshot(evidence, None, pixelated=self._pixelated)
            reel.stills.append(_Still(seconds, as_jpeg(picture)))

    def add_event(self, camera: str, record: Record) -> None:
        reel = self._reels[camera]
        if not reel.clips or reel.seconds - reel.clips[-1].first_event_seconds > SHARED_SECONDS:
            reel.clips.append(_Clip(reel.seconds))
        reel.clips[-1].end_seconds = reel.seconds + AFTER_SECONDS
        reel.clips[-1].records.append(record)

    def advance(self, camera: str, seconds: float, *, live: bool) -> None:
        """A file waits for the encoder. A live camera never does."""
        reel = self._reels[camera]
        reel.seconds, reel.heard_at = seconds, time.monotonic()
        if not live and len(self._encoding) >= MAX_ENCODING:
            self._encoding[0].result()
        self._cut(reel, seconds)

    def check(self) -> None:
        """End the clips of cameras that have fallen silent."""
        for reel in self._reels.values():
            if time.monotonic() - reel.heard_at > AFTER_SECONDS:
                self._cut(reel, math.inf)

    def close(self) -> None:
        for reel in self._reels.values():
            self._cut(reel, math.inf)
        self._encoder.shutdown()

    def _cut(self, reel: _Reel, until_seconds: float) -> None:
        while self._encoding and self._encoding[0].done():
            self._encoding.popleft()
        while reel.clips and reel.clips[0].end_seconds <= until_seconds:
            clip = reel.clips.popleft()
            clip.end_seconds = min(clip.end_seconds, reel.seconds)
            if len(self._encoding) > MAX_ENCODING:
                self.problem = "Clips cannot be encoded as fast as events come, so some have none."
            elif reel.stills:
                self._encoding.append(self._encoder.submit(self._finish, clip, list(reel.stills)))

    def _finish(self, clip: _Clip, stills: Sequence[_Still]) -> None:
        try:
            mp4 = _encode(stills, clip.first_event_seconds - BEFORE_SECONDS, clip.end_seconds)
            for record in clip.records:
                if record["id"]:
                    self._keep(record["id"], mp4)
        except Exception as error:
            self.problem = f"An event has no clip: {error}"
        else:
            self.problem = ""


def _encode(stills: Sequence[_Still], start_seconds: float, end_seconds: float) -> bytes:
    """Each still is held until the next, since nothing moved in between."""
    times = [still.seconds for still in stills]
    start_seconds = min(max(start_seconds, times[0]), end_seconds)
    with tempfile.TemporaryDirectory(prefix="aipro-watch-") as folder:
        path, shown = Path(folder, "clip.mp4"), -1
        size = size_of(_decoded(stills[-1].jpeg))
        video = VideoWriter(path, size, FRAMES_PER_SECOND, live=False, compact=True)
        try:
            for number in range(int((end_seconds - start_seconds) * FRAMES_PER_SECOND) + 1):
                seconds = number / FRAMES_PER_SECOND
                due = max(bisect_right(times, start_seconds + seconds + 0.5 / FRAMES_PER_SECOND), 1)
                if due != shown:
                    picture, shown = _decoded(stills[due - 1].jpeg), due
                video.write(picture, seconds)
        finally:
            video.close()
        return path.read_bytes()


def _decoded(jpeg: bytes) -> Picture:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), np.uint8)
