"""logged_pins.py LOG ARGS...: runs edge_app on gpiozero's mock pins, and logs each change."""

import os
import runpy
import sys

from gpiozero import Device
from gpiozero.pins.mock import MockFactory, MockPin

LOG = sys.argv.pop(1)


class LoggedPin(MockPin):
    def _set_state(self, value):
        super()._set_state(value)
        with open(LOG, "a") as log:
            print(self.info.number, int(value), file=log)


os.environ["GPIOZERO_PIN_FACTORY"] = "mock"
Device.pin_factory = MockFactory(pin_class=LoggedPin)
runpy.run_module("edge_app", run_name="__main__")
