"""Waits that a change of the clock cannot stretch.

Before Python 3.11, a timed wait on a lock, an Event or a queue runs by the wall clock, so setting
the clock back a day makes it a day longer. Boards have Python 3.9, and no battery for the clock.
"""

from __future__ import annotations

import io
import math
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress

Clock = Callable[[], float]
"""Seconds that only go forward, as from time.monotonic."""

POLL_SECONDS = 0.05


def sleep_unless(interrupted: Callable[[], bool], seconds: float) -> bool:
    """Sleep, and say whether that was cut short."""
    deadline = time.monotonic() + seconds
    while not interrupted() and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, POLL_SECONDS))
    return interrupted()


class RateLimit:
    """Lets so many by each second. One may be half an interval early, which absorbs jitter."""

    def __init__(self, per_second: float | None) -> None:
        self._interval_seconds = 1 / per_second if per_second else 0.0
        self._due_seconds = -math.inf

    def is_due(self, seconds: float) -> bool:
        return seconds >= self._due_seconds - 1e-6

    def take(self, seconds: float) -> bool:
        if not self.is_due(seconds):
            return False
        interval_seconds = self._interval_seconds
        is_afresh = seconds - self._due_seconds > 2 * interval_seconds
        slack_seconds = 0 if is_afresh else interval_seconds / 2
        self._due_seconds = max(self._due_seconds, seconds - slack_seconds) + interval_seconds
        return True


class Waker:
    """Wakes one waiter at once. Any thread, and a signal handler, may call `wake` and `stop`."""

    def __init__(self) -> None:
        self.is_stopping = False
        read_end, write_end = os.pipe()
        os.set_blocking(write_end, False)  # A full pipe wakes the waiter already.
        self._reader, self._writer = io.FileIO(read_end, "r"), io.FileIO(write_end, "w")

    def wake(self) -> None:
        with suppress(OSError, ValueError):  # It has been closed.
            self._writer.write(b"!")

    def stop(self) -> None:
        self.is_stopping = True
        self.wake()

    def wait(self, seconds: float) -> None:
        if select.select([self._reader], [], [], seconds)[0]:
            self._reader.read(4096)

    def close(self) -> None:
        self._writer.close()
        self._reader.close()
