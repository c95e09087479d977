"""python -m edge_app, and the command aipro-watch."""

import os
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from edge_app.commands.cli import run_cli
from edge_app.core.errors import run_command

FLUSH_SECONDS = 1.0


def main() -> NoReturn:
    # Both are read when their libraries load. The app does no large matrix products, and
    # OpenCV's messages would repeat ours.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    status = run_command(lambda: run_cli(sys.argv[1:]))
    if threading.active_count() > 1:
        # All is closed by now. Neither a thread that is stuck in a camera's driver, nor a pipe
        # that nobody reads, may hold up the exit.
        flushing = threading.Thread(target=_flush, daemon=True)
        flushing.start()
        flushing.join(FLUSH_SECONDS)
        os._exit(status)
    sys.exit(status)


def _flush() -> None:
    with suppress(OSError):
        sys.stdout.flush()


if __name__ == "__main__":
    main()
