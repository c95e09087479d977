"""MINDIR files, built by the installed Lite and kept only once they match ONNX Runtime."""

from __future__ import annotations

import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_app.bundles.bundle import Bundle, read_reference, write_reference
from edge_app.core.files import atomic_path, cache_folder
from edge_app.core.images import read_image
from edge_app.preprocess.tensor import as_tensor
from edge_app.runtime.base import check_agreement
from edge_app.runtime.lite_process import LiteProcess
from edge_app.runtime.target import Target
from edge_app.sources.demo import SAMPLE_PICTURE

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 20
MAX_CACHED_FILES = 40


@dataclass(frozen=True)
class Mindir:
    """A model for Lite. `reference` holds an input, and the outputs that are right for it."""

    path: Path
    reference: Path | None

    def note_use(self) -> None:
        with suppress(OSError):  # A cache that is read-only still serves.
            os.utime(self.path)

    def load_into(
        self,
        worker: LiteProcess,
        target: Target,
        blank: np.ndarray,
        timeout_seconds: float | None = None,
    ) -> float:
        """Load it, check it (or run it on `blank`), and give the seconds that the run took."""
        batch, expected = read_reference(self.reference) if self.reference else (blank, None)
        options: dict[str, Any] = {
            "path": str(self.path),
            "timeout_seconds": timeout_seconds or target.patience_seconds,
        }
        with reporting_progress(f"Loading {self.path.name}"):
            worker.call("load", threads=target.threads, **target.worker_options, **options)
            started = time.monotonic()
            _, found = worker.call("predict", batch, **options)
        if expected:
            check_agreement(
                found, expected, target.tolerance, f"Lite ({target.name}) and the reference"
            )
        return time.monotonic() - started


def cached_mindir(
    bundle: Bundle, shape: tuple[int, ...], lite_version: str, target: Target
) -> Mindir:
    """Where the cache keeps this model, at this shape, for this Lite and this target."""
    key = "-".join(
        (bundle.checksum[:24], "x".join(map(str, shape)), f"lite{lite_version}", target.cache_key)
    )
    folder = cache_folder()
    return Mindir(folder / f"{key}.mindir", folder / f"{key}.npz")


def convert(
    bundle: Bundle,
    blank: np.ndarray,
    start_worker: Callable[[], LiteProcess],
    target: Target,
    destination: Mindir,
) -> None:
    """Build `destination` from the ONNX, for inputs like `blank`. A wrong result is not kept."""
    from edge_app.runtime.onnx import open_checked  # A warm start never needs to load it.

    size = bundle.spec.input.size_of_tensor(blank.shape)
    log.info("Preparing %s for %s input (%s). This happens once.", bundle.name, size, target.name)
    batch = as_tensor(
        np.asarray(cv2.resize(read_image(SAMPLE_PICTURE), size), np.uint8), bundle.spec.input
    )
    reference = open_checked(bundle)
    destination.path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.path.parent) as folder:
        stem = Path(folder, "draft")
        write_reference(stem.with_suffix(".npz"), batch, reference.infer(batch))
        with closing(start_worker()) as converter, reporting_progress(f"Converting {bundle.name}"):
            converter.call(
                "convert",
                source=str(bundle.model_path),
                stem=str(stem),
                shapes={reference.input_name(batch.shape): batch.shape},
                timeout_seconds=target.patience_seconds,
                **target.worker_options,
            )
        with closing(start_worker()) as checker:
            Mindir(stem.with_suffix(".mindir"), stem.with_suffix(".npz")).load_into(
                checker, target, blank
            )
        for suffix in (".npz", ".mindir"):
            with atomic_path(destination.path.with_suffix(suffix)) as final:
                stem.with_suffix(suffix).replace(final)
    _prune(destination.path)


def _prune(newest: Path) -> None:
    """Keep the files that were last used. One that goes too soon is only built again."""
    with suppress(FileNotFoundError):  # Another process is pruning too.
        others = [path for path in newest.parent.glob("*.mindir") if path != newest]
        others.sort(key=lambda path: path.stat().st_mtime, reverse=True)
        for path in others[MAX_CACHED_FILES - 1 :]:
            path.unlink()
            path.with_suffix(".npz").unlink()


@contextmanager
def reporting_progress(activity: str) -> Iterator[None]:
    """Lite is silent for what may be many minutes. Say that the wait is expected."""
    done, started = threading.Event(), time.monotonic()

    def report() -> None:
        while not done.wait(PROGRESS_SECONDS):
            log.info("%s: still working, after %.0f s.", activity, time.monotonic() - started)

    threading.Thread(target=report, name="progress", daemon=True).start()
    try:
        yield
    finally:
        done.set()
