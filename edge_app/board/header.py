"""The AIpro's 40-pin header, and which Linux line a pin's name means."""

from __future__ import annotations

import os
import re
import socket
from dataclasses import dataclass
from pathlib import Path

from edge_app.core.errors import WatchError

SYSFS = Path("/sys/class/gpio")
CHIPS = Path("/sys/bus/gpio/devices")
RELEASE_FILE = Path("/etc/orangepi-release")

# fmt: off
GROUP_AND_LINE = {
    3: (2, 12), 5: (2, 11), 7: (7, 2), 11: (2, 18), 12: (7, 3), 13: (1, 6), 15: (2, 15),
    16: (2, 16), 18: (0, 25), 19: (2, 27), 21: (2, 28), 22: (0, 2), 23: (2, 25), 24: (2, 26),
    26: (2, 19), 29: (7, 7), 31: (2, 20), 32: (1, 1), 33: (4, 0), 35: (7, 4), 36: (2, 17),
    37: (0, 3), 38: (7, 6), 40: (7, 5),
}
# fmt: on
FREE_PINS = (13, 15, 16, 18, 22, 33, 37, 38)
"""These are GPIO out of the box. The others may need a change to the device tree."""
FORBIDDEN_PINS = {
    **dict.fromkeys((1, 17), "3.3 V power"),
    **dict.fromkeys((2, 4), "5 V power"),
    **dict.fromkeys((6, 9, 14, 20, 25, 30, 34, 39), "ground"),
    **dict.fromkeys((8, 10), "the serial console"),
    **dict.fromkeys((27, 28), "an I2C line, at 1.8 V on the AIpro"),
}
CONTROLLER_ADDRESSES = {0: "c4040000", 1: "c4050000", 2: "820f0000", 4: "a0160000", 7: "400150000"}


@dataclass(frozen=True)
class Line:
    """A line of a character device, or (with no chip) a number in sysfs."""

    number: int
    chip: Path | None = None

    def __str__(self) -> str:
        return f"{self.chip.name if self.chip else 'sysfs'}:{self.number}"


def is_aipro() -> bool:
    if RELEASE_FILE.exists() and "aipro" in RELEASE_FILE.read_text(errors="replace").lower():
        return True
    # Only these two controllers' addresses have been seen on a real board.
    return socket.gethostname().startswith("orangepiaipro") or all(map(_chip_of, (0, 1)))


def find_line(name: str) -> Line | None:
    """The line that `--gpio` names. None leaves a header pin to gpiozero, as on a Pi."""
    if by_number := re.fullmatch(r"(?:/dev/)?(gpiochip\d+|sysfs):(\d+)", name):
        return Line(
            int(by_number[2]), None if by_number[1] == "sysfs" else Path("/dev", by_number[1])
        )
    advice = f"Pins {', '.join(map(str, FREE_PINS))} are free."
    if not name.isdecimal() or not 1 <= int(name) <= 40:
        raise WatchError(
            f"'{name}' is not a header pin (1 to 40), gpiochipN:LINE or sysfs:NUMBER. {advice}"
        )
    if int(name) in FORBIDDEN_PINS:
        raise WatchError(f"Pin {name} is {FORBIDDEN_PINS[int(name)]}. {advice}")
    if os.environ.get("GPIOZERO_PIN_FACTORY") or not is_aipro():
        return None
    group, line = GROUP_AND_LINE[int(name)]
    if (SYSFS / "export").exists():
        return Line(group * 32 + line)
    if chip := _chip_of(group):
        return Line(line, chip)
    raise WatchError(f"This kernel offers pin {name} neither in {SYSFS} nor as a /dev/gpiochip.")


def _chip_of(group: int) -> Path | None:
    """A chip's number is not its group's, so it is found by its controller's address."""
    for chip in CHIPS.glob("gpiochip*"):
        if f"/{CONTROLLER_ADDRESSES[group]}." in str(chip.resolve()):
            return Path("/dev", chip.name)
    return None
