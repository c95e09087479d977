"""The app's handle on one Lite worker."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from edge_app.core import rpc
from edge_app.core.child import Child, ChildError
from edge_app.core.errors import ModelError
from edge_app.runtime import lite_worker

START_TIMEOUT_SECONDS = 120
TOO_NEW_CURE = (
    " The file was written by a MindSpore that is newer than this Lite. Use a bundle from "
    "`python -m export`, which suits any Lite; or export with a MindSpore no newer than Lite; or "
    "install a newer Lite."
)
# The two files are run by their paths, since Lite's interpreter may be unable to import the app.
_PROGRAM = (
    "import runpy, sys; del sys.path[0]; rpc, worker = map(runpy.run_path, sys.argv[1:3]); "
    "rpc['serve'](worker['Lite']())"
)


class LiteProcess(Child):
    """A worker whose failures carry the cause from Lite's native log."""

    def __init__(self, python: Path) -> None:
        super().__init__(
            [str(python), "-c", _PROGRAM, rpc.__file__, lite_worker.__file__],
            # An older Lite in the user's own packages must not shadow the one that was chosen.
            {"GLOG_v": "3", "PYTHONNOUSERSITE": "1", "OPENBLAS_NUM_THREADS": "1"},
        )

    def call(
        self, method: str, *arrays: NDArray[Any], timeout_seconds: float, **options: Any
    ) -> tuple[Any, list[NDArray[Any]]]:
        try:
            return super().call(method, *arrays, timeout_seconds=timeout_seconds, **options)
        except ChildError as error:
            # Lite's exceptions say only "Common error code".
            told = "" if "Common error code" in str(error) else str(error).rstrip(".")
            cause = ": ".join(filter(None, (told, native_cause(error.log)))) or "it gave no cause"
            cure = TOO_NEW_CURE if "maximum mind ir version" in error.log else ""
            raise ModelError(f"MindSpore Lite failed in '{method}': {cause}.{cure}") from None

    def version(self, timeout_seconds: float | None = None) -> str:
        return str(
            self.call("version", timeout_seconds=timeout_seconds or START_TIMEOUT_SECONDS)[0]
        )


def native_cause(log: str) -> str:
    """The first errors that Lite logged (later ones only echo them), or Python's last line."""
    errors = re.findall(
        r"^\[(?:ERROR|CRITICAL)\].*?\.(?:cc|h):\d+\] \S*\] (.*)$", log, re.MULTILINE
    )
    if not errors and "Traceback" in log:
        errors = log.strip().splitlines()[-1:]
    return "; ".join(error.strip(" .!") for error in list(dict.fromkeys(errors))[:2])
