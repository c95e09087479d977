"""--gpio: a pin that follows the alerts, or the app's health."""

from __future__ import annotations

import time

from edge_app.alerts.results import Event, Status
from edge_app.board.pins import open_pin
from edge_app.config import PinSettings
from edge_app.outputs.base import Output


class Pin(Output):
    """Inactive from the moment that it is made, and again once it is closed."""

    is_watched = True

    def __init__(self, settings: PinSettings) -> None:
        self.name = settings.name
        self._mode = settings.mode
        self._pulse_seconds = settings.pulse_seconds
        self._device = open_pin(settings.pin, active_high=settings.active_high)
        self._is_on = False
        self._has_ended = False
        self._pulse_ends_at = 0.0

    def on_status(self, status: Status) -> None:
        self._has_ended = {camera.state for camera in status.cameras} == {"ended"}
        wanted = status.healthy if self._mode == "healthy" else status.is_alerting(self.name)
        if self._mode == "beep" or wanted == self._is_on:
            return
        if wanted and self._mode == "blink":
            self._device.blink(self._pulse_seconds, self._pulse_seconds)
        else:
            self._device.value = wanted
        self._is_on = wanted

    def on_event(self, event: Event) -> None:
        if self._mode == "beep":
            self._device.blink(self._pulse_seconds, 0, n=1)
            self._pulse_ends_at = time.monotonic() + self._pulse_seconds

    def close(self) -> None:
        if self._has_ended:  # The last picture of a folder gets a whole pulse too.
            time.sleep(max(self._pulse_ends_at - time.monotonic(), 0))
        self._device.off()
        self._device.close()
