"""The header's table and the pin factory, over a folder that is laid out like sysfs."""

import json

import gpiozero
import pytest

from edge_app.board import header
from edge_app.board.npu import Chip, parse_npu_smi
from edge_app.board.pins import LineFactory, open_pin
from edge_app.core.errors import WatchError
from tests.support.app import run, write_config


@pytest.fixture
def aipro(monkeypatch, tmp_path):
    for name in ("SYSFS", "CHIPS"):
        (tmp_path / name).mkdir()
        monkeypatch.setattr(header, name, tmp_path / name)
    for number, address in enumerate(reversed(header.CONTROLLER_ADDRESSES.values())):
        (header.CHIPS / f"gpiochip{number}").symlink_to(
            f"/sys/devices/platform/{address}.gpio/gpiochip{number}"
        )


def test_pins_are_found_by_number_or_by_their_controller(aipro):
    assert [str(header.find_line(pin)) for pin in ("13", "38")] == ["gpiochip3:6", "gpiochip0:6"]
    (header.SYSFS / "export").touch()
    numbers = [header.find_line(str(pin)).number for pin in header.FREE_PINS]
    assert numbers == [38, 79, 80, 25, 2, 128, 3, 230]


def test_every_pin_is_either_usable_or_refused(aipro):
    assert sorted([*header.GROUP_AND_LINE, *header.FORBIDDEN_PINS]) == list(range(1, 41))
    for pin, words in (
        ("1", "3.3 V"),
        ("4", "5 V"),
        ("39", "ground"),
        ("8", "console"),
        ("27", "1.8 V"),
        ("41", "1 to 40"),
    ):
        with pytest.raises(WatchError, match=words):
            open_pin(pin)


def test_a_line_starts_inactive_and_is_left_driven(aipro, monkeypatch):
    history = []

    class Line:
        def __init__(self, path, line, direction, label):
            history.append((path, line, direction))

        write = history.append

        def close(self):
            history.append("closed")

    monkeypatch.setattr("periphery.CdevGPIO", Line)
    factory = LineFactory()
    with gpiozero.Buzzer(16, active_high=False, pin_factory=factory) as buzzer:
        with pytest.raises(gpiozero.GPIOPinInUse):
            gpiozero.LED("gpiochip2:16", pin_factory=factory)
        buzzer.on()
        buzzer.off()
    assert history == [("/dev/gpiochip2", 16, "high"), False, True, "closed"]


def test_npu_smi():
    table = (
        "| NPU  Name  | Health  | Power(W)  Temp(C)  Hugepages-Usage(page) |\n"
        "| 0  310B4  | Alarm  | 0.0  61  15  / 15  |\n"
        "| 0  0  | NA  | 0  3628 / 15609  |\n"
    )
    assert parse_npu_smi(table) == Chip("310B4", "Alarm", 61)
    assert parse_npu_smi("npu get board type failed") is None


def test_doctor_reports_each_part_as_json():
    findings = json.loads(run("doctor", "--json").stdout)["findings"]
    assert {f["check"] for f in findings} >= {
        "python",
        "cann",
        "lite",
        "npu",
        "dvpp",
        "model",
        "pins",
        "display",
        "disk",
    }
    assert "Pin 6 is ground" in run("doctor", "--gpio", "6", status=1).stdout


def test_with_no_rule_the_screen_is_still_asked_for_and_a_rule_is_advised():
    config = write_config(camera="demo", rules=[], show=True, runtime="onnx")
    notes = json.loads(run("service", "prepare", "--config", config).stdout)
    assert (notes["show"], notes["has_rules"], notes["destinations"]) == (True, False, [])
    assert "It has no rule" in run("doctor", "--config", config).stdout
