"""DVPP, against the stand-in for pyACL."""

import io
import json
import os
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from edge_app.core.geometry import Size, centre_crop, letterbox
from edge_app.core.images import Jpeg, as_content
from edge_app.preprocess import cpu, dvpp_check
from edge_app.preprocess.dvpp import Dvpp, DvppError
from tests.support import pictures
from tests.support.app import STAND_INS, results, run

PLACEMENT = letterbox(Size(960, 540), Size(640, 384))


@pytest.fixture
def acl(monkeypatch):
    """Gives a function that reads the stand-in's log."""
    monkeypatch.setenv("PYTHONPATH", str(STAND_INS / "acl_path"), prepend=os.pathsep)
    monkeypatch.setenv("STAND_IN_LOG", str(Path("acl.log").absolute()))
    return lambda: [json.loads(line) for line in Path("acl.log").read_text().splitlines()]


def opened():
    dvpp = Dvpp(0)
    dvpp.full_range = {"jpeg": True, "pixels": True}
    return closing(dvpp)


@pytest.mark.parametrize("soc", ["Ascend310", "Ascend310B4"])
def test_any_source_gives_the_cpus_picture_and_breaks_no_rule(acl, monkeypatch, soc):
    monkeypatch.setenv("STAND_IN_SOC", soc)
    smooth = cv2.resize(pictures.bare(), (6, 4), interpolation=cv2.INTER_AREA)
    sides = st.integers(1, 700).map(lambda n: 2 * n) | st.integers(1, 60)
    with opened() as dvpp:

        @settings(max_examples=80)
        @given(
            st.builds(Size, sides, sides), st.booleans(), st.sampled_from([letterbox, centre_crop])
        )
        def check(size, is_jpeg, fit):
            picture = cv2.resize(smooth, size, interpolation=cv2.INTER_CUBIC)
            content = as_content(pictures.jpeg(picture), "test") if is_jpeg else picture
            placement = fit(size, Size(640, 384))
            assert (
                cv2.absdiff(
                    dvpp.resize(content, placement), cpu.resize_and_pad(content, placement)
                ).mean()
                < 3
            )

        check()
    assert min(dvpp.frames["dvpp"], dvpp.frames["cpu"]) >= 15
    (ending,) = acl()
    assert ending["leaked"] == []
    assert ending["made"]["channel"] == 1
    assert ending["made"]["buffer"] < 20


@pytest.mark.parametrize("form", ["progressive", "turned", "cmyk"])
def test_jpegs_that_dvpp_would_misread_are_decoded_by_the_cpu(form):
    image, file, exif = (
        Image.new("CMYK" if form == "cmyk" else "RGB", (64, 48)),
        io.BytesIO(),
        Image.Exif(),
    )
    exif[0x0112] = 6 if form == "turned" else 1
    image.save(file, "JPEG", progressive=form == "progressive", exif=exif)
    assert not isinstance(as_content(file.getvalue(), form), Jpeg)


def test_a_crash_costs_one_frame_on_the_cpu(acl, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "crash")
    with opened() as dvpp:
        for _ in range(55):
            dvpp.resize(pictures.bare(), PLACEMENT)
    assert dvpp.frames == {"dvpp": 54, "cpu": 1}


def test_the_trial_finds_a_narrow_colour_range(acl, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "narrow")
    with opened() as dvpp:
        found = [(t.kind, t.is_right, t.full_range) for t in dvpp_check.check_dvpp(dvpp)]
    assert found == [("jpeg", True, True), ("pixels", True, False)]


@pytest.mark.parametrize(
    ("fault", "seconds", "is_taken"),
    [("", [1, 2], True), ("", [2, 1], False), ("wrong", [1, 2], False)],
)
def test_auto_takes_dvpp_only_where_it_is_right_and_faster(
    acl, monkeypatch, fault, seconds, is_taken
):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    monkeypatch.setattr(dvpp_check, "has_npu", lambda _: True)
    times = iter(seconds * 2)
    monkeypatch.setattr(dvpp_check, "_median_seconds", lambda _: next(times))
    with dvpp_check.open_preprocessor("auto") as preprocessor:
        assert preprocessor.takes_jpeg == is_taken
        canvas = preprocessor.resize(pictures.bare(), PLACEMENT)
    assert np.array_equal(canvas, cpu.resize_and_pad(pictures.bare(), PLACEMENT)) != is_taken


def test_dvpp_by_name_never_falls_back(acl, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "wrong")
    with (
        pytest.raises(DvppError, match="does not give the CPU's picture"),
        dvpp_check.open_preprocessor("dvpp"),
    ):
        pass


def test_no_acl_is_explained():
    assert "set_env.sh" in run("--camera", "demo", "--preprocess", "dvpp", status=2).stderr


def test_detections_match_the_cpu_path(acl):
    Path("in").mkdir()
    for name, picture in (
        ("a.jpg", pictures.bare()),
        ("b.png", pictures.masked()),
        ("odd.jpg", pictures.bare()[1:]),
    ):
        cv2.imwrite(f"in/{name}", picture)
    on_dvpp, on_cpu = (results("--camera", "in", "--preprocess", unit) for unit in ("dvpp", "cpu"))
    assert [line["alerts"] for line in on_dvpp] == [["no-mask"], [], ["no-mask"]]
    for ours, theirs in zip(on_dvpp, on_cpu):
        pairs = (sorted(line["detections"], key=lambda d: d["box"]) for line in (ours, theirs))
        for one, other in zip(*pairs):
            assert one["label"] == other["label"]
            assert one["score"] == pytest.approx(other["score"], abs=0.03)
            assert one["box"] == pytest.approx(other["box"], abs=4)
    assert acl()[-1]["leaked"] == []
