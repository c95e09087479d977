"""A gpiozero pin factory for output lines, over sysfs or the character device."""

from __future__ import annotations

import errno
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gpiozero
import periphery

from edge_app.board import header
from edge_app.board.header import Line, find_line
from edge_app.core.errors import WatchError


class LineFactory(gpiozero.Factory):
    """Takes the AIpro's physical pin numbers, `gpiochipN:LINE` and `sysfs:NUMBER`."""

    def __init__(self) -> None:
        super().__init__()
        self._pins: dict[Line, LinePin] = {}

    def pin(self, name: int | str) -> LinePin:
        line = _require_line(name)
        if line not in self._pins:
            self._pins[line] = LinePin(line)
        return self._pins[line]

    def reserve_pins(self, requester: Any, *names: int | str) -> None:
        """Reserve by line, since one has several names and need not be on the header."""
        for line in map(_require_line, names):
            holder = self._reservations.setdefault(line, requester)
            if holder is not requester:
                raise gpiozero.GPIOPinInUse(f"{line} is already in use")

    def release_pins(self, reserver: Any, *names: int | str) -> None:
        self.release_all(reserver)

    def release_all(self, reserver: Any) -> None:
        for line in [line for line, holder in self._reservations.items() if holder is reserver]:
            del self._reservations[line]

    def ticks(self) -> float:
        return time.monotonic()

    def ticks_diff(self, later: float, earlier: float) -> float:
        return later - earlier


class LinePin(gpiozero.Pin):
    """An output. Closing it leaves the line driven at its last level, not floating."""

    def __init__(self, line: Line) -> None:
        super().__init__()
        self.line = line
        self._gpio: Any = None

    def output_with_state(self, state: float) -> None:
        """Set direction and level in one step, so that the line does not twitch."""
        self.close()
        level = "high" if state else "low"
        if self.line.chip:
            self._gpio = periphery.CdevGPIO(
                str(self.line.chip), self.line.number, level, label="aipro-watch"
            )
        else:
            export(self.line)
            self._gpio = periphery.SysfsGPIO(self.line.number, level)

    def close(self) -> None:
        if self._gpio:
            self._gpio.close()
            self._gpio = None

    def _get_info(self) -> gpiozero.PinInfo:
        name = str(self.line)
        return gpiozero.PinInfo(
            self.line.number, name, frozenset({name}), "", 0, 0, frozenset({"gpio"})
        )

    def _get_function(self) -> str:
        return "output" if self._gpio else "input"

    def _set_function(self, function: str) -> None:
        if function != "output":
            raise gpiozero.PinInvalidFunction("these pins are outputs only")
        self.output_with_state(False)

    def _get_state(self) -> bool:
        return bool(self._gpio.read())

    def _set_state(self, state: float) -> None:
        self._gpio.write(bool(state))


def export(line: Line) -> list[Path]:
    """The files that driving `line` needs. A sysfs line is exported, and stays so."""
    if line.chip:
        return [line.chip]
    folder = header.SYSFS / f"gpio{line.number}"
    if not folder.exists():
        (header.SYSFS / "export").write_text(str(line.number))
    return [folder / "direction", folder / "value"]


def open_pin(name: str, *, active_high: bool = True) -> gpiozero.DigitalOutputDevice:
    """An inactive output, through our factory or, on other boards, gpiozero's own."""
    is_ours = find_line(name) is not None
    with _explaining_errors(name):
        return gpiozero.DigitalOutputDevice(
            name if is_ours else f"BOARD{name}",
            active_high=active_high,
            pin_factory=_FACTORY if is_ours else None,
        )


@contextmanager
def _explaining_errors(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", gpiozero.PinFactoryFallback)
            yield
    except gpiozero.BadPinFactory as error:
        raise WatchError(
            "This computer is not an AIpro, and gpiozero finds no pins on it (a Pi needs lgpio). "
            "Name a line as gpiochipN:LINE, or leave out --gpio."
        ) from error
    except (gpiozero.GPIOZeroError, OSError) as error:
        cures = {
            errno.EACCES: " Use sudo, or let the service drive it.",
            errno.EBUSY: " Another program, or the aipro-watch service, is using it.",
        }
        cause = getattr(error, "strerror", None) or error
        raise WatchError(
            f"Cannot use pin {name}: {cause}.{cures.get(getattr(error, 'errno', 0), '')}"
        ) from error


def check_pin(name: str) -> None:
    """Raise what `open_pin` would for a pin that is not there, but leave its level alone."""
    line = find_line(name)
    if line and not (line.chip or header.SYSFS).exists():
        raise WatchError(f"Cannot use pin {name}: there is no {line.chip or header.SYSFS}.")
    if not line:
        with _explaining_errors(name):
            gpiozero.Device.ensure_pin_factory()


def _require_line(name: int | str) -> Line:
    line = find_line(str(name))
    if line is None:
        raise gpiozero.PinInvalidPin(f"this is not an AIpro, so {name} is not a known pin")
    return line


_FACTORY = LineFactory()
