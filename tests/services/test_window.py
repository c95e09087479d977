"""The window, on a real X server."""

import subprocess

import numpy as np
import pytest
from PIL import ImageGrab

from tests.support import pictures
from tests.support.app import RunningApp
from tests.support.parts import program, wait_for
from tests.support.servers import MjpegCamera


@pytest.fixture
def display(monkeypatch):
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "960x540x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield server
        server.terminate()


def shows_banner(colour):
    screen = ImageGrab.grab()
    screen.save("screen.png")
    return np.allclose(screen.getpixel((60, 20)), colour, atol=8)


def test_the_window_shows_alerts_and_faults_and_q_quits(display):
    with MjpegCamera(pictures.bare()) as camera, RunningApp("--camera", camera.url) as app:
        wait_for(lambda: shows_banner((220, 40, 48)), every=0.2)
        camera.show()
        wait_for(lambda: shows_banner((210, 120, 0)), every=0.2)
        subprocess.run([program("xdotool"), "mousemove", "400", "300", "key", "q"], check=True)
        assert app.process.wait(30) == 0


def test_watching_goes_on_when_the_display_dies(display):
    with (
        MjpegCamera(pictures.bare()) as camera,
        RunningApp("--camera", camera.url, "--gpio", 16) as app,
    ):
        wait_for(app.is_high)
        display.terminate()
        app.wait_for_log("The screen output is degraded")
        camera.show(pictures.masked())
        wait_for(lambda: not app.is_high())
        assert app.process.poll() is None
