"""--results: one line of JSON for each frame analysed."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from edge_app.alerts.results import Result
from edge_app.core.errors import WatchError
from edge_app.outputs.base import Output

STANDARD_OUTPUT = Path("-")


class ResultsFile(Output):
    """With `append`, as for a live camera, a restart keeps the lines that are already there."""

    name = "results"
    is_product = True

    def __init__(self, path: Path, *, append: bool) -> None:
        self._is_stale = not append and path.is_file()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            target = sys.stdout.fileno() if path == STANDARD_OUTPUT else path
            self._file = open(target, "ab", buffering=0, closefd=path != STANDARD_OUTPUT)  # noqa: SIM115
        except OSError as error:
            raise WatchError(f"Cannot write results to {path}: {error.strerror}.") from error

    def on_result(self, result: Result) -> None:
        if self._is_stale:  # Not before now, so that a run that fails to start loses nothing.
            self._file.truncate(0)
            self._is_stale = False
        if result.analysed:
            self._file.write(json.dumps(result.as_json()).encode() + b"\n")

    def close(self) -> None:
        self._file.close()
