"""Times the app against its yardsticks, in turns within one run. It needs MindSpore and Lite.

python -m scripts.benchmark VIDEO [--only start loop scene]
"""

from __future__ import annotations

import argparse
import logging
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil

import train  # noqa: F401  (It sets the environment that MindSpore must load with.)
from edge_app.bundle import Bundle, bundle_of, open_bundle
from edge_app.commands.bench import loop_rate
from edge_app.config import load_config
from edge_app.errors import WatchError, run_command
from edge_app.plan import make_plan
from edge_app.runtime.lite import LiteRuntime
from edge_app.runtime.lite_install import find_lite
from edge_app.runtime.target import Target

ROUNDS = 5
BASELINE_FRAMES = 60
SCENE_RUNS = 20


def in_turns(timers: Mapping[str, Callable[[], float]], unit: str) -> list[float]:
    """Each timer's median, with the rounds interleaved so that all meet the same conditions."""
    rounds = [[timer() for timer in timers.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(column) for column in zip(*rounds)]
    for name, median, column in zip(timers, medians, zip(*rounds)):
        print(f"  {name}: {median:.3g} {unit} (from {min(column):.3g} to {max(column):.3g})")
    return medians


def untrained(network: Any, example: np.ndarray, folder: Path, keys: dict[str, Any]) -> Bundle:
    """A yardstick network as a bundle. Its weights are random, which does not change its speed."""
    import mindspore as ms
    import onnx

    from export.onnx_repairs import repair
    from train.device import use_device

    use_device("CPU")
    folder.mkdir()
    ms.onnx.export(network.set_train(False), ms.Tensor(example), file_name=str(folder / "raw.onnx"))
    model = onnx.load(folder / "raw.onnx")
    repair(model, any_size=False)
    onnx.save(model, folder / "model.onnx")
    return bundle_of(folder, keys)


def in_lite(bundle: Bundle, threads: int) -> LiteRuntime:
    if not (python := find_lite()):
        raise WatchError("MindSpore Lite is not installed. Run: python -m edge_app install-lite")
    runtime = LiteRuntime(bundle, python, Target(threads=threads))
    runtime.prepare(bundle.spec.input.tensor_shape(bundle.spec.input.shapes[0]))
    return runtime


def app_rate(video: Path, **keys: Any) -> float:
    config = load_config(None, {"camera": str(video), "runtime": "lite-cpu", **keys})
    return loop_rate(make_plan(config), frames=10**6)


def loop(video: Path, scratch: Path) -> None:
    """The baseline is the vendor example's loop: YOLOv5s at 640x640 on all cores, one frame at a
    time, with float preprocessing. Its box decoding and NMS are left out, in its favour."""
    from train.networks.yolov5 import YoloV5

    network = YoloV5(
        2,
        channels=(32, 64, 128, 256, 512),
        neck_channels=(128, 256, 512),
        depth=1,
        activation="silu",
    )
    keys = {
        "task": "detect",
        "labels": ["a", "b"],
        "input": {"shapes": [(640, 640)], "dtype": "float32"},
        "output": {"form": "mindyolo"},
    }
    bundle = untrained(network, np.zeros((1, 640, 640, 3), np.float32), scratch / "baseline", keys)

    def baseline() -> float:
        capture, started = cv2.VideoCapture(str(video)), time.perf_counter()
        for _ in range(BASELINE_FRAMES):
            picture = cv2.cvtColor(cv2.resize(capture.read()[1], (640, 640)), cv2.COLOR_BGR2RGB)
            runtime.infer((picture.astype(np.float32) / 255)[None])
        return BASELINE_FRAMES / (time.perf_counter() - started)

    with closing(in_lite(bundle, psutil.cpu_count() or 1)) as runtime:
        timers = {"AIpro Watch": lambda: app_rate(video, every_frame=True), "baseline": baseline}
        ours, theirs = in_turns(timers, "frames/s")
    print(f"  ratio: {ours / theirs:.1f}")


def start(video: Path, scratch: Path) -> None:
    """From the command to its first result with a warm cache, and the peak of summed PSS."""
    command = [
        sys.executable,
        "-m",
        "edge_app",
        "--camera",
        str(video),
        "--runtime",
        "lite-cpu",
        "--no-show",
        "--results",
        "-",
    ]
    peaks = []

    def first_result() -> float:
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as app:
            assert app.stdout
            app.stdout.readline()
            seconds = time.perf_counter() - started
            for _ in range(100):
                app.stdout.readline()
            family = [psutil.Process(app.pid), *psutil.Process(app.pid).children()]
            peaks.append(sum(process.memory_full_info().pss for process in family))
            app.stdout.read()
        return seconds

    first_result()
    in_turns({"first result": first_result}, "s")
    print(f"  app and workers: {max(peaks) / 1e6:.0f} MB of PSS")


def scene(video: Path, scratch: Path) -> None:
    """The scene model against a full Swin-T at 224 px, and its cost to the mask loop."""
    from train.networks.swin import Swin, SwinShape

    network = Swin(45, SwinShape(224, 96, (2, 2, 6, 2), 32, 7, "pre", "dot", 1e-5))
    keys = {
        "task": "classify",
        "labels": ["a"],
        "input": {"shapes": [(224, 224)]},
        "output": {"form": "logits"},
    }
    full = untrained(network, np.zeros((1, 224, 224, 3), np.uint8), scratch / "swin-t", keys)

    def timer(runtime: LiteRuntime, bundle: Bundle) -> Callable[[], float]:
        batch = np.zeros(bundle.spec.input.tensor_shape(bundle.spec.input.shapes[0]), np.uint8)

        def milliseconds() -> float:
            started = time.perf_counter()
            for _ in range(SCENE_RUNS):
                runtime.infer(batch)
            return (time.perf_counter() - started) / SCENE_RUNS * 1000

        return milliseconds

    built_in = open_bundle("scene")
    with closing(in_lite(built_in, 1)) as ours, closing(in_lite(full, 1)) as theirs:
        times = in_turns({"scene": timer(ours, built_in), "Swin-T": timer(theirs, full)}, "ms")
    print(f"  ratio: {times[0] / times[1]:.2f}")
    rates = {
        "mask and scene": lambda: app_rate(video, model=["mask", "scene"]),
        "mask alone": lambda: app_rate(video),
    }
    both, alone = in_turns(rates, "frames/s")
    print(f"  ratio: {both / alone:.2f}")


PARTS = {"start": start, "loop": loop, "scene": scene}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    logging.disable(logging.INFO)
    for name in options.only:
        print(name)
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](options.video, Path(scratch))


if __name__ == "__main__":
    sys.exit(run_command(main))
