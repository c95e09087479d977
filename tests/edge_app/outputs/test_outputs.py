import datetime as dt
import threading
from dataclasses import replace

import numpy as np
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory
from hypothesis import given
from hypothesis import strategies as st

from edge_app.alerts.results import CameraStatus, Event, Result, Status
from edge_app.alerts.rules import Rule
from edge_app.alerts.subjects import Subject
from edge_app.config import PinSettings
from edge_app.outputs.base import Output, slug
from edge_app.outputs.dispatch import Dispatcher
from edge_app.outputs.gpio import Pin
from edge_app.outputs.snapshot import snapshot
from edge_app.sources.base import Frame
from tests.support.parts import wait_for

RULE = Rule(name="rule", labels="face")
FRAME, RESULT = Frame(np.zeros((9, 9, 3), np.uint8)), Result("door", 0, 0, "test")
EVENT = Event(RULE, Subject(1, 0, "face"), dt.datetime.now(), RESULT, FRAME)


def status(*alerts, state="watching"):
    return Status((CameraStatus("door", state, alerts=alerts),))


@pytest.fixture
def levels(monkeypatch):
    monkeypatch.setattr(Device, "pin_factory", MockFactory())
    pin = Device.pin_factory.pin("BOARD16")
    return lambda: [int(state.state) for state in pin.states]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [0, 1, 0, 1, 0]),
        ({"active_high": False}, [0, 1, 0, 1, 0, 1]),
        ({"mode": "healthy"}, [0, 1, 0, 1, 0]),
    ],
)
def test_a_pin_follows_the_status_and_ends_inactive(levels, keys, expected):
    pin = Pin(PinSettings(pin=16, **keys))
    for news in (status(), status(RULE), status(RULE), status(state="fault"), status(RULE)):
        pin.on_status(news)
    pin.close()
    assert levels()[: len(expected)] == expected


def test_a_rule_fires_only_its_outputs(levels):
    Pin(PinSettings(pin=16, name="lamp")).on_status(
        status(RULE.model_copy(update={"outputs": ["buzzer"]}))
    )
    assert levels() == [0]


def test_a_beep_is_one_pulse_and_blinking_goes_on(levels):
    pin = Pin(PinSettings(pin=16, mode="beep", pulse_seconds=0.001))
    pin.on_status(status(RULE))
    pin.on_event(EVENT)
    wait_for(lambda: levels() == [0, 1, 0])
    pin.close()
    pin = Pin(PinSettings(pin=16, mode="blink", pulse_seconds=0.001))
    pin.on_status(status(RULE))
    wait_for(lambda: len(levels()) > 9)
    pin.close()
    assert levels()[-1] == 0


def test_a_hung_or_broken_output_holds_up_no_other(levels):
    release, last = threading.Event(), []

    class Hung(Output):
        name = "hung"

        def on_frame(self, frame, result):
            release.wait()
            last.append(result.index)

    class Broken(Output):
        name = "broken"

        def on_status(self, status):
            raise OSError("broken")

    outputs = Dispatcher([Hung(), Broken(), Pin(PinSettings(pin=16))], blocking=False)
    for index in range(1000):
        outputs.frame(FRAME, Result("door", index, 0, "test"))
    outputs.status(status(RULE))
    wait_for(lambda: levels() == [0, 1])
    release.set()
    outputs.close()
    assert levels() == [0, 1, 0]
    assert len(last) <= 2
    assert last[-1] == 999


@given(st.text(min_size=1), st.text(min_size=1))
def test_slugs_are_safe_and_distinct(one, other):
    assert slug(one).replace("-", "a").replace("_", "a").isalnum()
    assert slug(one).isascii()
    assert (slug(one) == slug(other)) == (one == other)


FACES = replace(RESULT, all_boxes=[(100, 100, 200, 200), (630, 350, 640, 360)])
REGION = np.pad(np.ones((10, 10), bool), ((10, 16), (10, 44)))


@pytest.mark.parametrize("seen", [{"result": FACES}, {"subject": Subject(1, 0, region=REGION)}])
def test_a_snapshot_hides_faces_or_a_region_and_nothing_else(seen):
    picture = np.random.default_rng(0).integers(0, 256, (360, 640, 3), np.uint8)
    hidden = snapshot(replace(EVENT, frame=Frame(picture), **seen), pixelated=True)
    assert len(np.unique(hidden[100:200, 100:200].reshape(-1, 3), axis=0)) <= 36
    np.testing.assert_array_equal(hidden[:80], picture[:80])
    assert len(np.unique(picture[100:200, 100:200].reshape(-1, 3), axis=0)) > 9000
