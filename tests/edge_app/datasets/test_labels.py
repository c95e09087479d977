import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from edge_app.core.errors import WatchError
from edge_app.core.images import read_image
from edge_app.datasets import read_labelled
from edge_app.datasets.folders import read_class_folders

BOX = [10, 20, 50, 60]


def picture(path, size=(200, 100), mode="RGB"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size).save(path)


def text(path, content, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode(encoding))


def voc(path, *things, size=(200, 100), filename="elsewhere.jpg", encoding="utf-8"):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>{name}</name><bndbox>{edges.format(*box)}</bndbox></object>"
        for name, box in things
    )
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    text(
        path, f"<annotation><filename>{filename}</filename>{sides}{objects}</annotation>", encoding
    )


def coco(path, name, box=BOX, **changes):
    left, top, right, bottom = box
    document = {
        "images": [{"id": 7, "file_name": name, "width": 200, "height": 100}],
        "categories": [{"id": 5, "name": "face"}, {"id": 0, "name": "unused"}],
        "annotations": [
            {"image_id": 7, "category_id": 5, "bbox": [left, top, right - left, bottom - top]}
        ],
    }
    text(path, json.dumps({**document, **changes}), "utf-8-sig")


def boxes(root="d", **options):
    data = read_labelled(Path(root), **options)
    return {
        image.path.name: [
            (data.labels[n], box) for n, box in zip(image.class_id, image.xyxy.round(2).tolist())
        ]
        for image in data.images
    }


def report():
    return read_labelled(Path("d")).report.in_full()


@settings(max_examples=25)
@given(st.integers(0, 99), st.integers(0, 49), st.integers(1, 100), st.integers(1, 50))
def test_the_three_formats_give_the_same_box(left, top, width, height):
    box = [left, top, left + width, top + height]
    for root in ("coco", "voc", "yolo"):
        picture(f"{root}/图片/口罩 1.JPG")
    coco("coco/labels.json", "C:\\photos\\口罩 1.jpg", box)
    voc("voc/Annotations/口罩 1.XML", (" face ", box), encoding="utf-8-sig")
    line = f"0 {(left + width / 2) / 200} {(top + height / 2) / 100}\t{width / 200} {height / 100}"
    text("yolo/labels/口罩 1.txt", f"\r\n{line} \r\n\r\n", "utf-8-sig")
    text("yolo/classes.txt", "face\r\n\r\n", "utf-8-sig")
    assert boxes("coco") == boxes("voc") == boxes("yolo") == {"口罩 1.JPG": [("face", box)]}


def test_voc_finds_a_picture_by_either_name_and_keeps_empty_ones():
    for name, mode in (
        ("a.png", "RGBA"),
        ("b.jpg", "CMYK"),
        ("c.jpeg", "L"),
        ("unlabelled.png", "P"),
    ):
        picture(f"d/{name}", mode=mode)
    voc("d/a.xml", ("face", BOX), filename="b.jpg")
    voc("d/other.xml", ("Face", BOX), filename="b.jpg")
    voc("d/c.xml")
    voc("d/lost.xml", ("face", BOX))
    text("d/broken.xml", "<annotation><object>")
    assert boxes() == {"a.png": [("face", BOX)], "b.jpg": [("face", BOX)], "c.jpeg": []}
    assert all(
        word in report() for word in ("lost.xml", "broken.xml", "unlabelled.png", "letter case")
    )


@pytest.mark.parametrize(
    ("box", "size", "mended", "words"),
    [
        (BOX, (0, 0), BOX, "wrong or missing size"),
        (BOX, ("", "x"), BOX, "wrong or missing size"),
        (BOX, (400, 200), BOX, "wrong or missing size"),
        ([200, 100, 400, 200], (400, 200), [100, 50, 200, 100], "resized after labelling"),
        ([-3, 20, 203.5, 60], (200, 100), [0, 20, 200, 60], "edge"),
        ([50, 60, 10, 20], (200, 100), BOX, "swapped"),
    ],
)
def test_repairs_are_made_and_reported(box, size, mended, words):
    picture("d/a.png")
    voc("d/a.xml", ("face", box), ("face", [5, 5, 5, 9]), size=size)
    assert boxes() == {"a.png": [("face", mended)]}
    assert words in report()
    assert "no area" in report()


@pytest.mark.parametrize("orientation", range(5, 9))
@pytest.mark.parametrize("drawn_upright", [True, False])
def test_boxes_follow_exif_rotation(orientation, drawn_upright):
    image = Image.new("L", (200, 100))
    image.paste(255, BOX)
    image.getexif()[0x0112] = orientation
    Path("d").mkdir()
    image.save("d/a.jpg", exif=image.getexif(), quality=100)
    upright = list(ImageOps.exif_transpose(image).getbbox())
    voc(
        "d/a.xml",
        ("face", upright if drawn_upright else BOX),
        size=(100, 200) if drawn_upright else (200, 100),
    )
    assert boxes() == {"a.jpg": [("face", upright)]}
    rows, columns = np.nonzero(read_image(Path("d/a.jpg"))[..., 0] > 127)
    assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == upright


def test_classes_are_renamed_merged_and_dropped():
    picture("d/a.png")
    voc(
        "d/a.xml",
        ("with_mask", BOX),
        ("without_mask", BOX),
        ("incorrect", [1, 2, 20, 30]),
        ("cat", BOX),
    )
    rename = {"With_Mask": "mask", "without_mask": "face", "incorrect": "face", "cat": None}
    assert [name for name, _ in boxes(rename=rename)["a.png"]] == ["mask", "face", "face"]
    with pytest.raises(WatchError, match="Did you mean 'with_mask'"):
        boxes(rename={"withmask": "mask"})


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("0 30 40 20 20", "not pixels"),
        ("4 .5 .5 .1 .1", "no class 4"),
        ("0 0,5 0,5 0,1 0,1", "0,5"),
    ],
)
def test_a_bad_yolo_line_skips_its_picture_and_is_named(line, words):
    for name in "abc":
        picture(f"d/images/{name}.png")
    text("d/data.yaml", "names: {0: face}")
    text("d/labels/a.txt", "0 .05 .2 .25 .2 .25 .6")
    text("d/labels/b.txt", f"\n{line}")
    assert boxes() == {"a.png": [("face", BOX)], "c.png": []}
    assert "b.txt, line 2" in report()
    assert words in report()


@pytest.mark.parametrize("layout", ["folders", "lists", "coco"])
def test_splits_are_found_even_where_names_repeat(layout):
    for split, folder in (("train", "train2017"), ("val", "val2017")):
        name = split[0] if layout == "lists" else "same"
        picture(f"d/{'all' if layout == 'lists' else folder}/{name}.png")
        if layout == "coco":
            coco(f"d/annotations/instances_{folder}.json", f"{name}.png")
        else:
            voc(f"d/{'all' if layout == 'lists' else folder}/xml/{name}.xml", ("face", BOX))
    if layout == "lists":
        text("d/ImageSets/Main/val.txt", "v\r\n")
        text("d/ImageSets/Main/trainval.txt", "t\nv\n")
    assert [image.split for image in read_labelled(Path("d")).images] == ["train", "val"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "not valid COCO"),
        ('{"images": []}', "'categories' is missing"),
        ("[]", "holds no labels in a known form"),
    ],
)
def test_a_bad_coco_file_is_named(content, words):
    text("d/train.json", content)
    with pytest.raises(WatchError, match=words):
        boxes()


def test_class_folders():
    for path in (
        "Train/Sea/1.png",
        "Train/town/x/2.TIF",
        "valid/sea/3.png",
        "stray.png",
        "Train/town/._2.png",
    ):
        picture(f"d/{path}")
    data = read_class_folders(Path("d"))
    assert data.labels == ["Sea", "town"]
    assert [(image.class_id, image.split) for image in data.images] == [
        (0, "train"),
        (1, "train"),
        (0, "val"),
    ]
    assert "stray.png" in data.report.in_full()
