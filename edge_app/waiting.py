"""Waits that a change of the clock cannot stretch.

Before Python 3.11, a timed wait on a lock, an Event or a queue runs by the wall clock, so setting
the clock back a day makes it a day longer. Boards have Python 3.9, and no battery for the clock.
"""

from __future__ import annotations

import select
import socket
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


class Doorbell:
    """Wakes one waiter at once. Any thread, and a signal handler, may ring it."""

    def __init__(self) -> None:
        self._bell, self._button = socket.socketpair()
        self._button.setblocking(False)

    def ring(self) -> None:
        with suppress(OSError):  # It is full, and so already ringing, or it is closed.
            self._button.send(b"!")

    def wait(self, seconds: float) -> None:
        if select.select([self._bell], [], [], seconds)[0]:
            self._bell.recv(4096)

    def close(self) -> None:
        self._button.close()
        self._bell.close()
