"""Against MediaMTX and FFmpeg."""

import signal
from pathlib import Path

from tests.support import pictures
from tests.support.app import RunningApp
from tests.support.parts import wait_for
from tests.support.servers import MjpegCamera, RtspServer, as_h264

PROMISED_SECONDS = 10


def test_a_killed_or_silent_server_is_a_fault_that_mends_itself():
    moving = pictures.demo_pictures()[45:75]
    clip = as_h264(pictures.write_clip(Path("a.avi"), moving), "a.mp4")
    with RtspServer(clip) as server, MjpegCamera(*moving) as other:
        cameras = "--camera", server.urls[0], "--camera", other.url
        with RunningApp(*cameras, "--web", 0) as app:

            def expect(state, seconds=PROMISED_SECONDS):
                wait_for(lambda: app.states() == [state, "watching"], seconds, every=0.1)

            expect("watching", 60)
            server.kill()
            expect("fault")
            server.start()
            expect("watching")
            server.process.send_signal(signal.SIGSTOP)  # The kernel still accepts connections.
            expect("fault")
            server.kill()
            server.start()
            expect("watching")
            assert f"[{other.url}] " in app.log
            assert not [
                line for line in app.log.splitlines() if other.url in line and "FAULT" in line
            ]
