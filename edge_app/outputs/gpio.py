"""--gpio: a pin that follows the alerts."""

from __future__ import annotations

import warnings

import gpiozero

from edge_app.config import PinSettings
from edge_app.errors import WatchError
from edge_app.messages import Status
from edge_app.outputs.base import Output


class Pin(Output):
    """Inactive from the moment that it is made, and again once it is closed."""

    is_watched = True

    def __init__(self, settings: PinSettings) -> None:
        self.name = settings.name
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", gpiozero.PinFactoryFallback)
                self._device = gpiozero.DigitalOutputDevice(
                    f"BOARD{settings.pin}", active_high=settings.active_high
                )
        except gpiozero.BadPinFactory as error:
            raise WatchError(
                "This computer has no GPIO pins that gpiozero knows. Leave out --gpio."
            ) from error
        except (gpiozero.GPIOZeroError, OSError) as error:
            raise WatchError(f"Cannot use pin {settings.pin}: {error}.") from error

    def on_status(self, status: Status) -> None:
        self._device.value = status.is_alerting(self.name)

    def close(self) -> None:
        self._device.off()
        self._device.close()
