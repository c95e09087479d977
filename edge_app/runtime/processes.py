"""The app's handles on the processes that convert and run models."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from edge_app.core import rpc
from edge_app.core.child import Child, ChildError, module_command
from edge_app.core.errors import ModelError
from edge_app.core.files import cache_folder
from edge_app.runtime import lite_worker

START_TIMEOUT_SECONDS = 120
TOO_NEW_CURE = (
    " The file was written by a MindSpore that is newer than this Lite. Use a bundle from "
    "`python -m export`, which suits any Lite; or export with a MindSpore no newer than Lite; or "
    "install a newer Lite."
)
KILLED_CURE = " It was probably killed for lack of memory. Close other programs, or add swap."
_ONE_COMPILER = (
    "TE_PARALLEL_COMPILER",
    "MAX_COMPILE_CORE_NUMBER",
    "CANN_KNOWLEDGE_BANK_PROCESS_NUM",
)
"""CANN would start 16, which a board has no memory for."""
# The two files are run by their paths, since Lite's interpreter may be unable to import the app.
_PROGRAM = (
    "import runpy, sys; del sys.path[0]; rpc, worker = map(runpy.run_path, sys.argv[1:3]); "
    "rpc['serve'](worker['Lite']())"
)


class ModelProcess(Child):
    """A worker whose failures carry the cause from its native log, which is also saved whole."""

    title: str

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        compilers = {name: os.environ.get(name, "1") for name in _ONE_COMPILER}
        super().__init__(command, {**compilers, "OPENBLAS_NUM_THREADS": "1", **environment})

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
            cure += KILLED_CURE if method == "convert" and "SIGKILL" in told else ""
            where = self._save_log(method, error.log) if options.get("ascend") else ""
            raise ModelError(f"{self.title} failed in '{method}': {cause}.{cure}{where}") from None

    def version(self, timeout_seconds: float | None = None) -> str:
        return str(
            self.call("version", timeout_seconds=timeout_seconds or START_TIMEOUT_SECONDS)[0]
        )

    def _save_log(self, method: str, text: str) -> str:
        path = log_folder() / f"{self.title.split()[-1].lower()}-{method}.log"
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            return f" The whole log is {path}, and CANN's own are in {Path.home()}/ascend/log."
        return ""


class LiteProcess(ModelProcess):
    title = "MindSpore Lite"

    def __init__(self, python: Path) -> None:
        super().__init__(
            [str(python), "-c", _PROGRAM, rpc.__file__, lite_worker.__file__],
            # An older Lite in the user's own packages must not shadow the one that was chosen.
            {"GLOG_v": "3", "PYTHONNOUSERSITE": "1"},
        )


class OmProcess(ModelProcess):
    title = "CANN"

    def __init__(self) -> None:
        super().__init__(*module_command("edge_app.runtime.om_worker"))


def log_folder() -> Path:
    return cache_folder() / "logs"


def native_cause(log: str) -> str:
    """The first errors that CANN or Lite logged (later ones echo them), or Python's last line."""
    errors = re.findall(r"^\s*(E[A-Z0-9]\d{4}: .*)$", log, re.MULTILINE) or re.findall(
        r"^\[(?:ERROR|CRITICAL)\].*?\.(?:cc|h):\d+\] \S*\] (.*)$", log, re.MULTILINE
    )
    if not errors and "Traceback" in log:
        errors = log.strip().splitlines()[-1:]
    return "; ".join(error.strip(" .!") for error in list(dict.fromkeys(errors))[:2])
