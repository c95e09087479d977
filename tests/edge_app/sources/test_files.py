"""Videos and pictures as phones, recorders and editors save them."""

import signal
import subprocess
import weakref
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from edge_app.sources import source_for
from edge_app.sources.base import SourceError
from edge_app.sources.settings import CameraSettings
from edge_app.sources.thumbnails import thumbnail
from tests.support import pictures
from tests.support.app import RunningApp, results, run
from tests.support.parts import program, wait_for
from tests.support.servers import MjpegCamera


def ffmpeg(arguments):
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *arguments.split()], check=True)


def frames_of(name):
    return list(source_for(CameraSettings(source=name)).frames())


@pytest.fixture
def clip():
    """Two seconds of one picture, with a single key frame."""
    cv2.imwrite("a.png", cv2.resize(pictures.bare(), (320, 180), interpolation=cv2.INTER_AREA))
    ffmpeg("-loop 1 -r 10 -i a.png -t 2 -pix_fmt yuv420p -g 99 a.mp4")
    return cv2.imread("a.png")


def turned(degrees):
    ffmpeg(f"-i a.mp4 -c copy -metadata:s:v rotate={degrees} b.mp4")
    if b"rotation" not in subprocess.check_output(["ffprobe", "-v", "0", "-show_streams", "b.mp4"]):
        ffmpeg(f"-display_rotation {degrees} -i a.mp4 -c copy b.mp4")


@pytest.mark.parametrize(
    "how",
    [90, 180, 270, "-vf scale=160:180,setsar=2", "-pix_fmt yuv420p10le", "-pix_fmt yuvj422p"],
    ids=["left", "upside down", "right", "wide pixels", "10 bits", "full range"],
)
def test_a_frame_is_what_a_player_shows(clip, how):
    turned(how) if isinstance(how, int) else ffmpeg(f"-i a.mp4 {how} b.mp4")
    shown = np.ascontiguousarray(np.rot90(clip, how // 90)) if isinstance(how, int) else clip
    frame = frames_of("b.mp4")[3]
    assert frame.content.shape == shown.shape
    assert cv2.absdiff(frame.picture, shown).mean() < 6
    assert cv2.absdiff(thumbnail(frame.content), thumbnail(shown)).mean() < 3


def test_a_video_keeps_no_frame_that_it_has_passed_on(clip):
    frames = source_for(CameraSettings(source="a.mp4")).frames()
    passed = [weakref.ref(next(frames).content) for _ in range(5)]
    assert [picture() for picture in passed[:-1]] == [None] * 4


def test_a_change_of_resolution_is_followed(clip):
    ffmpeg("-i a.mp4 a.h264")
    ffmpeg("-i a.mp4 -vf scale=640:360 b.h264")
    Path("c.h264").write_bytes(Path("a.h264").read_bytes() + Path("b.h264").read_bytes())
    frames = frames_of("c.h264")
    assert [frame.picture.shape[1] for frame in frames] == [320] * 20 + [640] * 20
    assert (np.diff([frame.seconds for frame in frames]) > 0).all()


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ("-ss 1 -i a.mp4 -c copy b.mp4", 10),
        ("-i a.mp4 -f lavfi -i sine=d=5 -c:v copy b.mp4", 20),
        ("-i a.mp4 -f lavfi -i sine=d=5 -c:v copy b.mkv", 20),
        ("-i a.mp4 -f lavfi -i sine=d=5 b.avi", 20),
        ("-i a.mp4 -c copy -output_ts_offset 3600 b.ts", 20),
        ("-i a.mp4 -metadata title=\udcc3\udcc5 b.avi", 20),
        ("-i a.mp4 b.gif", 20),
    ],
)
def test_a_whole_file_is_not_called_damaged(clip, arguments, count):
    ffmpeg(arguments)
    frames = frames_of(arguments.split()[-1])
    assert (len(frames), frames[0].seconds) == (count, 0)


@pytest.mark.parametrize("options", ["-movflags faststart b.mp4", "b.mkv"])
def test_a_cut_off_file_is(options):
    ffmpeg(f"-f lavfi -i testsrc=d=6 -g 5 {options}")
    path = Path(options.split()[-1])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SourceError, match="cut off"):
        frames_of(path.name)


def test_a_single_picture_of_any_kind_alerts_and_what_is_skipped_is_named():
    Path("in").mkdir()
    for name in ("in/a.gif", "in/b.AVIF", "c.ppm"):
        Image.fromarray(pictures.bare()[..., ::-1]).save(name)
    Path("in/d.HEIC").write_bytes(b"heic")
    cameras = [word for name in ("in", "in/a.gif", "c.ppm") for word in ("--camera", name)]
    assert [line["alerts"] for line in results(*cameras, "--runtime", "onnx")] == [["no-mask"]] * 4
    assert "1 .heic" in run("--camera", "in", "--runtime", "onnx", "--save", "out").stderr
    assert Path("out/a.gif.png").exists()
    assert "Save it as a JPEG" in run("--camera", "in/d.HEIC", status=2).stderr


def test_a_live_recording_plays_after_a_crash():
    def count(name):
        try:
            return sum(1 for _ in av.open(name).decode(video=0))
        except av.FFmpegError:
            return 0

    with MjpegCamera(*pictures.demo_pictures()[40:70]) as camera:
        for name in ("a.mp4", "a.mkv", "a.avi"):
            with RunningApp("--camera", camera.url, "--save", name, "--runtime", "onnx") as app:
                wait_for(lambda: count(name) >= 10, every=0.3)  # noqa: B023
                app.stop(signal.SIGKILL)
            assert count(name) >= 10
