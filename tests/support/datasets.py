"""Tiny made-up data sets, and recipes of a size to match."""

from pathlib import Path

import cv2
import numpy as np

TINY_YOLO = {
    "system": "yolov5",
    "channels": [4, 8, 8, 16, 16],
    "activation": "relu",
    "input_shapes": [[96, 64], [64, 96]],
    "crop_size": 64,
    "per_batch_size": 8,
    "optimizer": "adamw",
    "lr": 0.01,
    "warmup_epochs": 1,
    "colour_jitter": 0.2,
    "eval_interval": 1000,
    "val_share": 0.25,
}
TINY_SWIN = {
    "system": "ringmoe",
    "embed_dim": 8,
    "head_dim": 4,
    "depths": [2, 1],
    "image_size": 32,
    "window": 4,
    "per_batch_size": 6,
    "optimizer": "adamw",
    "lr": 0.003,
    "warmup_epochs": 0,
    "max_epoch": 2,
    "eval_interval": 1000,
    "val_share": 0.25,
}
COLOURS = {"blue": (230, 40, 40), "green": (40, 230, 40), "red": (40, 40, 230)}


def squares(folder, names=("blue", "red"), count=32):
    """One coloured square a picture, with YOLO labels."""
    folder, random = Path(folder), np.random.default_rng(0)
    folder.mkdir(parents=True)
    (folder / "classes.txt").write_text("\n".join(names))
    for number in range(count):
        picture = random.integers(90, 130, (64, 96, 3), np.uint8)
        side, kind = int(random.integers(16, 30)), number % len(names)
        left, top = int(random.integers(96 - side)), int(random.integers(64 - side))
        picture[top : top + side, left : left + side] = COLOURS[names[kind]]
        cv2.imwrite(str(folder / f"{number}.png"), picture)
        box = np.divide([left + side / 2, top + side / 2, side, side], [96, 64, 96, 64])
        (folder / f"{number}.txt").write_text(" ".join(map(str, [kind, *box])))
    return folder


def masked_squares(folder):
    """The same pictures, with masks in which 0 is the floor, 1 blue and 2 red."""
    squares(Path(folder, "images"))
    Path(folder, "masks").mkdir()
    for path in Path(folder, "images").glob("*.png"):
        is_bright = cv2.imread(str(path)) > 200
        mask = (is_bright[..., 0] + 2 * is_bright[..., 2]).astype(np.uint8)
        cv2.imwrite(f"{folder}/masks/{path.name}", mask)


def colour_fields(folder):
    """A folder a class, of very unequal sizes."""
    random = np.random.default_rng(0)
    for (name, colour), count in zip(COLOURS.items(), (6, 6, 24)):
        Path(folder, name).mkdir(parents=True)
        for number in range(count):
            picture = np.clip(colour + random.normal(0, 20, (40, 40, 3)), 0, 255).astype(np.uint8)
            cv2.imwrite(f"{folder}/{name}/{name}{number}.png", picture)
    return Path(folder)
