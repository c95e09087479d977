"""A board's life, from a bare system on. The tests run in order, each from where the last ended."""

import json
import os
import shutil
import signal
from pathlib import Path

from deploy import wheels
from edge_app.bundles.bundle import BUILT_IN
from tests.support.parts import wait_for

EVENTS = "aipro-watch events --format json"


def release(board):
    return board.run("readlink /opt/aipro-watch/current")


def test_the_real_boards_dependencies_resolve():
    names = [
        wheel.name for wheel in wheels.gather(wheels.Platform("3.9.2", "aarch64", 35), for_npu=True)
    ]
    for wanted in (
        "numpy-1.",
        "opencv_python_headless",
        "onnxruntime",
        "av-",
        "ruamel",
        "sympy",
        "importlib_metadata",
        "async_timeout",
    ):
        assert any(name.startswith(wanted) for name in names), wanted
    assert all("aarch64" in name or name.endswith("-any.whl") for name in names)


def test_a_push_takes_a_bare_system_to_a_running_service(board):
    board.load_pictures()
    board.show("masked")
    assert "Nothing was changed" in board.push("--dry-run")
    assert board.attempt("test -e /opt/aipro-watch").returncode

    Path("board.yaml").write_text(
        "# Kept.\ncamera: {source: 0, frozen_seconds: 0, min_analysed_per_second: 0}\n"
        "show: false\n"
        f"gpio: ['{board.PIN}', {{pin: 'gpiochip0:6', mode: healthy}}]"
    )
    outcome = board.push("--config", "board.yaml", "--web", "8080")
    assert outcome.endswith(f"Alerts go to pin {board.PIN}, the page at 127.0.0.1:8080.")
    assert board.run(f"stat -c %U /proc/{board.service('MainPID')}") == "aipro-watch"
    board.wait_for_pin(1, line=6)
    assert 1 not in board.levels()


def test_a_repeated_push_sends_no_package(board):
    with board.start_push() as push:
        assert "Sending 0 packages" in push.stdout.read()
    assert push.returncode == 0


def test_a_bare_face_raises_the_pin_and_a_masked_one_lowers_it(board):
    board.show("bare")
    board.wait_for_pin(1)
    board.show("masked")
    board.wait_for_pin(0)


def test_clock_jumps_change_no_timer_and_delete_no_history(board):
    pid, events = board.service("MainPID"), json.loads(board.run(EVENTS))
    for jump, picture, level in (("+10 years", "bare", 1), ("-10 years", "masked", 0)):
        board.run(f"date --set='{jump}'")
        board.show(picture)
        board.wait_for_pin(level)
    assert board.service("MainPID") == pid
    assert json.loads(board.run(EVENTS))[-len(events) :] == events


def test_the_commands_work_over_ssh(board):
    findings = json.loads(board.run("python3 -m edge_app doctor --json", user="board"))["findings"]
    assert any(
        f["check"] == "camera" and "/dev/video0" in f["detail"] and "BGR3" in f["detail"]
        for f in findings
    )
    assert json.loads(board.run(EVENTS, user="board"))[0]["rule"] == "no-mask"
    busy = board.attempt("python3 -m edge_app --camera 0", user="board")
    assert (busy.returncode, b"systemctl stop aipro-watch" in busy.stderr) == (2, True)
    assert "three times" in board.run("aipro-watch doctor --gpio gpiochip0:7")
    assert board.levels(7)[-6:] == [1, 0] * 3


def test_an_unplugged_camera_is_a_fault_and_not_a_restart(board):
    pid = board.service("MainPID")
    board.run("systemctl stop frames; echo vivid.0 > /sys/bus/platform/drivers/vivid/unbind")
    board.wait_for_state("fault")
    board.wait_for_pin(0, line=6)
    board.run("echo vivid.0 > /sys/bus/platform/drivers/vivid/bind; udevadm settle")
    board.show("bare")
    board.wait_for_pin(1)
    assert board.service("MainPID") == pid


def test_after_a_kill_and_after_a_freeze_the_pin_goes_off_and_the_service_returns(board):
    for name in ("KILL", "STOP"):
        pid, seen = board.service("MainPID"), len(board.levels())
        board.run(f"kill -{name} {pid}")
        wait_for(lambda seen=seen: board.levels()[seen:][:2] == [0, 1], 400, every=0.5)
        assert board.service("MainPID") != pid


def test_bad_pushes_leave_the_running_release_and_its_data(board):
    before, pid, events = release(board), board.service("MainPID"), json.loads(board.run(EVENTS))
    model = shutil.copytree(BUILT_IN / "mask", Path("broken")) / "model.onnx"
    model.write_bytes(model.read_bytes()[:-9])
    assert "model.onnx is damaged" in board.push("--model", "broken", status=1)
    Path("bad.yaml").write_text("camra: 0")
    assert "Did you mean 'camera'?" in board.push("--config", "bad.yaml", status=1)
    assert board.service("MainPID") == pid

    assert "has been started again" in board.push("--camera", "9", "--health-timeout=45", status=1)
    assert release(board) == before
    with board.start_push("--gpio", "none") as push:
        next(line for line in push.stdout if "Starting release" in line)
        wait_for(lambda: release(board) != before, 200, every=1)
        os.killpg(push.pid, signal.SIGKILL)
    wait_for(lambda: release(board) == before, 200, every=1)
    board.wait_for_state("watching")
    assert json.loads(board.run(EVENTS))[-len(events) :] == events


def test_later_pushes_keep_settings_and_a_rollback_restores_them(board):
    shutil.copytree(BUILT_IN / "mask", "mine")
    outcome = board.push("--model", "mine", "--web", "none")
    assert "mine on onnx" in outcome
    assert outcome.endswith(f"Alerts go to pin {board.PIN}.")
    assert board.run("cat /etc/aipro-watch/config.yaml").startswith("# Kept.")
    assert len(board.run("ls /opt/aipro-watch/releases").split()) == 2
    outcome = board.push("--rollback")
    assert "mask on onnx" in outcome
    assert "the page at" in board.push("--status")


def test_it_comes_back_after_a_reboot_even_from_the_middle_of_a_push(board):
    good, boot = release(board), board.run("cat /proc/sys/kernel/random/boot_id")
    with board.start_push("--camera", "9") as push:
        next(line for line in push.stdout if "Starting release" in line)
        wait_for(lambda: release(board) != good, 200, every=1)
        board.attempt("sync; systemd-run --on-active=1 sh -c 'echo b > /proc/sysrq-trigger'")
        wait_for(
            lambda: (
                board.attempt("cat /proc/sys/kernel/random/boot_id").stdout.decode().strip()
                not in ("", boot)
            ),
            300,
            every=3,
        )
        os.killpg(push.pid, signal.SIGKILL)
    board.wait_for_ssh()
    board.show("bare")
    board.wait_for_state("watching")
    board.wait_for_pin(1)
    assert release(board) == good
