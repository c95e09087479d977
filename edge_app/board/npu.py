"""What this computer's NPU and CANN say about themselves."""

from __future__ import annotations

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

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


def cann_version() -> str | None:
    """CANN's internal version (8.0.0 calls itself 7.6), if its environment has been sourced."""
    home = os.environ.get("ASCEND_TOOLKIT_HOME") or os.environ.get("ASCEND_HOME_PATH")
    if not home:
        return None
    try:
        match = re.search(r"\d+(\.\w+)+", Path(home, "version.cfg").read_text(errors="replace"))
    except OSError:
        return "unknown"
    return match[0] if match else "unknown"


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
