"""Addresses, and cameras that speak HTTP in their own ways. RTSP is in tests/services."""

import socket
import time
from contextlib import closing
from itertools import islice
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.sources import source_for
from edge_app.sources.address import parse_address
from edge_app.sources.base import SourceError
from edge_app.sources.settings import CameraSettings
from tests.support import pictures
from tests.support.servers import RawServer

SECRETS = st.text(st.characters(categories="LNPS")).map(lambda text: f"S3CRET{text}S3CRET")


@given(SECRETS)
def test_no_secret_survives_in_a_cameras_name(secret):
    for address in (
        f"rtsp://admin:{secret}@cam/live",
        f"http://cam/video?pwd={secret}",
        f"http://cam?pwd={secret}",
        f"rtsp://cam/user=a&password={secret}",
        f"https://cam:8443/{secret}/door",
    ):
        try:
            shown = CameraSettings(source=address).title
        except SourceError as refusal:
            shown = str(refusal)
        assert "S3CRET" not in shown


@given(st.text("ab1#@/?:! 门", min_size=1).map(lambda text: f"x{text}"))
def test_a_password_with_any_signs_reaches_the_camera(password):
    try:
        url = urlsplit(parse_address(f"RTSP://admin:{password}@cam.lan:8554/live?a=b@c").url)
    except SourceError as refusal:
        assert {"@", "/"} <= set(password)
        assert "Percent-encode" in str(refusal)
    else:
        assert (unquote(url.password), url.hostname, url.port) == (password, "cam.lan", 8554)


def test_channels_have_names_of_their_own_that_outlast_a_password():
    addresses = ("a:b@nvr/live?channel=1", "a:c@nvr/live?channel=1", "a:b@nvr/live?channel=2")
    first, again, second = (str(parse_address(f"rtsp://{address}")) for address in addresses)
    assert first == again != second
    assert first.startswith("rtsp://nvr~")
    assert parse_address("http://cam/video?user=me@example.org").host == "cam"


def first_frames(url, count, **keys):
    with closing(source_for(CameraSettings(source=url, **keys)).frames()) as frames:
        return [frame.picture for frame in islice(frames, count)]


def start(request, kind):
    request.send_response(200)
    request.send_header("Content-Type", kind)
    request.end_headers()


@pytest.mark.parametrize("path", ["still.jpg", "cgi-bin/snapshot"])
def test_an_address_that_gives_one_jpeg_is_asked_again(path):
    def answer(request):
        start(request, "image/jpeg")
        request.wfile.write(pictures.jpeg(pictures.bare()))

    with RawServer(answer) as camera:
        assert abs(first_frames(camera.url + path, 3)[2].astype(int) - pictures.bare()).mean() < 3


@pytest.mark.parametrize(
    "part",
    [
        b"Content-Type: image/jpeg\r\n\r\n%b\r\n--cut\r\n",
        b"--other\r\nContent-Type: image/jpeg\r\n\r\n%b\r\n",
        b"--cut\nContent-type: image/jpeg\n\n%b\n",
    ],
    ids=["boundary last", "another boundary", "bare line feeds"],
)
def test_mjpeg_as_firmware_writes_it(part):
    def answer(request):
        start(request, "multipart/x-mixed-replace;boundary=cut")
        for picture in pictures.demo_pictures()[:9]:
            request.wfile.write(part % pictures.jpeg(picture))

    with RawServer(answer) as camera:
        assert [picture.shape for picture in first_frames(camera.url, 5)] == [(540, 960, 3)] * 5


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "refused the login"), (404, "no such path"), (200, "video|picture")]
)
def test_a_refusal_is_named_without_the_address(status, cause):
    def answer(request):
        request.send_response(status)
        request.end_headers()
        request.wfile.write(b"<html>Log in</html>")

    with RawServer(answer) as camera, pytest.raises(SourceError, match=cause) as refusal:
        first_frames(camera.url + "S3CRET", 1)
    assert "S3CRET" not in str(refusal.value)


def test_silence_and_frames_that_never_decode_are_told_apart():
    def answer(request):
        start(request, "multipart/x-mixed-replace;boundary=cut")
        while True:
            request.wfile.write(b"--cut\r\nContent-Type: image/jpeg\r\n\r\n%b\r\n" % bytes(9000))
            time.sleep(0.01)

    with RawServer(answer) as camera, pytest.raises(SourceError, match="no picture decodes"):
        first_frames(camera.url, 1, start_seconds=1)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(SourceError, match="no answer"),
    ):
        first_frames(f"rtsp://127.0.0.1:{silent.getsockname()[1]}/", 1, start_seconds=0.3)
