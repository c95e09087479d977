"""From a camera, or from events that were marked wrong, to a folder that training reads."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge_app.config import EventSettings
from edge_app.datasets import read_labelled
from edge_app.datasets.collecting import Selection, uncertainty
from edge_app.history.store import Store
from tests.support import pictures
from tests.support.app import run, write_config
from tests.support.replay import FACE, seen
from tests.support.servers import MjpegCamera


def test_doubt_is_worth_more_than_certainty_and_that_more_than_nothing():
    scenes = seen((FACE, 9, 60, 0.5)), seen((FACE, 9, 60, 0.95)), seen()
    doubtful, sure, empty = (uncertainty(found, 0.5) for found in scenes)
    assert doubtful > sure > empty == 0


def test_of_near_duplicates_the_better_stays_and_the_worst_makes_room():
    best, shade = Selection(2), lambda level: np.full((90, 160, 3), level, np.uint8)
    offers = ("a", 0, 0.2), ("b", 3, 0.1), ("c", 3, 0.3), ("d", 99, 0.1), ("e", 200, 0.9)
    assert [best.offer(name, shade(level), worth) for name, level, worth in offers] == [
        [],
        ["b"],
        ["a"],
        [],
        ["d"],
    ]


@pytest.mark.parametrize("form", ["labelme", "yolo"])
def test_a_videos_frames_are_labelled_and_corrections_are_never_overwritten(form):
    clip = pictures.write_clip("门口.avi", pictures.demo_pictures())
    command = (
        "collect",
        "frames",
        "--camera",
        clip,
        "--count",
        5,
        "--format",
        form,
        "--runtime",
        "onnx",
    )
    run(*command)
    data = read_labelled(Path("frames"))
    assert (len(data.images), "mask" in data.labels, dict(data.report.cases)) == (5, True, {})
    labels = [path for path in Path("frames").glob("*_frame*") if path.suffix != ".jpg"]
    for path in labels:
        path.write_text("corrected")
    run(*command)
    assert [path.read_text() for path in labels] == ["corrected"] * 5


def test_a_still_live_camera_gives_one_frame_and_its_address_stays_out_of_the_name():
    with MjpegCamera(pictures.bare()) as camera:
        run(
            "collect",
            "frames",
            "--camera",
            f"{camera.url}S3CRET",
            "--seconds",
            2,
            "--runtime",
            "onnx",
        )
    (picture,) = Path("frames").glob("*.jpg")
    assert "S3CRET" not in picture.name


def test_an_event_marked_wrong_is_exported_without_its_box_only_by_opting_in():
    for number, clean_frames in ((1, False), (2, True)):
        config = write_config(camera="demo", runtime="onnx", events={"clean_frames": clean_frames})
        run("--config", config)
        with closing(Store(Path("state"), EventSettings())) as store:
            store.mark_wrong(number, True)
        done = run(
            "collect", "frames", "--wrong", "--config", config, status=0 if clean_frames else 2
        )
        assert clean_frames or "clean_frames: true" in done.stderr
    data = read_labelled(Path("frames"))
    assert ([image.path.name for image in data.images], data.labels) == (
        ["demo-event2.jpg"],
        ["mask"],
    )
