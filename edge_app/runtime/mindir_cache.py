"""MINDIR files, built by the installed Lite and kept only once they match ONNX Runtime."""

from __future__ import annotations

import logging
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2
import platformdirs

from edge_app.bundle import Bundle, read_reference, write_reference
from edge_app.files import atomic_path
from edge_app.runtime.base import CPU_TOLERANCE, check_agreement
from edge_app.runtime.lite_process import LiteProcess

log = logging.getLogger(__name__)

CONVERT_TIMEOUT_SECONDS = 600
LOAD_TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Mindir:
    """A converted model. Beside it lie an input and ONNX Runtime's outputs for that input."""

    path: Path

    def load_into(self, worker: LiteProcess, threads: int) -> float:
        """Load it, prove that it computes what it should, and give the seconds that one run took."""
        batch, expected = read_reference(self.path.with_suffix(".npz"))
        worker.call(
            "load", path=str(self.path), threads=threads, timeout_seconds=LOAD_TIMEOUT_SECONDS
        )
        started = time.monotonic()
        _, found = worker.call(
            "predict", batch, path=str(self.path), timeout_seconds=LOAD_TIMEOUT_SECONDS
        )
        check_agreement(found, expected, CPU_TOLERANCE, "MindSpore Lite and ONNX Runtime")
        return time.monotonic() - started


def cached_mindir(bundle: Bundle, shape: tuple[int, ...], lite_version: str) -> Mindir:
    """Where the cache keeps this model, at this shape, for this Lite."""
    key = "-".join((bundle.checksum[:24], "x".join(map(str, shape)), f"lite{lite_version}", "cpu"))
    return Mindir(platformdirs.user_cache_path("aipro-watch") / f"{key}.mindir")


def convert(bundle: Bundle, shape: tuple[int, ...], python: Path, destination: Mindir) -> None:
    """Build `destination` from the bundle's ONNX. Nothing is left behind if it is wrong."""
    from edge_app.runtime.onnx import open_checked  # A warm start never needs to load it.

    log.info("Preparing %s for %dx%d input. This happens once.", bundle.name, shape[2], shape[1])
    batch = cv2.resize(bundle.reference()[0][0], (shape[2], shape[1]))[None]
    expected = open_checked(bundle).infer(batch)
    destination.path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.path.parent) as folder:
        draft = Mindir(Path(folder, "draft.mindir"))
        write_reference(draft.path.with_suffix(".npz"), batch, expected)
        with closing(LiteProcess(python)) as converter:
            converter.call(
                "convert",
                source=str(bundle.model_path),
                stem=str(draft.path.with_suffix("")),
                shapes={bundle.spec.input.name: shape},
                timeout_seconds=CONVERT_TIMEOUT_SECONDS,
            )
        with closing(LiteProcess(python)) as checker:
            draft.load_into(checker, threads=1)
        for suffix in (".npz", ".mindir"):
            with atomic_path(destination.path.with_suffix(suffix)) as final:
                draft.path.with_suffix(suffix).replace(final)
