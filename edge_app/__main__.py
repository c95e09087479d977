"""python -m edge_app"""

import os
import sys
import threading
from contextlib import suppress

from edge_app.commands.cli import main
from edge_app.core.errors import run_command

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The app does no large matrix products.
    status = run_command(lambda: main(sys.argv[1:]))
    if threading.active_count() > 1:
        # All is closed by now. A thread stuck in a camera's driver must not hold up the exit.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
