"""Gathers the wheels that a board needs, so that it needs no internet."""

from __future__ import annotations

import configparser
import hashlib
import shutil
import subprocess
import sys
import tempfile
import urllib.request
import zipfile
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from pathlib import Path

from deploy.errors import PushError

ROOT = Path(__file__).parents[1]
CACHE = ROOT / "build" / "board"
CONSTRAINTS = ROOT / "deploy" / "constraints.txt"

CANN_NEEDS = (
    "absl-py",
    "attrs",
    "cloudpickle",
    "decorator",
    "psutil",
    "scipy",
    "sympy",
    "synr",
    "tornado",
)
OLDEST_CANN_FOR_LITE = [7, 5]
LITE_URL = (
    "https://ms-release.obs.cn-north-4.myhuaweicloud.com/2.6.0/MindSpore/lite/release/linux/aarch64/"
    "cloud_fusion/python{0}/mindspore_lite-2.6.0-cp{0}-cp{0}-linux_aarch64.whl"
)
LITE_CHECKSUMS = {
    "39": "d36eafde1a05bc926ade778ff5ddb2b09afa9c41bd0895890948000bd6aafac8",
    "310": "f4ff26d986ebbec77b880fced84f1aa1a2dc27a5cf81d15eccd8eac780d17a56",
}


@dataclass(frozen=True)
class Platform:
    python: str
    """Such as 3.9.2."""
    machine: str
    glibc_minor: int

    @property
    def tag(self) -> str:
        return "".join(self.python.split(".")[:2])

    def pip_flags(self) -> list[str]:
        names = [f"manylinux_2_{minor}" for minor in range(self.glibc_minor, 16, -1)] + [
            "manylinux2014"
        ]
        platforms = [f"--platform={name}_{self.machine}" for name in names]
        return [
            f"--python-version={self.python}",
            "--implementation=cp",
            "--only-binary=:all:",
            *platforms,
        ]

    def markers(self) -> dict[str, str]:
        return {
            "python_version": self.python.rpartition(".")[0],
            "python_full_version": self.python,
            "platform_machine": self.machine,
            "sys_platform": "linux",
            "platform_system": "Linux",
            "os_name": "posix",
            "extra": "",
        }


def gather(platform: Platform, *, for_npu: bool) -> list[Path]:
    """The wheels of every dependency, and pip's own. The same needs give the same files again."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg", encoding="utf-8")
    needs = {"pip", *setup["options"]["install_requires"].split(), *(CANN_NEEDS if for_npu else ())}
    key = hashlib.sha256(
        repr((platform, sorted(needs), CONSTRAINTS.read_text())).encode()
    ).hexdigest()
    folder = CACHE / f"cp{platform.tag}-{platform.machine}-{key[:12]}"
    if not folder.exists():
        print(f"Gathering wheels for Python {platform.python} on {platform.machine}.", flush=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            _download(needs, platform, Path(scratch, "wheels")).rename(folder)
    return sorted(folder.glob("*.whl"))


def _download(needs: set[str], platform: Platform, folder: Path) -> Path:
    """pip judges conditions such as `python_version < "3.10"` by this computer, not the board.

    So what the board would have asked for is read from the wheels, and asked for by name.
    """
    while True:
        shutil.rmtree(folder, ignore_errors=True)
        _pip(
            "download",
            *platform.pip_flags(),
            f"--constraint={CONSTRAINTS}",
            f"--dest={folder}",
            *sorted(needs),
        )
        conditional = {
            need for wheel in folder.glob("*.whl") for need in _conditional_needs(wheel, platform)
        }
        if conditional <= needs:
            return folder
        needs = needs | conditional


def _conditional_needs(wheel: Path, platform: Platform) -> list[str]:
    tools = CACHE / "tools"
    if not (tools / "packaging").exists():
        _pip("install", f"--target={tools}", "packaging")
    if str(tools) not in sys.path:
        sys.path.insert(0, str(tools))
    from packaging.requirements import Requirement

    with zipfile.ZipFile(wheel) as archive:
        name = next(
            n for n in archive.namelist() if n.count("/") == 1 and n.endswith(".dist-info/METADATA")
        )
        lines = BytesHeaderParser().parsebytes(archive.read(name)).get_all("Requires-Dist", [])
    needs = map(Requirement, lines)
    return [
        f"{n.name}{n.specifier}"
        for n in needs
        if n.marker and n.marker.evaluate(platform.markers())
    ]


def fetch_lite(platform: Platform) -> Path:
    """The vendor's Lite wheel, proved by its published checksum."""
    cure = "Download it from mindspore.cn, and pass it with --lite-wheel."
    if platform.machine != "aarch64" or platform.tag not in LITE_CHECKSUMS:
        raise PushError(
            f"No MindSpore Lite is known for Python {platform.python} on {platform.machine}. {cure}"
        )
    url = LITE_URL.format(platform.tag)
    wheel = CACHE / url.rpartition("/")[2]
    if wheel.exists():
        return wheel
    print(f"Fetching {url}", flush=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    draft = wheel.with_suffix(".part")
    try:
        with urllib.request.urlopen(url, timeout=60) as response, draft.open("wb") as file:
            shutil.copyfileobj(response, file)
        if hashlib.sha256(draft.read_bytes()).hexdigest() != LITE_CHECKSUMS[platform.tag]:
            raise PushError(f"{wheel.name} does not have its published checksum. {cure}")
        return draft.replace(wheel)
    except OSError as error:
        raise PushError(f"Cannot fetch {wheel.name}: {error}. {cure}") from error
    finally:
        draft.unlink(missing_ok=True)


def _pip(command: str, *arguments: str) -> None:
    done = subprocess.run(
        [sys.executable, "-m", "pip", command, "--quiet", *arguments],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise PushError(
            f"pip {command} failed:\n" + "\n".join(done.stderr.strip().splitlines()[-8:])
        )
