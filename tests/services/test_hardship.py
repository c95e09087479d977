"""Everything going wrong at once, and being killed at any moment."""

import json
import os
import random
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from tests.support import pictures
from tests.support.app import RunningApp, run, write_config
from tests.support.parts import free_port, wait_for
from tests.support.servers import MjpegCamera, Webhook


@pytest.fixture
def small_disk():
    Path("disk").mkdir()
    if (
        os.geteuid()
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", "disk"]).returncode
    ):
        pytest.skip("mounting a small disk needs root")
    yield Path("disk")
    subprocess.run(["umount", "disk"], check=True)


def test_the_pin_follows_alerts_with_a_full_disk_a_dead_broker_a_hung_webhook_and_a_stalled_viewer(
    small_disk,
):
    with (
        MjpegCamera(pictures.masked()) as camera,
        Webhook(*[None] * 9) as hook,
        socket.socket() as viewer,
    ):
        config = write_config(
            camera=camera.url,
            gpio=16,
            web=0,
            webhook=hook.url,
            mqtt={"host": "127.0.0.1", "port": free_port()},
            events={"folder": "disk", "min_free_megabytes": 0},
            results="disk/results.jsonl",
        )
        with RunningApp("--config", config) as app:
            wait_for(lambda: app.states() == ["watching"])
            with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
                while filler.write(bytes(4096)):
                    pass
            viewer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            viewer.connect(("127.0.0.1", urlsplit(app.url).port))
            viewer.sendall(b"GET /api/cameras/0/video.mjpg HTTP/1.1\r\nHost: localhost\r\n\r\n")
            for _ in range(2):
                camera.show(pictures.bare())
                wait_for(app.is_high, 10)
                camera.show(pictures.masked())
                wait_for(lambda: not app.is_high(), 10)
            assert "disk is full" in app.log
            wait_for(
                lambda: all(
                    f"{part}: " in app.api("status")["degraded"]
                    for part in ("history", "results", "mqtt")
                )
            )
            assert hook.headers
            (small_disk / "filler").unlink()
        assert (
            json.loads(run("events", "--config", config, "--format", "json").stdout)[0]["rule"]
            == "no-mask"
        )


def test_after_twenty_kills_every_reported_event_is_there():
    """Each picture in the folder makes an event at once, so a kill often lands in a write."""
    Path("in").mkdir()
    cv2.imwrite("in/0.jpg", np.ascontiguousarray(pictures.bare()[:, 480:]))
    for number in range(1, 300):
        os.link("in/0.jpg", f"in/{number}.jpg")
    config, chance, reported = (
        write_config(camera="in", events=True, runtime="onnx"),
        random.Random(0),
        [],
    )
    for _ in range(20):
        with RunningApp("--config", config) as app:
            app.wait_for_log("stored")
            time.sleep(chance.uniform(0, 0.3))
            app.stop(signal.SIGKILL)
        reported += map(int, re.findall(r"event (\d+) stored", app.log))
    stored = json.loads(run("events", "--format", "json").stdout)
    assert len(set(reported)) == len(reported) >= 20
    assert set(reported) <= {event["id"] for event in stored if event["snapshot"]}
    with closing(sqlite3.connect("state/events.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_a_log_that_nobody_reads_stops_neither_deliveries_nor_sigterm():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while os.write(writer, bytes(4096)):
            pass
    os.set_blocking(writer, True)
    with MjpegCamera(pictures.bare()) as camera, Webhook() as hook:
        rules = [{"name": name, "labels": "face"} for name in "abc"]
        config = write_config(camera=camera.url, webhook=hook.url, rules=rules, events=False)
        command = [sys.executable, "-m", "edge_app", "--config", config]
        with subprocess.Popen(command, stdout=writer, stderr=writer) as app:
            try:
                wait_for(lambda: len(hook.accepted) == 3)
                app.terminate()
                assert app.wait(20) == 0
            finally:
                app.kill()
    os.close(reader)
    os.close(writer)
