"""The command line, end to end, with the real model."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge_app.bundles.bundle import BUILT_IN
from edge_app.commands import bench
from edge_app.config import load_config
from edge_app.runtime.onnx import OnnxRuntime
from edge_app.sources.demo import SAMPLE_PICTURE
from edge_app.watch.plan import make_plan
from tests.support import pictures
from tests.support.app import RunningApp, is_gone, results, run, write_config
from tests.support.parts import FakeClock, free_port, wait_for
from tests.support.servers import MjpegCamera


def test_the_demo_raises_and_clears_an_alert_through_lite(lite):
    done = run("--camera", "demo", "--results", "out.jsonl")
    assert [line.split(": ")[1] for line in done.stdout.splitlines()] == [
        "ALERT no-mask",
        "cleared no-mask",
    ]
    lines = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [line["frame"] for line in lines] == list(range(135))
    assert {line["runtime"] for line in lines} == {"lite-cpu"}
    assert list(lines[60]) == ["camera", "frame", "time", "runtime", "detections", "alerts"]
    assert sorted((d["label"], d["track"]) for d in lines[60]["detections"]) == [
        ("face", 2),
        ("mask", 1),
    ]
    assert cv2.VideoCapture("demo-output.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 135
    assert not Path("state").exists()


def test_without_lite_it_says_so_and_uses_onnx_runtime(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    cv2.imwrite("a.png", pictures.bare())
    done = run("--camera", "a.png", "--results", "-", "--save", "b.jpg")
    assert "Lite is not installed" in done.stderr
    assert json.loads(done.stdout)["runtime"] == "onnx"
    assert cv2.imread("b.jpg")[20, 100].argmax() == 2  # The red banner.
    assert "install-lite" in run("--camera", "a.png", "--runtime", "lite-cpu", status=2).stderr


def test_a_folder_is_judged_picture_by_picture_past_a_corrupt_one():
    Path("in/下").mkdir(parents=True)
    cv2.imwrite("in/1.png", pictures.bare())
    Path("in/2.jpg").write_bytes(b"not a picture")
    cv2.imwrite("in/3.JPG", pictures.masked())
    cv2.imwrite("in/4.png", np.zeros((1, 1, 3), np.uint8))
    Path("in/下/5.jpg").write_bytes(pictures.jpeg(pictures.bare()[:, 480:]))
    done = run("--camera", "in", "--results", "-", "--save", "out")
    assert "2.jpg is damaged" in done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["path"], bool(line["alerts"])) for line in lines] == [
        ("in/1.png", True),
        ("in/3.JPG", False),
        ("in/4.png", False),
        ("in/下/5.jpg", True),
    ]
    assert Path("out/下/5.jpg").exists()


def test_a_cut_off_video_is_analysed_up_to_the_cut_and_reported():
    whole = pictures.write_clip(Path("whole.avi"), pictures.demo_pictures()[:45]).read_bytes()
    Path("cut.avi").write_bytes(whole[: len(whole) // 3])
    done = run("--camera", "cut.avi", "--results", "-", status=2)
    assert "cut.avi is cut off" in done.stderr
    assert 10 < len(done.stdout.splitlines()) < 30


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--camera", "97"], "There is no camera at /dev/video97"),
        (["--camera", "nothing.mp4"], "There is no file or folder 'nothing.mp4'"),
        (["--camera", "junk.mp4"], "junk.mp4 is cut off or damaged"),
        (["--camera", "demo", "--config", "typo.yaml"], "Did you mean 'min_score'?"),
        (["--camera", "demo", "--runtime", "ascend"], "There is no Ascend NPU"),
        (["--camera", "demo", "--gpio", "gpiochip97:1"], "Cannot use pin gpiochip97:1"),
        (["--camera", "demo", "--save", "a.gif"], "Cannot save to a.gif"),
        ([], "No camera was named"),
        (["evl"], "Did you mean 'eval'?"),
    ],
)
def test_bad_input_gives_one_message_and_loses_nothing(arguments, words):
    Path("junk.mp4").write_bytes(b"\0" * 999)
    Path("typo.yaml").write_text("minscore: 0.5")
    Path("old.jsonl").write_text("kept")
    assert words in run(*arguments, "--results", "old.jsonl", status=2).stderr.splitlines()[-1]
    assert Path("old.jsonl").read_text() == "kept"


@pytest.mark.parametrize("name", ["model.onnx", "reference.npz", "model.yaml"])
def test_a_corrupt_bundle_is_named(name):
    path = shutil.copytree(BUILT_IN / "mask", Path("bundle")) / name
    path.write_bytes(path.read_bytes()[:60])
    assert name in run("--camera", "demo", "--model", "bundle", status=2).stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_results_that_cannot_be_written_fail_the_run():
    assert "No space left" in run("--camera", "demo", "--results", "/dev/full", status=2).stderr


def test_a_display_that_does_not_answer_is_no_crash(monkeypatch):
    monkeypatch.setenv("DISPLAY", ":977")
    cv2.imwrite("a.png", pictures.bare())
    assert "Carrying on without one" in run("--camera", "a.png", "--show").stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_pin_off_and_no_process_behind(lite, number):
    with (
        MjpegCamera(pictures.bare()) as camera,
        RunningApp("--camera", camera.url, "--gpio", 16) as app,
    ):
        wait_for(app.is_high)
        workers = app.children()
        workers[0].suspend()
        status = app.stop(number)
        wait_for(lambda: all(map(is_gone, workers)))
        if number != signal.SIGKILL:  # After that one, systemd turns the pin off.
            assert status == 0
            assert (app.levels()[0], app.levels()[-1]) == (0, 0)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_killed_or_frozen_worker_is_replaced(lite, number):
    with (
        MjpegCamera(pictures.masked()) as camera,
        RunningApp(
            "--config",
            # The wait may outlast the time for which a picture is allowed to stay the same.
            write_config(camera={"source": camera.url, "frozen_seconds": 0}, gpio=16, web=0),
        ) as app,
    ):
        wait_for(lambda: app.api("counts"), 90)  # Both stages have worked.
        workers = app.children()
        for worker in workers:
            worker.send_signal(number)
        camera.show(pictures.bare())
        wait_for(app.is_high, 90)  # One that freezes while it loads a model is given 30 s.
        wait_for(lambda: all(map(is_gone, workers)), 90)
        assert app.api("status")["runtimes"] == {"mask": "lite-cpu"}


def test_a_silent_black_or_frozen_camera_is_a_fault_and_systemd_hears_of_it(monkeypatch):
    address = f"aipro-watch-test-{os.getpid()}"
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{address}")
    moving = pictures.demo_pictures()[50:60]
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        MjpegCamera(*moving) as camera,
    ):
        systemd.bind(f"\0{address}")
        systemd.settimeout(30)

        def hear(text):
            wait_for(lambda: text in systemd.recv(4096).decode(), 60, every=0)

        config = write_config(
            camera={"source": camera.url, "frozen_seconds": 4},
            gpio=[16, {"pin": 18, "mode": "healthy"}],
        )
        with RunningApp("--config", config) as app:
            for shown, words in (
                ([], "fault"),
                ([np.full_like(moving[0], 3)], "is black"),
                (moving[:1], "is frozen"),
            ):
                camera.show(*moving)
                hear("STATUS=watching")
                wait_for(lambda: app.is_high(18) and app.is_high(16))
                camera.show(*shown)
                hear(words)
                hear("WATCHDOG=1")
                assert not app.is_high(18)
                assert shown or not app.is_high(16)


def test_a_cameras_password_reaches_no_output():
    address = f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/live?token=hunter2"
    with RunningApp("--camera", address, "--web", 0) as app:
        app.wait_for_log("FAULT Cannot open rtsp://127.0.0.1")
        assert "hunter2" not in app.log + json.dumps(app.api("status"))


def test_motion_gating_skips_a_still_room_but_not_someone_standing_still():
    bare = cv2.resize(pictures.bare(), (320, 180), interpolation=cv2.INTER_AREA)
    frames = [np.full_like(bare, 90)] * 151 + [bare] * 150
    gated = results("--camera", pictures.write_clip(Path("room.avi"), frames, rate=10), "--motion")
    looks = np.array([line["time"] for line in gated])
    assert looks[:4].tolist() == pytest.approx([0, 2, 4, 12], abs=0.21)
    assert looks[4:34].tolist() == pytest.approx(np.arange(152, 182) / 10, abs=0.11)
    assert np.diff(looks[-4:]).tolist() == pytest.approx([2, 2, 2], abs=0.21)
    assert all(line["alerts"] == ["no-mask"] for line in gated[12:])


def test_two_cameras_keep_their_own_rules():
    clip = pictures.write_clip(Path("a.avi"), [pictures.bare()] * 12)
    config = write_config(
        camera=[{"source": str(clip), "name": name} for name in ("../left", "right")],
        rules=[{"name": "only-right", "labels": "face", "cameras": "right"}],
        save="out/clip.avi",
    )
    last = {line["camera"]: line["alerts"] for line in results("--config", config)}
    assert last == {"../left": [], "right": ["only-right"]}
    assert len(list(Path("out").iterdir())) == 2


def test_a_live_recording_never_overwrites_the_last():
    Path("door.avi").write_text("yesterday")
    with (
        MjpegCamera(pictures.bare()) as camera,
        RunningApp("--camera", camera.url, "--save", "door.avi") as app,
    ):
        app.wait_for_log("ALERT")
    assert Path("door.avi").read_text() == "yesterday"
    assert cv2.VideoCapture("door-2.avi").get(cv2.CAP_PROP_FRAME_COUNT) >= 5


def test_bench_reports_each_stage():
    report = run("bench", "--frames", 10).stdout
    assert all(
        word in report for word in ("read", "preprocess", "model", "postprocess", "frames/s")
    )


def test_bench_counts_both_stages_of_a_cascade_as_the_model(monkeypatch):
    """Its clock moves only while a network runs."""
    clock, infer = FakeClock(), OnnxRuntime.infer

    def in_one_second(runtime, batch):
        clock.seconds += 1
        return infer(runtime, batch)

    monkeypatch.setattr(OnnxRuntime, "infer", in_one_second)
    monkeypatch.setattr(bench, "time", SimpleNamespace(perf_counter=clock))
    plan = make_plan(load_config(None, {"camera": str(SAMPLE_PICTURE), "runtime": "onnx"}))
    seconds = bench.stage_seconds(plan, "mask")
    assert seconds["model"] >= 2
    assert seconds["preprocess"] == seconds["postprocess"] == 0


def test_the_app_loads_nothing_of_the_host():
    script = (
        "import pkgutil, importlib, sys, edge_app\n"
        "for module in pkgutil.walk_packages(edge_app.__path__, 'edge_app.'):\n"
        "    importlib.import_module(module.name)\n"
        "print({'train', 'export', 'mindspore'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
