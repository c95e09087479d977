"""Reads a source in a thread of its own, so that the loop never waits for a camera."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing

from edge_app.core.images import PictureError
from edge_app.core.waiting import Clock, sleep_unless
from edge_app.sources.base import Source, SourceError
from edge_app.sources.sampling import FeedFrame, Sampler

log = logging.getLogger(__name__)

READ_AHEAD_FRAMES = 4
STALE_SECONDS = 5.0
"""A live source is at fault once its newest frame is this old."""
STUCK_SECONDS = 15.0
"""A reader that is silent for this long past its source's own limit is left for a new one."""
MAX_READERS = 4
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 2.0
"""The bounds of the exponential backoff."""


class Feed:
    """Holds a source's next frames. `wake` is called when there is something new.

    With `drop`, only the newest frame is kept; otherwise the reader waits. With `pace`, a file
    plays in real time. With `samples_only`, frames that no model may want are not passed on.
    """

    def __init__(
        self,
        source: Source,
        sampler: Sampler,
        wake: Callable[[], None],
        *,
        drop: bool,
        pace: bool = False,
        samples_only: bool = False,
        clock: Clock = time.monotonic,
    ) -> None:
        self.source = source
        self.drops = drop
        self.count = 0
        self.error: Exception | None = None
        """Why a file ended early, or why a live source last failed."""
        self._sampler = sampler
        self._wake = wake
        self._pace, self._samples_only = pace, samples_only
        self._clock = clock
        self._ready: deque[FeedFrame] = deque()
        self._room = threading.Condition()
        self._stop = threading.Event()
        self._readers: list[threading.Thread] = []
        self._ended = False
        self._started_at = self._frame_at = self._alive_at = clock()

    def start(self) -> None:
        self._started_at = self._frame_at = self._clock()
        self._start_reader()

    def take(self) -> FeedFrame | None:
        if not self._ready:
            return None
        with self._room:
            if len(self._ready) < READ_AHEAD_FRAMES:  # Each waking reads two frames or more.
                self._room.notify()
            return self._ready.popleft()

    @property
    def exhausted(self) -> bool:
        return self._ended and not self._ready

    def lost(self) -> str:
        """Why no frames are coming from a live source, if none are.

        The deadline is kept here, outside the reader, because a driver can hang for ever.
        """
        if not self._is_waiting:
            return ""
        if self.error:
            return str(self.error)
        # The first frame's limit is the source's, which then names the cause itself.
        limit_seconds = STALE_SECONDS if self.count else self.source.start_seconds + 1
        is_stale = self._clock() - self._frame_at > limit_seconds
        return "No pictures are coming from the camera." if is_stale else ""

    def replace_stuck_reader(self) -> None:
        silent_seconds = self._clock() - self._alive_at
        if self._is_waiting and silent_seconds > self.source.start_seconds + STUCK_SECONDS:
            self._readers = [reader for reader in self._readers if reader.is_alive()]
            if len(self._readers) < MAX_READERS:
                self._start_reader()

    @property
    def _is_waiting(self) -> bool:
        return self.source.live and not self._ready

    def stop(self) -> None:
        self._stop.set()
        with self._room:
            self._room.notify_all()

    def join(self, seconds: float) -> None:
        """Wait for the source to be released. One that is not answering is left to its timeout."""
        if self._readers:
            self._readers[-1].join(max(seconds, 0))

    def _start_reader(self) -> None:
        self._alive_at = self._clock()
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
                    self.error, self._alive_at = error, self._clock()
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
        with closing(self.source.frames()) as frames:
            for frame in frames:
                if self._dismissed():
                    return
                now = self._clock()
                seconds = now - self._started_at if frame.seconds is None else frame.seconds
                try:
                    item = self._sampler.describe(frame, self.count, seconds)
                except PictureError:  # If all are like this, the source counts as lost.
                    continue
                if self._pace:
                    self._wait_for(seconds)
                self.error, self._frame_at, self._alive_at = None, now, now
                if item.is_sample or not self._samples_only:
                    self._deliver(item)
                self.count += 1

    def _wait_for(self, seconds: float) -> None:
        early = self._started_at + seconds - self._clock()
        if early < 0:
            self._started_at -= early  # After a hold-up, play on rather than race to catch up.
        sleep_unless(self._stop.is_set, early)

    def _deliver(self, item: FeedFrame) -> None:
        with self._room:
            self._room.wait_for(lambda: len(self._ready) < READ_AHEAD_FRAMES or self._stop.is_set())
            is_news = not self._ready  # Otherwise the loop has a frame that it has no room for.
            if self.drops and self._ready:
                self._ready[0] = item.in_place_of(self._ready[0])
            else:
                self._ready.append(item)
        if is_news:
            self._wake()
