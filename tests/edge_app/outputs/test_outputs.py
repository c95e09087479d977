import datetime as dt
import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory, MockPin
from hypothesis import given
from hypothesis import strategies as st

from edge_app.alerts.results import Result
from edge_app.alerts.rules import Rule
from edge_app.config import PinSettings
from edge_app.outputs import dispatch
from edge_app.outputs.base import Output, slug
from edge_app.outputs.dispatch import Dispatcher
from edge_app.outputs.gpio import Pin
from edge_app.outputs.messages import CameraStatus, Event, Evidence, Status
from edge_app.sources.base import Frame
from tests.support.parts import wait_for

RULE = Rule(name="rule", labels="face")
FRAME, RESULT = Frame(np.zeros((9, 9, 3), np.uint8)), Result("door", 0, 0, "test")
EVENT = Event(dt.datetime.now(), "door", "rule", "face", 0.9)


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
        ({"mode": "healthy"}, [0, 1, 0, 1, 0, 1, 0]),
    ],
)
def test_a_pin_follows_the_status_and_ends_inactive(levels, keys, expected):
    pin = Pin(PinSettings(pin=16, **keys))
    for news in (
        status(),
        status(RULE),
        status(RULE),
        status(state="fault"),
        status(RULE),
        status(state="degraded"),
        status(),
    ):
        pin.on_status(news)
    pin.close()
    assert levels() == expected


def test_a_rule_fires_only_its_outputs(levels):
    with closing(Pin(PinSettings(pin=16, name="lamp"))) as pin:
        pin.on_status(status(RULE.model_copy(update={"outputs": ["buzzer"]})))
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

    outputs = Dispatcher([Hung(), Broken(), Pin(PinSettings(pin=16))], blocking=lambda: False)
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


def test_a_pin_write_that_fails_shows_and_is_repeated_until_the_buzzer_is_off(levels, monkeypatch):
    def refuse(*_):
        raise OSError("I/O error")

    with closing(Pin(PinSettings(pin=16))) as pin:
        pin.on_status(status(RULE))
        with monkeypatch.context() as broken:
            broken.setattr(MockPin, "_set_state", refuse)
            pin.on_status(status())
            assert "Cannot write to pin 16" in dict(pin.problems())["gpio"]
        wait_for(lambda: levels() == [0, 1, 0] and not dict(pin.problems())["gpio"])


def test_a_stuck_output_shows_and_keeps_every_event_but_few_frames(monkeypatch):
    monkeypatch.setattr(dispatch, "STUCK_SECONDS", 0.05)
    release, got = threading.Event(), []

    class Stuck(Output):
        name, wants_evidence = "stuck", True

        def on_event(self, event):
            release.wait()
            got.append(event.frame is not None)

    with closing(Dispatcher([Stuck()], blocking=lambda: False)) as outputs:
        for _ in range(600):
            outputs.event(replace(EVENT, evidence=Evidence(Frame(FRAME.content))))
        wait_for(lambda: outputs.problems() == (("stuck", "It is stuck."),))
        release.set()
        wait_for(lambda: len(got) == 600 and outputs.problems() == (("stuck", ""),))
    assert 8 <= sum(got) <= 9


def test_an_output_that_fails_is_degraded_until_it_works_again(monkeypatch):
    monkeypatch.setattr(dispatch, "PROBLEM_SECONDS", 0.5)

    class Disk(Output):
        name = "disk"

        def on_result(self, result):
            if not result.index:
                raise OSError("No space left")

    with closing(Dispatcher([Disk()], blocking=lambda: False)) as outputs:
        for index, problem in enumerate(("No space left.", "")):
            outputs.frame(FRAME, replace(RESULT, index=index))
            wait_for(lambda: outputs.problems() == (("disk", problem),))  # noqa: B023
