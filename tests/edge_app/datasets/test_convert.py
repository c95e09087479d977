"""The converter, and the formats that it only reads."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from edge_app.commands import convert
from edge_app.core.errors import WatchError
from edge_app.datasets import WRITERS, read_labelled
from edge_app.datasets.masks import UNLABELLED, read_masked
from tests.edge_app.datasets.test_labels import picture, text
from tests.support.app import run

WIDER = """\
0--Parade/a.jpg
4
10 20 40 40 0 0 0 0 0 0
60 20 19 40 0 0 0 0 0 0
90 20 0 40 0 0 0 0 0 0
120 20 40 40 2 0 0 1 0 0
1--Empty/b.jpg
0
0 0 0 0 0 0 0 0 0 0
1--Empty/a.jpg
1
5 6 20 30 0 0 0 0 0 0
"""


def wider(content=WIDER):
    for name in ("0--Parade/a.jpg", "1--Empty/b.jpg", "1--Empty/a.jpg"):
        picture(f"wider/WIDER_val/images/{name}")
    text("wider/wider_face_split/wider_face_val_bbx_gt.txt", content)
    return Path("wider")


def contents(root):
    """Each picture's split, bytes and labelled boxes, in an order that no format changes."""
    data = read_labelled(Path(root))
    return sorted(
        (
            str(image.split),
            image.path.read_bytes(),
            [
                (data.labels[kind], [round(edge, 1) for edge in box])
                for box, kind, _ in image.rows()
            ],
        )
        for image in data.images
    )


@pytest.mark.parametrize("content", [WIDER, "\ufeff" + WIDER.replace("\n", "\r\n\r\n")])
def test_wider_face_becomes_voc(content):
    done = run("convert", wider(content), "voc", "--format", "VOC", "--min-size", 20)
    assert "3 pictures and 2 boxes" in done.stdout
    assert "flagged as invalid: 1" in done.stderr
    stems = ["0--Parade_a", "1--Empty_b", "1--Empty_a"]
    assert Path("voc/ImageSets/Main/val.txt").read_text().split() == stems
    assert "<xmax>50</xmax>" in Path("voc/Annotations/0--Parade_a.xml").read_text()
    original = Path("wider/WIDER_val/images/0--Parade/a.jpg").read_bytes()
    assert Path("voc/JPEGImages/0--Parade_a.jpg").read_bytes() == original


def test_a_wider_file_that_is_cut_short_is_refused():
    with pytest.raises(WatchError, match=r"line 10: 1--Empty/a\.jpg is not whole"):
        read_labelled(wider(WIDER.rpartition("5 6")[0]))


def test_a_folder_in_use_is_left_alone():
    text("mine/notes.txt", "")
    for target, words in (("mine", "is in use"), ("wider/voc", "a part of")):
        assert words in run("convert", wider(), target, "--format=voc", status=2).stderr


def labelme(path, *shapes, **changes):
    keys = [
        {"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes
    ]
    document = {"shapes": keys, "imagePath": "..\\gone.jpg", "imageWidth": 200, "imageHeight": 100}
    text(path, json.dumps({**document, **changes}, ensure_ascii=False), "utf-8-sig")


TENTHS = st.integers(0, 490).map(lambda n: n / 10)
NAMES = st.sampled_from(["face", "no", "1", "<a & b>", "口罩", "two words"])
THINGS = st.lists(st.tuples(NAMES, TENTHS, TENTHS, TENTHS, TENTHS), max_size=3)


@settings(max_examples=15)
@given(st.lists(THINGS, min_size=1, max_size=4).filter(any), st.permutations(list(WRITERS)))
def test_a_round_trip_through_each_format_keeps_every_box(tmp_path_factory, pictures, forms):
    folder = tmp_path_factory.mktemp("trip")
    for number, things in enumerate(pictures):
        stem = folder / "start" / ("train", "val")[number % 2] / f"照片 v1.{number // 2}"
        picture(f"{stem}.png")
        boxes = [
            (name, "rectangle", [[x, y], [x + w + 1, y + h + 1]]) for name, x, y, w, h in things
        ]
        labelme(f"{stem}.json", *boxes)
    for source, form in zip(["start", *forms], forms):
        convert.run({"source": folder / source, "target": folder / form, "format": form})
        assert contents(folder / form) == contents(folder / "start")


def test_the_real_wider_face_makes_the_round_trip(data):
    expected = contents(data / "wider_face")
    assert (len(expected), sum(not boxes for *_, boxes in expected)) == (83, 1)
    for source, form in zip([data / "wider_face", *WRITERS], WRITERS):
        run("convert", source, form, "--format", form)
        assert contents(form) == expected


def test_each_kind_of_labelme_shape():
    picture("data/a.JPG")
    labelme(
        "data/a.json",
        ("cat", "rectangle", [[50, 60], [10, 20]]),
        ("cat", "circle", [[100, 50], [103, 54]]),
        ("Cat", None, [[5, 9], [30, 2], [20, 40]]),
        ("whisker", "line", [[0, 0], [9, 9]]),
    )
    text("data/b.json", '{"shapes": [')
    data = read_labelled(Path("data"))
    assert data.images[0].xyxy.tolist() == [[10, 20, 50, 60], [95, 45, 105, 55], [5, 2, 30, 40]]
    assert len(data.labels) == 1
    assert "b.json" in data.report.cases["Skipped label files that cannot be read"][0]


def test_deeppcb_as_it_is_published():
    for name in ("1", "2", "3"):
        picture(f"data/group/0/{name}_test.jpg")
        picture(f"data/group/0/{name}_temp.jpg")
    text("data/group/0_not/1.txt", "10 20 50 60 3\r\n\r\n", "utf-8-sig")
    text("data/group/0_not/2.txt", "1,2,5,6,1\n")
    text("data/group/0_not/3.txt", "1 2 5 6 7\n")
    text("data/test.txt", "group/0/2.jpg group/0_not/2.txt\n")
    data = read_labelled(Path("data"))
    assert data.labels == ["open", "mousebite"]
    assert [(i.path.name, i.split, i.rows()) for i in data.images] == [
        ("1_test.jpg", None, [([10, 20, 50, 60], 1, False)]),
        ("2_test.jpg", "test", [([1, 2, 5, 6], 0, False)]),
    ]
    assert "3.txt, line 1" in data.report.in_full()


def test_masks_are_read_as_numbers_and_never_as_colours():
    values = np.tile(np.array([0, 1, 9, 255], np.uint8), (100, 50))
    grey = Image.fromarray(values)
    palette = grey.copy()
    palette.putpalette(bytes(range(255, -1, -1)) * 3)
    forms = {"a": grey, "b": palette, "c": grey.convert("RGBA"), "d": palette.convert("RGB")}
    Path("data/val/Masks").mkdir(parents=True)
    for name, mask in {**forms, "e": grey.resize((9, 9))}.items():
        picture(f"data/val/images/{name}.jpg")
        mask.save(f"data/val/Masks/{name.upper()}.png")
    data = read_masked(Path("data"), ["road", "car"])
    *plain, coloured = data.held_out()
    for image in plain:
        assert image.read_mask(2, 9)[0, :4].tolist() == [0, 1, UNLABELLED, UNLABELLED]
    with pytest.raises(WatchError, match="not colours"):
        coloured.read_mask(2, 9)
    assert "is not of the size of" in data.report.in_full()
