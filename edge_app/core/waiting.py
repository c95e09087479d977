"""Waits that a change of the clock cannot stretch.

Before Python 3.11, a timed wait on a lock, an Event or a queue runs by the wall clock, so setting
the clock back a day makes it a day longer. Boards have Python 3.9, and no battery for the clock.
"""

from __future__ import annotations

import io
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress

POLL_SECONDS = 0.05


def sleep_unless(interrupted: Callable[[], bool], seconds: float) -> bool:
    """Sleep, and say whether that was cut short."""
    deadline = time.monotonic() + seconds
    while not interrupted() and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, POLL_SECONDS))
    return interrupted()


class Waker:
    """Wakes one waiter at once. Any thread, and a signal handler, may call `wake`."""

    def __init__(self) -> None:
        bell, button = os.pipe()
        os.set_blocking(button, False)  # A full pipe wakes the waiter already.
        self._bell, self._button = io.FileIO(bell, "r"), io.FileIO(button, "w")

    def wake(self) -> None:
        with suppress(OSError, ValueError):  # It has been closed.
            self._button.write(b"!")

    def wait(self, seconds: float) -> None:
        if select.select([self._bell], [], [], seconds)[0]:
            self._bell.read(4096)

    def close(self) -> None:
        self._button.close()
        self._bell.close()
