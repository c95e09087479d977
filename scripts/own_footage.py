"""python -m scripts.own_footage VIDEO YUNET.onnx MASKS OUT: follows the manual's fine-tuning.

VIDEO must show only bare faces. Its first 60% is collected and trained on, and its last third is
scored. YuNet stands in for the owner, so the corrections are model-labelled.
"""

from __future__ import annotations

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

import av
import numpy as np

from edge_app import Model
from edge_app.core.errors import run_command
from edge_app.core.geometry import box_iou, size_of
from edge_app.core.images import Picture, read_image
from edge_app.datasets import labelme
from edge_app.datasets.records import LabelledImage
from scripts.mask_card import MIN_IOU
from scripts.mask_data import LABELS, Teachers

SURE_FACE = 0.7
MIN_FACE_PIXELS = 20


def labelled(teachers: Teachers, picture: Picture, path: Path) -> LabelledImage:
    xyxy, scores = teachers.faces(picture)
    image = LabelledImage(
        path, size_of(picture), xyxy, np.zeros(len(xyxy), int), scores < SURE_FACE
    )
    return image.ignoring_under(MIN_FACE_PIXELS)


def errors(source: str, frames: list[tuple[Picture, LabelledImage]]) -> str:
    missed = false = faces = 0
    with Model(source) as model:
        for picture, image in frames:
            found = model(picture)
            overlaps = box_iou(image.xyxy, found.xyxy) >= MIN_IOU
            is_caught = (overlaps & (found.class_id == 0)).any(axis=1)
            missed += int(np.count_nonzero(~is_caught & ~image.ignored))
            false += int(np.count_nonzero(~overlaps.any(axis=0)))
            faces += int(np.count_nonzero(~image.ignored))
    return f"{missed} of {faces} faces missed, {false} false positives"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("video", "yunet", "masks", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", default="mask")
    options, changes = parser.parse_known_args()
    teachers, out = Teachers(options.yunet, options.model), options.out

    def run(*words: object) -> None:
        subprocess.run([sys.executable, "-m", *map(str, words)], check=True)

    with av.open(str(options.video)) as video:
        seconds = (video.duration or 0) / av.time_base
        late = (
            f
            for n, f in enumerate(video.decode(video=0))
            if n % 5 == 0 and (f.time or 0) > seconds * 2 / 3
        )
        pictures = [np.asarray(frame.to_ndarray(format="bgr24"), np.uint8) for frame in late]
    source = "--camera", options.video, "--seconds", 0.6 * seconds, "--model", options.model
    run("edge_app", "collect", out / "frames", *source)
    for path in (out / "frames").glob("*.jpg"):
        image = labelled(teachers, read_image(path), path)
        document = json.loads(labelme.label_text(image, LABELS))
        for shape, is_ignored in zip(document["shapes"], image.ignored.tolist()):
            shape["difficult"] = is_ignored
        path.with_suffix(".json").write_text(json.dumps(document), encoding="utf-8")
    places = f"--data_dir={out / 'frames'}", f"--output_dir={out / 'run'}"
    run("train", "finetune", *places, f"--pretrained_checkpoint={options.model}", *changes)
    run("export", "--ckpt_file", out / "run/last.ckpt", "--file_name", out / "tuned")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"That took {(usage.ru_utime + usage.ru_stime) / 60:.1f} min of CPU.")

    frames = [(picture, labelled(teachers, picture, options.video)) for picture in pictures]
    for model in (options.model, str(out / "tuned")):
        figures = "--json", out / "eval.json", "--plot", out / "eval.png"
        run("edge_app", "eval", options.masks, "--model", model, *figures)
        print(f"{model}: {errors(model, frames)} in {len(frames)} later frames.", flush=True)


if __name__ == "__main__":
    sys.exit(run_command(main))
