"""A log that never makes anyone wait, even when nobody reads the pipe that it goes to."""

from __future__ import annotations

import logging
import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

MAX_WAITING_LINES = 1000
CLOSE_SECONDS = 1.0


class _Handler(logging.Handler):
    """Writes to the file descriptor, so that it holds no lock of sys.stderr's while it waits."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self.lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._descriptor = descriptor
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        if self.lines.qsize() >= MAX_WAITING_LINES:
            self._dropped += 1
            return
        if self._dropped:
            self.lines.put(f"{self._dropped} lines are missing here: the log was not being read.")
            self._dropped = 0
        self.lines.put(self.format(record))

    def write_lines(self) -> None:
        while (line := self.lines.get()) is not None:
            data = f"{line}\n".encode(sys.stderr.encoding, "backslashreplace")
            with suppress(OSError):
                while data:
                    data = data[os.write(self._descriptor, data) :]


@contextmanager
def logging_in_background() -> Iterator[None]:
    """Within it, the root logger's lines go to standard error from a thread, or are dropped."""
    root, handler = logging.getLogger(), _Handler(sys.stderr.fileno())
    thread = threading.Thread(target=handler.write_lines, name="log", daemon=True)
    thread.start()
    before, root.handlers = root.handlers, [handler]
    try:
        yield
    finally:
        handler.lines.put(None)
        thread.join(CLOSE_SECONDS)
        if not thread.is_alive():
            root.handlers = before
