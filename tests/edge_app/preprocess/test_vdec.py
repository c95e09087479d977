"""Hardware video decoding, against the stand-in for pyACL."""

import json
import logging
import os
import time
from contextlib import closing
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edge_app.core.geometry import Rect, Size
from edge_app.preprocess import vdec_channel
from edge_app.preprocess.vdec import HardwareDecoder
from edge_app.sources.thumbnails import thumbnail
from edge_app.tasks.cascade import crop_around
from tests.support import pictures
from tests.support.app import STAND_INS
from tests.support.parts import wait_for

SIZE = Size(480, 272)


@pytest.fixture(autouse=True)
def stand_in(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("PYTHONPATH", str(STAND_INS / "acl_path"), prepend=os.pathsep)
    for name in ("LOG", "VDEC"):
        monkeypatch.setenv(f"STAND_IN_{name}", os.path.abspath(name.lower()))


def film(name, size=SIZE, codec="h264", pixels="yuv420p", b_frames=0):
    """Ninety frames with a key frame in ten, of which each is brighter at the top than the last."""
    with av.open(name, "w", format="mpegts") as container:
        options = {"g": "10", "bf": str(b_frames), "preset": "veryfast", "sc_threshold": "0"}
        if codec == "hevc":
            options = {"preset": "ultrafast", "x265-params": "keyint=10:bframes=0:log-level=none"}
        stream = container.add_stream(codec, 25, options)
        settings = stream.codec_context
        settings.width, settings.height, settings.pix_fmt = *size, pixels
        picture = cv2.resize(pictures.bare(), size, interpolation=cv2.INTER_AREA)
        for number in range(90):
            picture[:32] = 30 + 2 * number
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        container.mux(stream.encode(None))
    return name


def play(name, *, fault_at=None, fault="", **keys):
    """Yields each picture, with the number of the packet that brought it out."""
    keys = {"name": "door", "device_id": 0, "per_second": None, "if_cheaper": False, **keys}
    with (
        av.open(name) as container,
        closing(HardwareDecoder(container.streams.video[0], **keys)) as decoder,
    ):
        for number, packet in enumerate(packet for packet in container.demux() if packet.size):
            if number == fault_at:
                Path("vdec").write_text(fault)
            yield from ((number, picture) for picture in decoder.pictures(packet))
            wait_for(lambda: not decoder._opening or decoder._opening.done())
            time.sleep(0.004)


@pytest.mark.parametrize(
    "keys",
    [{}, {"b_frames": 2}, {"codec": "hevc"}, {"pixels": "yuvj420p"}, {"size": Size(470, 266)}],
)
def test_it_takes_over_with_the_cpus_picture_and_tears_down_in_order(keys, caplog):
    with av.open(film("a.ts", **keys)) as container:
        right = {frame.pts: frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)}
    on_device = 0
    for _, picture in play("a.ts"):
        if picture.is_on_device and (on_device := on_device + 1) % 10 == 1:
            expected, box = right[picture.stamp], np.array([320.0, 95, 380, 165])
            for found, wanted in (
                (thumbnail(picture), thumbnail(expected)),
                (crop_around(picture, box, 1.6, 56), crop_around(expected, box, 1.6, 56)),
                (picture.part(Rect(1, 1, 9, 9), Size(9, 9)), expected[1:10, 1:10]),
                (picture.picture, expected),
            ):
                assert cv2.absdiff(found, wanted).mean() < 4
    assert on_device > 50, caplog.text
    (entry,) = map(
        json.loads, wait_for(lambda: Path("log").exists() and Path("log").read_text().splitlines())
    )
    assert entry["leaked"] == []
    assert entry["made"]["buffer"] < 80 + 20  # One for each packet, and few for pictures.


def test_frames_that_nobody_wants_are_decoded_without_output():
    assert 0 < sum(picture.is_on_device for _, picture in play(film("a.ts"), per_second=60)) < 50
    wait_for(lambda: Path("log").exists() and "skipped" in Path("log").read_text())


@pytest.mark.parametrize(
    ("fault", "cause", "longest_gap"),
    [("stall", "has stalled", 6), ("corrupt", "refused a frame", 4), ("crash", "SIGSEGV", 4)],
)
def test_the_cpu_takes_over_again_without_waiting_for_a_key_frame(
    fault, cause, longest_gap, caplog, monkeypatch
):
    monkeypatch.setattr(vdec_channel, "STALLED_SECONDS", 0 if fault == "stall" else 9)
    played = list(play(film("a.ts"), fault_at=52, fault=fault))
    assert cause in caplog.text
    assert np.diff([number for number, _ in played if number > 40]).max() <= longest_gap
    number, first = next((n, p) for n, p in played if n >= 52 and not p.is_on_device)
    with av.open("a.ts") as container:
        right = list(container.decode(video=0))[number].to_ndarray(format="bgr24")
    np.testing.assert_array_equal(first.picture, right)


def test_a_change_of_resolution_goes_to_the_cpu(caplog):
    both = Path(film("a.ts")).read_bytes() + Path(film("b.ts", Size(320, 180))).read_bytes()
    Path("c.ts").write_bytes(both)
    widths = [picture.shape[1] for _, picture in play("c.ts")]
    assert (widths.count(320), "changed its resolution" in caplog.text) == (90, True)


@pytest.mark.parametrize(
    ("film_keys", "keys", "cause"),
    [
        ({}, {"fault_at": 0, "fault": "wrong"}, "Its picture is off by"),
        ({}, {"if_cheaper": True}, "of the CPU's time"),  # The stand-in never is.
        ({"pixels": "yuv444p"}, {}, "cannot take this stream"),
    ],
)
def test_it_is_not_used_where_it_is_wrong_dearer_or_unfit(film_keys, keys, cause, caplog):
    assert [p.is_on_device for _, p in play(film("a.ts", **film_keys), **keys)] == [False] * 90
    assert cause in caplog.text
