"""MINDIR and .om files, built on this computer and kept only once they match ONNX Runtime."""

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

import numpy as np

from edge_app.bundles.bundle import Bundle, read_reference, write_reference
from edge_app.core.errors import ModelError
from edge_app.core.files import atomic_path, cache_folder, sha256_of
from edge_app.core.images import read_image
from edge_app.preprocess.tensor import as_batch
from edge_app.runtime.base import DisagreementError
from edge_app.runtime.processes import ModelProcess
from edge_app.runtime.target import Target
from edge_app.sources.demo import SAMPLE_PICTURE

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 20
MAX_CACHED_FILES = 40
COMPILER_NICENESS = 10


@dataclass(frozen=True)
class CompiledFile:
    """`reference` holds an input, and the outputs that are right for it."""

    path: Path
    reference: Path | None

    def note_use(self) -> None:
        with suppress(OSError):  # A cache that is read-only still serves.
            os.utime(self.path)

    def is_whole(self) -> bool:
        """Whether it is still as it was when it passed its check."""
        with suppress(OSError):
            return self.path.with_suffix(".sha256").read_text() == sha256_of(self.path)
        return False

    def load_into(
        self,
        worker: ModelProcess,
        target: Target,
        blank: np.ndarray,
        timeout_seconds: float | None = None,
    ) -> float:
        """Load it, check it (or run it on `blank`), and give the seconds that the run took."""
        batch, expected = read_reference(self.reference) if self.reference else (blank, [])
        options: dict[str, Any] = {
            "path": str(self.path),
            "timeout_seconds": timeout_seconds or target.patience_seconds,
        }
        loading = {"threads": target.threads, **target.worker_options}
        if target.uses_om:
            loading["output_shapes"] = [tensor.shape for tensor in expected]
        with reporting_progress(f"Loading {self.path.name}"):
            worker.call("load", **loading, **options)
            started = time.monotonic()
            _, found = worker.call("predict", batch, **options)
        if expected:
            target.check(found, expected)
        return time.monotonic() - started


def cached_file(
    bundle: Bundle, shape: tuple[int, ...], version: str, target: Target
) -> CompiledFile:
    """Where the cache keeps this model, at this shape, for this converter and this target."""
    key = "-".join((bundle.checksum[:24], "x".join(map(str, shape)), target.cache_key(version)))
    return CompiledFile(cache_folder() / f"{key}{target.suffix}", cache_folder() / f"{key}.npz")


def earlier_failure(destination: CompiledFile) -> str:
    with suppress(OSError):
        return destination.path.with_suffix(".failed").read_text(encoding="utf-8")
    return ""


def convert(
    bundle: Bundle,
    blank: np.ndarray,
    start_process: Callable[[], ModelProcess],
    target: Target,
    destination: CompiledFile,
) -> None:
    """Build `destination` from the ONNX, for inputs like `blank`. A wrong result is not kept."""
    from edge_app.runtime.onnx import open_checked  # A warm start never needs to load it.

    size = bundle.spec.input.size_of_tensor(blank.shape)
    log.info("Preparing %s for %s input (%s). This happens once.", bundle.name, size, target.name)
    batch = as_batch(read_image(SAMPLE_PICTURE), size, bundle.spec.input)
    reference = open_checked(bundle)
    shapes = {reference.input_name(batch.shape): batch.shape}
    destination.path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.path.parent) as folder:
        stem = Path(folder, "draft")
        draft = CompiledFile(stem.with_suffix(target.suffix), stem.with_suffix(".npz"))
        write_reference(stem.with_suffix(".npz"), batch, reference.infer(batch))
        errors: list[ModelError] = []
        for variant in target.variants:
            job = {"source": str(bundle.model_path), "stem": str(stem), "shapes": shapes, **variant}
            if error := _build(draft, job, start_process, target, blank, bundle.name):
                errors.append(error)
            else:
                break
        else:
            start_process().close()  # This raises if the failure only came of being closed.
            if target.ascend:
                destination.path.with_suffix(".failed").write_text(str(errors[0]), encoding="utf-8")
            raise errors[0]
        for suffix in (".npz", target.suffix):
            with atomic_path(destination.path.with_suffix(suffix)) as final:
                stem.with_suffix(suffix).replace(final)
    if target.ascend:
        destination.path.with_suffix(".sha256").write_text(sha256_of(destination.path))
        destination.path.with_suffix(".failed").unlink(missing_ok=True)
    _prune(destination.path)


def _build(
    draft: CompiledFile,
    job: dict[str, Any],
    start_process: Callable[[], ModelProcess],
    target: Target,
    blank: np.ndarray,
    name: str,
) -> ModelError | None:
    """Give a failure that would only repeat itself. One of the device's own is raised."""
    with closing(start_process()) as converter, reporting_progress(f"Converting {name}"):
        if target.ascend:  # The camera is being watched on the CPU meanwhile.
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, converter.pid, COMPILER_NICENESS)
        try:
            timeout_seconds = target.patience_seconds
            converter.call(
                "convert", timeout_seconds=timeout_seconds, **job, **target.worker_options
            )
        except ModelError as error:
            return error
    with closing(start_process()) as checker:
        try:
            draft.load_into(checker, target, blank)
        except DisagreementError as error:
            return error
    return None


def _prune(newest: Path) -> None:
    """Keep the files that were last used. One that goes too soon is only built again."""
    with suppress(FileNotFoundError):  # Another process is pruning too.
        built = [path for path in newest.parent.iterdir() if path.suffix in (".mindir", ".om")]
        others = sorted(set(built) - {newest}, key=lambda path: path.stat().st_mtime, reverse=True)
        for path in others[MAX_CACHED_FILES - 1 :]:
            for suffix in (path.suffix, ".npz", ".sha256"):
                path.with_suffix(suffix).unlink(missing_ok=True)


@contextmanager
def reporting_progress(activity: str) -> Iterator[None]:
    """A compiler is silent for what may be many minutes. Say that the wait is expected."""
    done, started = threading.Event(), time.monotonic()

    def report() -> None:
        while not done.wait(PROGRESS_SECONDS):
            log.info("%s: still working, after %.0f s.", activity, time.monotonic() - started)

    threading.Thread(target=report, name="progress", daemon=True).start()
    try:
        yield
    finally:
        done.set()
