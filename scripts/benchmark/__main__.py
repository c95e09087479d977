"""python -m scripts.benchmark VIDEO [--masks FOLDER]. It needs MindSpore and Lite."""

from __future__ import annotations

import argparse
import logging
import sys
import tempfile
from pathlib import Path

from edge_app.core.errors import WatchError, run_command
from scripts.benchmark.camera import imported, loop, overhead, start
from scripts.benchmark.scene import scene
from scripts.benchmark.training import training

PARTS = {part.__name__: part for part in (start, loop, imported, overhead, scene, training)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--masks", type=Path, help="labelled faces, to time training on")
    parser.add_argument("--peer-python", type=Path, help="a Python that already has ultralytics")
    parser.add_argument("--only", nargs="+", choices=PARTS)
    options = parser.parse_args()
    names = options.only or [name for name in PARTS if options.masks or name != "training"]
    if "training" in names and not options.masks:
        raise WatchError("Timing the training needs --masks.")
    logging.disable(logging.INFO)
    for name in names:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](options, Path(scratch))


if __name__ == "__main__":
    sys.exit(run_command(main))
