"""Against MediaMTX and FFmpeg."""

import os
import signal
import socket
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest

from edge_app.sources import source_for
from edge_app.sources.base import SourceError
from edge_app.sources.settings import CameraSettings
from tests.support import pictures
from tests.support.app import STAND_INS, RunningApp, write_config
from tests.support.parts import free_port, wait_for
from tests.support.servers import MjpegCamera, RtspServer, as_h264, self_signed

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
            lines = [line for line in app.log.splitlines() if line.startswith("[http://")]
            assert lines
            assert not [line for line in lines if "FAULT" in line]


def test_sixteen_slow_cameras_are_all_watched_beside_four_silent_ones():
    clip = as_h264(
        pictures.write_clip(Path("a.avi"), pictures.demo_pictures()[90:]), "a.mp4", "-r", "5"
    )
    with RtspServer(clip) as server, socket.create_server(("127.0.0.1", 0)) as silent:
        dead = f"rtsp://127.0.0.1:{silent.getsockname()[1]}/"
        sources = [*(f"{dead}{n}" for n in range(4)), *server.urls * 16]
        cameras = [{"name": f"门 {n}", "source": source} for n, source in enumerate(sources)]
        with RunningApp("--config", write_config(camera=cameras, web=0)) as app:
            wait_for(lambda: app.states() == ["starting"] * 4 + ["watching"] * 16, 25, every=0.2)
            assert "FAULT" not in app.log


def first_frame(address, **keys):
    with closing(source_for(CameraSettings(source=address, **keys)).frames()) as frames:
        return next(frames)


@pytest.fixture
def clip():
    return as_h264(pictures.write_clip(Path("a.avi"), pictures.demo_pictures()[:15]), "a.mp4")


def test_a_password_is_taken_as_typed_and_each_refusal_is_named(clip):
    password = "18599#x@y!"
    rights = [{"action": "read"}, {"action": "publish"}]
    users = [
        {"user": "any", "permissions": rights[1:]},
        {"user": "me", "pass": password, "permissions": rights},
    ]
    with RtspServer(clip, authInternalUsers=users, rtspAuthMethods=["digest"]) as server:
        place = f"127.0.0.1:{server.port}"
        for typed in (password, quote(password)):
            assert first_frame(f"rtsp://me:{typed}@{place}/door").picture.shape == (540, 960, 3)
        for address, cause in (
            (f"rtsp://me:wrong@{place}/door", "refused the login"),
            (f"rtsp://me:{password}@{place}/elsewhere", "no such path"),
            (f"rtsp://127.0.0.1:{free_port()}/door", "no answer"),
        ):
            with pytest.raises(SourceError, match=cause):
                first_frame(address)


def test_rtmp_opens_and_a_self_signed_certificate_is_trusted_by_its_fingerprint(clip):
    self_signed("key.pem", "cert.pem")
    secure, rtmp = free_port(), free_port()
    tls = {"rtspEncryption": "optional", "rtspServerKey": "key.pem", "rtspServerCert": "cert.pem"}
    ports = {"rtspsAddress": f"127.0.0.1:{secure}", "rtmpAddress": f"127.0.0.1:{rtmp}"}
    with RtspServer(clip, rtmp=True, **tls, **ports):
        assert first_frame(f"rtmp://127.0.0.1:{rtmp}/door").picture.any()
        address = f"rtsps://127.0.0.1:{secure}/door"
        with pytest.raises(SourceError, match=r"certificate .* is not trusted") as refusal:
            first_frame(address)
        fingerprint = str(refusal.value).split()[-1]
        assert first_frame(address, fingerprint=fingerprint.upper()).picture.any()
        with pytest.raises(SourceError, match=r"certificate .* has changed"):
            first_frame(address, fingerprint="0" * 64)


def test_a_long_wait_for_a_key_frame_is_a_slow_start_and_no_fault():
    clip = pictures.write_clip(Path("a.avi"), pictures.demo_pictures())
    with (
        RtspServer(as_h264(clip, "a.mp4", "-g", "999", "-sc_threshold", "0")) as server,
        RunningApp("--camera", server.urls[0], "--web", 0) as app,
    ):
        wait_for(lambda: app.states() == ["watching"], every=0.2)
        assert "FAULT" not in app.log


def test_a_hardware_decoder_that_stalls_loses_no_alert(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(STAND_INS / "acl_path"), prepend=os.pathsep)
    monkeypatch.setenv("STAND_IN_VDEC", os.path.abspath("fault"))
    scene = pictures.demo_pictures()
    clip = pictures.write_clip(Path("a.avi"), scene[:20] * 2 + scene[40:74])
    with (
        RtspServer(as_h264(clip, "a.mp4")) as server,
        RunningApp("--camera", server.urls[0], "--preprocess", "dvpp") as app,
    ):
        for fault, words in (("", "Decoding on the NPU"), ("stall", "The decoder has stalled")):
            Path("fault").write_text(fault)
            app.wait_for_log(words)
            stored = app.log.count("stored")
            wait_for(lambda: app.log.count("stored") > stored)  # noqa: B023
        assert "FAULT" not in app.log
