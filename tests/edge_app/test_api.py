"""What `import edge_app` offers."""

import doctest
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

import edge_app
from edge_app import Detections, Model, WatchError, watch
from tests.support import pictures
from tests.support.app import ROOT, write_config
from tests.support.parts import wait_for
from tests.support.servers import MjpegCamera, Webhook


@pytest.fixture(scope="module")
def model():
    with Model("mask") as model:
        yield model


def test_importing_changes_no_variable_and_loads_nothing_heavy():
    script = (
        "import os, sys; before = dict(os.environ); import edge_app\n"
        "assert not {'numpy', 'cv2', 'pydantic'} & set(sys.modules)\n"
        "assert os.environ == before; import cv2; before = dict(os.environ)\n"  # It sets one.
        "from edge_app import *; import edge_app.watch.assembly\n"
        "assert os.environ == before and callable(edge_app.watch)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", sorted(set(edge_app.__all__) - {"WatchError", "Event"}))
def test_each_docstrings_example(name):
    public = getattr(edge_app, name)
    (example,) = doctest.DocTestFinder(recurse=False).find(public)
    assert example.examples
    assert not doctest.DocTestRunner().run(example).failed


def test_the_manuals_examples(capsys):
    cv2.imwrite("door.jpg", pictures.bare())
    pictures.write_clip(Path("door.avi"), pictures.demo_pictures()[50:65])
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, {})
        assert capsys.readouterr().out


def test_detections_are_arrays_that_index_and_iterate(model):
    found = model(pictures.bare())
    assert isinstance(found, Detections)
    assert sorted(found.labels) == ["face", "mask"]
    assert (found.xyxy.shape, found.confidence.min() >= model.spec.min_score) == ((2, 4), True)
    assert (
        [one.labels[0] for one in found]
        == found.labels
        == [model.labels[n] for n in found.class_id]
    )
    assert (len(found[-1]), len(found[found.class_id == 0]), len(found[:0])) == (1, 1, 0)
    assert not model(np.zeros((1, 1, 3), np.uint8))


def test_grey_bgra_views_and_paths_are_read_as_they_are(model):
    picture = pictures.bare()
    cv2.imwrite("门.png", picture)
    expected = model(picture).xyxy
    for same in (cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA), picture[::-1].copy()[::-1], "门.png"):
        model(pictures.masked())
        np.testing.assert_array_equal(model(same).xyxy, expected)
    model(pictures.masked())
    assert "face" in model(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)).labels


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (np.zeros((9, 9, 3), np.float32), "must be uint8"),
        (np.zeros((3, 9, 9), np.uint8), "channels last"),
        (np.zeros((0, 9, 3), np.uint8), "channels last"),
        (None, "not NoneType"),
        ("nothing.jpg", "nothing.jpg"),
    ],
)
def test_any_other_frame_is_refused(model, frame, words):
    with pytest.raises(WatchError, match=words):
        model(frame)


def test_wrong_arguments_are_named_at_once():
    with pytest.raises(WatchError, match="runtime"):
        Model(runtime="gpu")
    with pytest.raises(WatchError, match="Did you mean 'camera'"):
        watch(camra=0)
    with pytest.raises(WatchError, match="no camera at /dev/video97"):
        list(watch(camera=97, runtime="onnx"))


def test_watch_gives_events_runs_other_outputs_and_stops_with_the_loop(capfd):
    threads = threading.active_count()
    with MjpegCamera(pictures.bare()) as camera, Webhook() as hook:
        config = write_config(webhook=hook.url, runtime="onnx")
        for event in watch(config, camera={"source": camera.url, "name": "门"}):
            assert (event.camera, event.rule, event.frame.shape) == ("门", "no-mask", (540, 960, 3))
            break
        assert [record["camera"] for record in hook.accepted] == ["门"]
    wait_for(lambda: threading.active_count() <= threads)
    assert (capfd.readouterr().out, sorted(os.listdir())) == ("", ["config.yaml", "state"])
