"""The built-in models on the real data, through Lite, with default settings."""

import json
from pathlib import Path

import pytest

from edge_app import Model
from edge_app.datasets import read_labelled
from scripts.mask_card import darkened, faces, from_afar
from tests.support.app import results, run


def metrics(*arguments):
    run("eval", *arguments, "--runtime", "lite-cpu", "--json", "figures.json")
    return json.loads(Path("figures.json").read_text())


def alert_spans(lines):
    spans, was_active = [], False
    for line in lines:
        if line["alerts"] and not was_active:
            spans.append([line["time"], line["time"]])
        was_active = bool(line["alerts"])
        if was_active:
            spans[-1][1] = line["time"]
    return spans


def test_mask(data, lite):
    found = metrics(data / "masks" / "val", "--min-score", 0.001)
    assert found["pictures"] == 600
    assert found["ap50"] >= 0.88


@pytest.mark.parametrize(("change", "least_caught"), [(darkened, 0.76), (from_afar, 0.57)])
def test_mask_by_night_and_from_afar(data, lite, change, least_caught):
    images = read_labelled(data / "masks", label_file=data / "masks" / "val.json").images
    with Model("mask") as model:
        bare, masked = faces(model, images, change)
    assert sum(bare) >= least_caught * len(bare)
    assert sum(masked) <= 0.02 * len(masked)


def test_scene(data, lite):
    assert metrics(data / "resisc45", "--model", "scene")["accuracy"] >= 0.89
    assert Path("confusion.png").exists()


@pytest.mark.parametrize(
    ("clip", "is_expected"),
    [
        ("masked_desk.mp4", lambda spans, end: not spans),
        ("bottles.mp4", lambda spans, end: not spans),
        (
            "bare_beard_720p.mp4",
            lambda spans, end: len(spans) == 1 and spans[0][0] <= 1 and spans[0][1] == end,
        ),
        ("bare_signing.mkv", lambda spans, end: len(spans) == 1),
        (
            "puts_mask_on.mp4",
            lambda spans, end: len(spans) == 1 and spans[0][0] <= 1 and spans[0][1] <= 5,
        ),
        # Its first minute shows people only from behind.
        (
            "room_mostly_still.mp4",
            lambda spans, end: all(first > 60 for first, _ in spans),
        ),
    ],
)
def test_clips(data, lite, clip, is_expected):
    lines = results("--camera", data / "videos" / clip)
    assert is_expected(alert_spans(lines), lines[-1]["time"]), alert_spans(lines)
