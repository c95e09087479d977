"""--gpio: a pin that follows the alerts, or the app's health."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator

from edge_app.board.pins import open_pin
from edge_app.config import PinSettings
from edge_app.core.errors import WatchError
from edge_app.core.waiting import Waker
from edge_app.outputs.base import Output
from edge_app.outputs.messages import Event, Status

RETRY_SECONDS = 0.2
IDLE_SECONDS = 60.0
CLOSING_TRIES = 5


class Pin(Output):
    """Inactive from the moment that it is made, and again once it is closed.

    A write that fails is repeated until it works, so that a buzzer is not left on.
    """

    is_watched = True

    def __init__(self, settings: PinSettings) -> None:
        self.name = settings.name
        self._settings = settings
        self._device = open_pin(settings.pin, active_high=settings.active_high)
        self._level: bool | None = False
        """As last written; None after a failure."""
        self._problem = ""
        self._on_since: float | None = None
        self._beep_ends_at = 0.0
        self._has_ended = False
        self._waker = Waker()
        self._writing = threading.Lock()
        self._timer = threading.Thread(target=self._keep_time, name=self.name, daemon=True)
        self._timer.start()

    def problems(self) -> Iterator[tuple[str, str]]:
        yield self.name, self._problem

    def on_status(self, status: Status) -> None:
        self._has_ended = {camera.state for camera in status.cameras} == {"ended"}
        mode = self._settings.mode
        is_alerting = status.is_alerting(self.name) and not status.muted
        wanted = status.healthy if mode == "healthy" else is_alerting
        if mode != "beep" and wanted != (self._on_since is not None):
            self._on_since = time.monotonic() if wanted else None
            self._update()
            self._waker.wake()

    def on_event(self, event: Event) -> None:
        if self._settings.mode == "beep" and not event.muted:
            self._beep_ends_at = time.monotonic() + self._settings.pulse_seconds
            with self._writing:
                self._write(True)
            self._waker.wake()

    def close(self) -> None:
        if self._has_ended:  # The last picture of a folder gets a whole pulse too.
            time.sleep(max(self._beep_ends_at - time.monotonic(), 0))
        self._waker.stop()
        self._timer.join()
        self._waker.close()
        for _ in range(CLOSING_TRIES):
            if self._write(False):
                break
            time.sleep(RETRY_SECONDS)
        self._device.close()
        if self._problem:
            raise WatchError(self._problem)

    def _keep_time(self) -> None:
        while not self._waker.is_stopping:
            self._waker.wait(min(self._update(), IDLE_SECONDS))

    def _update(self) -> float:
        """Write the level that is due, and give the seconds until the next."""
        with self._writing:
            now, on_since, pulse = time.monotonic(), self._on_since, self._settings.pulse_seconds
            level, wait_seconds = on_since is not None, math.inf
            if now < self._beep_ends_at:
                level, wait_seconds = True, self._beep_ends_at - now
            elif on_since is not None and self._settings.mode == "blink":
                pulses, into_pulse = divmod(now - on_since, pulse)
                level, wait_seconds = pulses % 2 == 0, pulse - into_pulse
            return wait_seconds if self._write(level) else min(wait_seconds, RETRY_SECONDS)

    def _write(self, level: bool) -> bool:
        try:
            if level != self._level:
                self._device.value = level
        except Exception as error:  # Each of gpiozero's back ends has errors of its own.
            self._level, self._problem = None, f"Cannot write to pin {self._settings.pin}: {error}."
        else:
            self._level, self._problem = level, ""
        return not self._problem
