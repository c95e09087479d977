"""Makes a bundle, in the cache, of a detector's ONNX file that has nothing beside it."""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from edge_app.core.errors import WatchError
from edge_app.core.files import cache_folder, sha256_of

IMPORTER_VERSION = 1
"""Raise it when a file would be imported differently, so that the cache's bundle is made again."""
MAX_KEPT = 12


def imported_folder(path: Path) -> Path:
    folder = cache_folder() / "imported" / f"{sha256_of(path)[:24]}-{IMPORTER_VERSION}"
    if folder.is_dir():
        with suppress(OSError):  # A cache that is read-only still serves.
            os.utime(folder)
        return folder
    from edge_app.bundles.importing.detectors import write_bundle  # It loads onnx.

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            draft = Path(scratch, "bundle")
            draft.mkdir()
            write_bundle(path, draft)
            with suppress(OSError):  # Another process has just done the same.
                draft.rename(folder)
    except OSError as error:
        raise WatchError(f"Cannot write to {folder.parent}: {error.strerror}.") from error
    by_age = sorted(folder.parent.glob("[!.]*"), key=lambda other: other.stat().st_mtime)
    for old in [other for other in by_age if other != folder][: 1 - MAX_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    return folder
