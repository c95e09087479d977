"""The checks behind `edge_app doctor`. Each says what it found and, if that is wrong, the cure."""

from __future__ import annotations

import datetime as dt
import os
import platform
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from edge_app.board import npu
from edge_app.board.header import FREE_PINS, find_line, is_aipro
from edge_app.board.pins import open_pin
from edge_app.board.v4l2 import picture_modes
from edge_app.bundles.bundle import open_bundle
from edge_app.config import Config
from edge_app.core.errors import WatchError
from edge_app.core.images import read_image
from edge_app.core.lettering import chinese_font
from edge_app.outputs.drawing import as_jpeg
from edge_app.outputs.notify import open_services
from edge_app.outputs.notify.camera_notices import notice
from edge_app.outputs.notify.sentences import TEST, describe
from edge_app.outputs.screen import Screen, has_display
from edge_app.preprocess.dvpp import Dvpp
from edge_app.preprocess.dvpp_check import check_dvpp
from edge_app.runtime.choose import open_runtime
from edge_app.runtime.lite_install import find_lite
from edge_app.runtime.processes import LiteProcess
from edge_app.sources.base import SourceError
from edge_app.sources.demo import SAMPLE_PICTURE
from edge_app.sources.usb import UsbCamera
from edge_app.watch.plan import make_plan
from edge_app.watch.rule_editor import RuleEditor

LOW_DISK_BYTES = 500 * 10**6
HOT_CELSIUS = 85
BEEP_SECONDS = 0.3


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: Literal["ok", "absent", "warning", "failed"]
    """`absent` is for a part that this computer does not have and can do without."""
    detail: str
    cure: str = ""


def _python(config: Config) -> Iterator[CheckResult]:
    versions = (
        f"Python {platform.python_version()}, NumPy {np.__version__}, OpenCV {cv2.__version__}"
    )
    if npu.has_npu(config.ascend.device_id) and int(np.__version__.split(".")[0]) >= 2:
        yield CheckResult(
            "python",
            "failed",
            versions,
            'CANN needs NumPy 1. Run: pip install "numpy<2" opencv-python-headless',
        )
    else:
        yield CheckResult("python", "ok", f"{versions}, on {platform.platform()}")


def _npu(config: Config) -> Iterator[CheckResult]:
    node = npu.device_node(config.ascend.device_id)
    if not node.exists():
        yield CheckResult("npu", "absent", f"There is no {node}, so models run on the CPU.")
    elif not os.access(node, os.R_OK | os.W_OK):
        yield CheckResult(
            "npu",
            "failed",
            f"This user may not open {node}.",
            "Add it to the group HwHiAiUser, and log in again.",
        )
    elif chip := npu.query_chip():
        detail = f"Ascend {chip.name} at {chip.celsius} °C; its health reads {chip.health}"
        is_hot = (chip.celsius or 0) >= HOT_CELSIUS
        yield CheckResult(
            "npu", "warning" if is_hot else "ok", detail, "Fit a fan." if is_hot else ""
        )
    else:
        yield CheckResult(
            "npu",
            "warning",
            f"{node} is there, but npu-smi reports no chip.",
            "Run `npu-smi info` to see why.",
        )


def _cann(config: Config) -> Iterator[CheckResult]:
    missing = [name for name in ("sympy", "decorator") if not find_spec(name)]
    if not npu.has_npu(config.ascend.device_id):
        yield CheckResult("cann", "absent", "It is needed only with an NPU.")
    elif not (version := npu.cann_version()):
        cure = (
            f"Run: source {npu.CANN_SCRIPT}"
            if npu.CANN_SCRIPT.exists()
            else "Install the CANN toolkit, or flash the desktop image, which has it."
        )
        yield CheckResult("cann", "failed", "CANN's environment is not set.", cure)
    elif missing:
        yield CheckResult(
            "cann",
            "failed",
            f"Version {version} lacks packages that its compiler needs.",
            f"Run: pip install {' '.join(missing)}",
        )
    else:
        yield CheckResult("cann", "ok", f"Internal version {version}")


def _lite(config: Config) -> Iterator[CheckResult]:
    if python := find_lite():
        with closing(LiteProcess(python)) as worker:
            yield CheckResult("lite", "ok", f"MindSpore Lite {worker.version()}, under {python}")
    else:
        yield CheckResult(
            "lite",
            "warning",
            "MindSpore Lite is not installed.",
            "Run: python -m edge_app install-lite",
        )


def _dvpp(config: Config) -> Iterator[CheckResult]:
    if not npu.has_npu(config.ascend.device_id):
        yield CheckResult("dvpp", "absent", "It is part of the NPU.")
        return
    try:
        with closing(Dvpp(config.ascend.device_id)) as dvpp:
            checks = check_dvpp(dvpp)
    except WatchError as error:
        yield CheckResult(
            "dvpp", "warning", str(error), "The CPU does the work instead. Check CANN."
        )
        return
    for check in checks:
        cure = (
            ""
            if check.is_right
            else "The CPU does this work instead. Please report it, with `doctor --report`."
        )
        yield CheckResult("dvpp", "ok" if check.is_right else "warning", str(check), cure)


def _models(config: Config) -> Iterator[CheckResult]:
    for model in config.model:
        bundle = open_bundle(model.bundle)
        with closing(open_runtime(bundle, config.runtime, config.ascend, max_workers=1)) as runtime:
            spec = bundle.spec.input
            shape = spec.tensor_shape(spec.shapes[0])
            for each in bundle.tensor_shapes(spec.shapes[0]):
                runtime.prepare(each)
            started = time.perf_counter()
            runtime.infer(np.zeros(shape, spec.dtype))
            milliseconds = 1000 * (time.perf_counter() - started)
            outcome = (
                "matches its reference" if bundle.reference_path else "has no reference, but runs"
            )
            detail = f"{bundle.name} {outcome} on {runtime.description} ({milliseconds:.0f} ms)"
            if runtime.degraded:
                cure = "Please report it, with `doctor --report FILE`."
                yield CheckResult("model", "failed", f"{detail}. {runtime.degraded}", cure)
            else:
                yield CheckResult("model", "ok", detail)


def _cameras(config: Config) -> Iterator[CheckResult]:
    nodes = sorted(Path("/dev").glob("video*"))
    if not nodes:
        yield CheckResult(
            "camera",
            "absent",
            "No USB camera is plugged in. The AIpro's MIPI ports are not supported.",
        )
    for node in nodes:
        try:
            modes = picture_modes(node)
        except OSError as error:
            yield CheckResult(
                "camera",
                "failed",
                f"{node}: {error.strerror}.",
                "Add this user to the group 'video', and log in again.",
            )
            continue
        if modes:
            links = [
                str(link) for link in Path("/dev/v4l/by-id").glob("*") if link.resolve() == node
            ]
            offered = "; ".join(f"{code} {' '.join(sizes)}" for code, sizes in modes.items())
            yield CheckResult("camera", "ok", f"{' = '.join([str(node), *links])}: {offered}")


def _configuration(config: Config) -> Iterator[CheckResult]:
    if not config.camera:
        return
    plan = make_plan(config)
    for source in plan.sources.values():
        if isinstance(source, UsbCamera):
            try:
                source.locate()
            except SourceError as error:
                yield CheckResult("configuration", "failed", str(error))
    open_services(config)
    editor = RuleEditor(plan.checker, plan.rulebook)
    if editor.problem:
        yield CheckResult("rules", "warning", editor.problem, "Mend or reset them on the page.")
    elif editor.edited:
        yield CheckResult("rules", "ok", f"Edited on the page: {', '.join(editor.edited)}.")
    if destinations := plan.destinations():
        yield CheckResult("configuration", "ok", f"Alerts go to {', '.join(destinations)}.")
    elif not plan.rulebook.rules:
        cure = "Add one there or on the page, to get alerts."
        yield CheckResult("configuration", "warning", "It has no rule.", cure)
    else:
        yield CheckResult(
            "configuration",
            "warning",
            "Alerts go nowhere but the log.",
            "Set gpio, show, web, notify, mqtt or webhook.",
        )


def _pins(config: Config) -> Iterator[CheckResult]:
    if is_aipro():
        yield CheckResult(
            "pins", "ok", f"An AIpro header. Free pins: {', '.join(map(str, FREE_PINS))}."
        )
    elif not config.gpio:
        yield CheckResult(
            "pins", "absent", "This is not an AIpro. A Pi's pins, and lines by number, still work."
        )
    for pin in config.gpio:
        line = find_line(pin.pin)
        if line and line.chip and not line.chip.exists():
            yield CheckResult(
                "pins",
                "failed",
                f"There is no {line.chip}.",
                "List the chips with: ls /dev/gpiochip*",
            )
        else:
            yield CheckResult(
                "pins", "ok", f"Pin {pin.pin} is {line or 'left to gpiozero'}. Test it with --gpio."
            )


def _display(config: Config) -> Iterator[CheckResult]:
    if not has_display():
        yield CheckResult(
            "display", "absent", "There is none here, so no window opens. --web needs none."
        )
        return
    try:
        with closing(Screen(lambda: None)) as screen:
            screen.open()
        yield CheckResult("display", "ok", "A window opens.")
    except WatchError as error:
        yield CheckResult(
            "display", "warning", str(error), "Check DISPLAY and XAUTHORITY, or use --web."
        )


def _font(config: Config) -> Iterator[CheckResult]:
    if path := chinese_font():
        yield CheckResult("font", "ok", f"Chinese names are drawn with {path}.")
    else:
        cure = "Run: sudo apt install fonts-wqy-microhei"
        yield CheckResult("font", "absent", "Chinese names cannot be drawn on video.", cure)


def _disk(config: Config) -> Iterator[CheckResult]:
    folder = config.state_folder.absolute()
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    is_low = free < LOW_DISK_BYTES
    cure = "Free some space: snapshots are dropped when the disk is nearly full." if is_low else ""
    yield CheckResult(
        "disk", "warning" if is_low else "ok", f"{free / 1e9:.1f} GB free for {folder}", cure
    )


CHECKS: tuple[Callable[[Config], Iterator[CheckResult]], ...] = (
    *(_python, _npu, _cann, _lite, _dvpp, _models),
    *(_cameras, _pins, _display, _font, _disk, _configuration),
)


def examine(config: Config) -> Iterator[CheckResult]:
    """Run every check. An error's own message holds its cure."""
    for check in CHECKS:
        try:
            yield from check(config)
        except (WatchError, OSError) as error:
            yield CheckResult(check.__name__.strip("_"), "failed", str(error))


def sound(name: str, config: Config) -> CheckResult:
    """Turn a pin on three times, at the polarity that the configuration gives it."""
    active_high = all(pin.active_high for pin in config.gpio if pin.pin == name)
    try:
        device = open_pin(name, active_high=active_high)
    except WatchError as error:
        return CheckResult("gpio", "failed", str(error))
    try:
        device.blink(BEEP_SECONDS, BEEP_SECONDS, n=3, background=False)
    finally:
        device.off()
        device.close()
    return CheckResult(
        "gpio", "ok", f"Pin {name} went on three times. If nothing sounded, check the wiring."
    )


def send_tests(config: Config) -> Iterator[CheckResult]:
    """With the built-in portrait, where the service takes pictures."""
    if not config.notify:
        cure = "Add `notify` to the configuration, and name that with --config."
        yield CheckResult("notify", "failed", "There is nowhere to send it.", cure)
    text = describe([notice("", TEST, dt.datetime.now())], config.language)
    for number, (person, service) in enumerate(zip(config.notify, open_services(config)), 1):
        try:
            jpeg = as_jpeg(read_image(SAMPLE_PICTURE)) if service.takes_pictures else None
            service.send(text, jpeg)
        except WatchError as error:
            yield CheckResult("notify", "failed", f"{person.name or number}: {error}")
        else:
            yield CheckResult("notify", "ok", f"{person.name or number}: {service.kind} took it.")
