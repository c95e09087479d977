"""Reads a source in a thread of its own, so that the loop never waits for a camera."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from edge_app.core.waiting import sleep_unless
from edge_app.sources.base import Frame, Source, SourceError
from edge_app.sources.thumbnails import MotionSensor, PictureCheck, thumbnail

log = logging.getLogger(__name__)

READ_AHEAD_FRAMES = 4
STALE_SECONDS = 5.0
"""A live source is at fault once its newest frame is this old."""
STUCK_SECONDS = 15.0
"""A reader that has neither delivered nor failed for this long is left behind for a new one."""
MAX_READERS = 4
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 2.0


@dataclass(frozen=True)
class FeedFrame:
    frame: Frame
    index: int
    """Counts dropped frames too."""
    seconds: float
    moving: bool | None
    """None where motion is not sensed, and every frame is wanted."""


class Feed:
    """Holds a source's next frames. `wake` is called when there is something new.

    With `drop`, only the newest frame is kept; otherwise the reader waits. With `pace`, a file
    plays in real time.
    """

    def __init__(
        self, source: Source, *, drop: bool, pace: bool, sense_motion: bool, frozen_seconds: float
    ) -> None:
        self.source = source
        self.drops = drop
        self.count = 0
        self.error: Exception | None = None
        """Why a file ended early, or why a live source last failed."""
        self.bad_picture = ""
        """What is wrong with the frames that do come, if anything."""
        self._pace, self._sense_motion = pace, sense_motion
        self._frozen_seconds = frozen_seconds
        self._ready: deque[FeedFrame] = deque(maxlen=1 if drop else None)
        self._room = threading.Condition()
        self._stop = threading.Event()
        self._readers: list[threading.Thread] = []
        self._ended = False
        self._wake: Callable[[], None] = lambda: None
        self._started_at = self._frame_at = self._alive_at = time.monotonic()

    def start(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._started_at = self._frame_at = time.monotonic()
        self._start_reader()

    def take(self) -> FeedFrame | None:
        with self._room:
            if len(self._ready) < READ_AHEAD_FRAMES:  # Each waking reads two frames or more.
                self._room.notify()
            return self._ready.popleft() if self._ready else None

    @property
    def exhausted(self) -> bool:
        return self._ended and not self._ready

    def lost(self) -> str:
        """Why no frames are coming from a live source, if none are.

        The deadline is kept here, outside the reader, because OpenCV can hang for ever.
        """
        if not self._is_waiting:
            return ""
        if self.error:
            return str(self.error)
        is_stale = time.monotonic() - self._frame_at > STALE_SECONDS
        return "No pictures are coming from the camera." if is_stale else ""

    def replace_stuck_reader(self) -> None:
        if self._is_waiting and time.monotonic() - self._alive_at > STUCK_SECONDS:
            self._readers = [reader for reader in self._readers if reader.is_alive()]
            if len(self._readers) < MAX_READERS:
                self._start_reader()

    @property
    def _is_waiting(self) -> bool:
        return self.source.live and not self._ready

    def close(self) -> None:
        self._stop.set()
        with self._room:
            self._room.notify_all()
        if self._readers:
            self._readers[-1].join(1)

    def _start_reader(self) -> None:
        self._alive_at = time.monotonic()
        self._readers.append(threading.Thread(target=self._read, name="reader", daemon=True))
        self._readers[-1].start()

    def _dismissed(self) -> bool:
        return self._stop.is_set() or threading.current_thread() is not self._readers[-1]

    def _read(self) -> None:
        retry_seconds = FIRST_RETRY_SECONDS
        while not self._dismissed():
            count_before = self.count
            try:
                self._read_until_it_ends()
            except Exception as error:
                if not isinstance(error, SourceError):
                    log.exception("The camera's reader failed.")
                if not self._dismissed():
                    self.error, self._alive_at = error, time.monotonic()
            self._ended = not self.source.live
            self._wake()
            if self._ended:
                return
            worked = self.count > count_before
            retry_seconds = (
                FIRST_RETRY_SECONDS if worked else min(2 * retry_seconds, LONGEST_RETRY_SECONDS)
            )
            sleep_unless(self._stop.is_set, retry_seconds)

    def _read_until_it_ends(self) -> None:
        motion, check = MotionSensor(), PictureCheck(self._frozen_seconds)
        with closing(self.source.frames()) as frames:
            for frame in frames:
                if self._dismissed():
                    return
                seconds = (
                    frame.arrived - self._started_at if frame.seconds is None else frame.seconds
                )
                moving = None
                if self._sense_motion or self.source.live:
                    small = thumbnail(frame.content)
                    if self._sense_motion and not frame.path:
                        moving = motion.update(small, seconds)
                    self.bad_picture = check.update(small, seconds) if self.source.live else ""
                if self._pace:
                    self._wait_for(seconds)
                self._deliver(FeedFrame(frame, self.count, seconds, moving))

    def _wait_for(self, seconds: float) -> None:
        early = self._started_at + seconds - time.monotonic()
        if early < 0:
            self._started_at -= early  # After a hold-up, play on rather than race to catch up.
        sleep_unless(self._stop.is_set, early)

    def _deliver(self, arrival: FeedFrame) -> None:
        with self._room:
            self._room.wait_for(lambda: len(self._ready) < READ_AHEAD_FRAMES or self._stop.is_set())
            is_news = not self._ready  # Otherwise the loop has a frame that it has no room for.
            self._ready.append(arrival)
        self.count += 1
        self.error = None
        self._frame_at = self._alive_at = time.monotonic()
        if is_news:
            self._wake()
