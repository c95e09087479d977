"""Finding MindSpore Lite, and installing it into an environment of its own."""

from __future__ import annotations

import logging
import os
import platform
import re
import shutil
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import platformdirs

from edge_app.core.errors import WatchError
from edge_app.runtime.processes import LiteProcess

log = logging.getLogger(__name__)

PYTHON_VARIABLE = "AIPRO_WATCH_LITE_PYTHON"
INDEX_REQUIREMENT = "mindspore-lite==2.0.0"
INDEX_PYTHON = "3.7"
"""The package index has that one release, for this Python on x86-64 Linux."""


def find_lite() -> Path | None:
    """The interpreter that has Lite: the one the user names, this one, or install-lite's."""
    if named := os.environ.get(PYTHON_VARIABLE):
        if not os.access(named, os.X_OK):
            raise WatchError(f"{PYTHON_VARIABLE} is {named}, which is not a program.")
        return Path(named)
    python = _home() / "bin" / "python"
    if (_home() / "complete").exists() and python.exists():
        return python
    return Path(sys.executable) if find_spec("mindspore_lite") else None


def install_lite(wheel: Path | None = None) -> str:
    """Install `wheel`, or else the index's Lite, and give its version.

    An earlier install stays in place unless the new one works.
    """
    requirement, version = INDEX_REQUIREMENT, INDEX_PYTHON
    if wheel:
        tag = re.search(r"-cp3(\d+)-.*\.whl$", wheel.name)
        if not wheel.is_file() or not tag:
            raise WatchError(
                f"{wheel} is not a wheel, such as mindspore_lite-2.6.0-cp39-cp39-linux_aarch64.whl."
            )
        requirement, version = str(wheel), f"3.{tag[1]}"
    elif (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise WatchError(
            "The package index has MindSpore Lite only for x86-64 Linux. Download this "
            "computer's wheel from mindspore.cn and pass it with --wheel."
        )

    home, earlier = _home(), _home().with_name("lite-earlier")
    home.parent.mkdir(parents=True, exist_ok=True)
    if (home / "complete").exists():
        shutil.rmtree(earlier, ignore_errors=True)
        home.rename(earlier)
    shutil.rmtree(home, ignore_errors=True)
    try:
        log.info("Installing MindSpore Lite under Python %s in %s.", version, home)
        _make_environment(home, version)
        _run(home / "bin" / "python", "-m", "pip", "install", "--quiet", requirement, "numpy<2")
        with closing(LiteProcess(home / "bin" / "python")) as worker:
            installed = worker.version()
    except BaseException:
        shutil.rmtree(home, ignore_errors=True)
        if earlier.exists():
            earlier.rename(home)
        raise
    (home / "complete").touch()
    shutil.rmtree(earlier, ignore_errors=True)
    return installed


def _home() -> Path:
    return platformdirs.user_data_path("aipro-watch") / "lite"


def _make_environment(home: Path, version: str) -> None:
    name = f"python{version}"
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    beside_this_one = Path(sys.executable).with_name(name)
    for python in (beside_this_one, shutil.which(name), *pyenv.glob(f"versions/*/bin/{name}")):
        try:
            if python:
                return _run(python, "-m", "venv", "--clear", home)
        except WatchError as error:  # A pyenv shim is on the path even when it cannot run.
            log.debug("%s", error)
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not conda:
        raise WatchError(
            f"This MindSpore Lite needs Python {version}, and none was found. Install it, or "
            "micromamba, which can fetch it from conda-forge."
        )
    shutil.rmtree(home, ignore_errors=True)
    channel = ("--override-channels", "--channel", "conda-forge")
    return _run(
        conda, "create", "--yes", "--quiet", "--prefix", home, *channel, f"python={version}", "pip"
    )


def _run(*command: str | Path) -> None:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
    except OSError as error:
        raise WatchError(f"Cannot run {command[0]}: {error.strerror}.") from error
    if done.returncode:
        last_lines = "\n".join((done.stderr or done.stdout).strip().splitlines()[-4:])
        raise WatchError(f"`{' '.join(map(str, command))}` failed:\n{last_lines}")
