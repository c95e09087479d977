"""What this computer's NPU and CANN say about themselves."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge_app.board.header import is_aipro

OLDEST_CANN_FOR_LITE = (7, 5)
DEVICES = Path("/dev")
CANN_SCRIPT = Path("/usr/local/Ascend/ascend-toolkit/set_env.sh")


@dataclass(frozen=True)
class Chip:
    """As npu-smi reports it. Working boards show the health "Alarm", so nothing depends on that."""

    name: str
    health: str
    celsius: int | None


def device_node(device_id: int = 0) -> Path:
    return DEVICES / f"davinci{device_id}"


def has_npu(device_id: int = 0) -> bool:
    return device_node(device_id).exists()


def is_expected(device_id: int = 0) -> bool:
    """Whether this computer should have an NPU, though its driver may not have loaded yet."""
    return has_npu(device_id) or is_aipro() or cann_version() is not None


def cann_version() -> str | None:
    """CANN's internal version (8.0.0 calls itself 7.6), if its environment has been sourced."""
    home = os.environ.get("ASCEND_TOOLKIT_HOME") or os.environ.get("ASCEND_HOME_PATH")
    if not home:
        return None
    for name, pattern in (
        ("version.cfg", r"^compiler_running_version=\[([\w.]+)"),
        ("compiler/version.info", r"^Version=([\w.]+)"),
    ):
        with suppress(OSError):
            if match := re.search(pattern, Path(home, name).read_text(errors="replace"), re.M):
                return match[1]
    return "unknown"


def suits_lite(version: str | None) -> bool:
    """Whether Lite's converter can work with this CANN. An unknown one is given a try."""
    numbers = re.match(r"(\d+)\.(\d+)", version or "")
    return not numbers or tuple(map(int, numbers.groups())) >= OLDEST_CANN_FOR_LITE


def soc_name() -> str:
    """Such as Ascend310B4. pyACL tells any user that, where npu-smi may need more groups."""
    program = "import sys; del sys.path[0]; import acl; print(acl.get_soc_name())"
    with suppress(OSError, subprocess.SubprocessError):
        said = subprocess.run(
            [sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=True
        )
        if match := re.search(r"^Ascend\w+$", said.stdout, re.MULTILINE):
            return match[0]
    chip = query_chip()
    return f"Ascend{chip.name if chip else ''}"


def query_chip() -> Chip | None:
    try:
        done = subprocess.run(
            ["npu-smi", "info"], capture_output=True, text=True, timeout=20, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return parse_npu_smi(done.stdout)


def parse_npu_smi(table: str) -> Chip | None:
    row = re.search(r"^\|\s*\d+\s+(\d{3}\w*)\s*\|\s*(\w+)\s*\|\s*\S+\s+(\S+)", table, re.MULTILINE)
    return Chip(row[1], row[2], int(row[3]) if row[3].isdecimal() else None) if row else None
