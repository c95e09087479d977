"""Sets as labelling tools and training runs leave them."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_app.core.errors import WatchError
from edge_app.datasets import read_labelled

ROW, BOX = "0 0.5 0.5 0.25 0.5\n", [30, 10, 50, 30]


def read(files, root="set"):
    """Each picture's path, with its split and its boxes. None stands for a picture of 80x40."""
    for name, content in files.items():
        path = Path("set", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            cv2.imwrite(str(path), np.zeros((40, 80, 3), np.uint8))
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    data = read_labelled(Path(root))
    return {
        str(image.path.relative_to("set")): (
            image.split,
            [
                (data.labels[class_id], box, *["ignored"] * flag)
                for box, class_id, flag in image.rows()
            ],
        )
        for image in data.images
    }


def voc(label="face", extra="", inside=""):
    edges = "<xmin>30</xmin><ymin>10</ymin><xmax>50</xmax><ymax>30</ymax>"
    thing = f"<object><name>{label}</name><bndbox>{edges}</bndbox>{inside}</object>"
    return f"<annotation>{extra}{thing}</annotation>"


def coco(name, **box):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": name}],
            "categories": [{"id": 1, "name": "face"}],
            "annotations": [{"image_id": 1, "category_id": 1, "bbox": [30, 10, 20, 20], **box}],
        }
    )


@pytest.mark.parametrize(
    "keys",
    [
        "train: monday/images\nval: tuesday/images\nnames: [face]",
        "train: ../monday/images\nval: [../tuesday/images]\nnames: {0: face}",
        "path: D:\\门\\set\ntrain: monday\\images\nval: held.txt\nnames: [face]",
        "data:\n  train_set: /home/me/monday\n  val_set: ./held.txt\n  names: [face]",
    ],
)
def test_the_sets_own_description_decides_what_belongs_to_it(keys):
    files = {"data.yaml": keys, "held.txt": "./tuesday/images/b.jpg", "runs/batch.jpg": None}
    for day, name in (("monday", "a"), ("tuesday", "b")):
        files |= {f"{day}/images/{name}.jpg": None, f"{day}/labels/{name}.txt": ROW}
        files[f"originals/{name}.jpg"] = None
    assert read(files | {"monday/images/empty.jpg": None}) == {
        "monday/images/a.jpg": ("train", [("face", BOX)]),
        "monday/images/empty.jpg": ("train", []),
        "tuesday/images/b.jpg": ("val", [("face", BOX)]),
    }


@pytest.mark.parametrize(
    "labels", [{"labels/a.txt": ROW * 2, "face.names": "face"}, {"xml/a.xml": voc()}]
)
def test_previews_and_repeated_lines_do_not_count(labels):
    pictures = dict.fromkeys(["images/a.jpg", "previews/a.jpg", "charts/loss.png"])
    assert read(labels | pictures) == {"images/a.jpg": (None, [("face", BOX)])}


def test_each_folder_takes_the_nearest_class_list():
    files = {"classes.txt": "dog", "a/classes.txt": "face\nmask", "b/_darknet.labels": "mask\nface"}
    for folder in "abc":
        files |= {f"{folder}/1.jpg": None, f"{folder}/1.txt": ROW}
    assert [boxes[0][0] for _, boxes in read(files).values()] == ["face", "mask", "dog"]


def test_key_points_are_no_outline_and_the_description_may_be_a_folder_up():
    files = {"data.yaml": "names: [face]\nkpt_shape: [2, 2]", "valid/a.jpg": None}
    files["valid/a.txt"] = f"{ROW.strip()} 0.1 0.1 0.9 0.9"
    assert read(files, "set/valid") == {"valid/a.jpg": (None, [("face", BOX)])}


def test_one_format_does_not_hide_another():
    files = {"classes.txt": "face", "val.json": coco("b.jpg"), "train/a.txt": ROW, "val/b.txt": ROW}
    found = read(files | {"train/a.jpg": None, "val/b.jpg": None})
    assert found == {
        "val/b.jpg": ("val", [("face", BOX)]),
        "train/a.jpg": ("train", [("face", BOX)]),
    }


@pytest.mark.parametrize(
    "labels",
    [
        {"a.json": coco("a.jpg", attributes={"rotation": 45})},
        {
            "a.xml": voc(
                inside="<attributes><attribute><name>rotation</name><value>45</value></attribute></attributes>"
            )
        },
    ],
)
def test_a_turned_box_is_the_box_round_it(labels):
    ((_, box),) = read(labels | {"a.jpg": None})["a.jpg"][1]
    assert box == pytest.approx([25.86, 5.86, 54.14, 34.14])


def test_labelmes_reserved_names_are_no_classes():
    shapes = [
        {"label": name, "points": [BOX[:2], BOX[2:]]}
        for name in ("face", "__ignore__", "_background_")
    ]
    found = read({"a.jpg": None, "a.json": json.dumps({"shapes": shapes})})
    assert found["a.jpg"][1] == [("face", BOX), ("face", BOX, "ignored")]


def test_gbk_is_read_where_it_is_declared_and_named_where_it_is_not():
    declared = '<?xml version="1.0" encoding="GBK"?>' + voc("口罩")
    assert read({"a.jpg": None, "a.xml": declared.encode("gbk")})["a.jpg"][1] == [("口罩", BOX)]
    with pytest.raises(WatchError, match="Save it as UTF-8"):
        read({"a.xml": voc("口罩").encode("gbk")})
