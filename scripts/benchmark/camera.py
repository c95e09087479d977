"""The camera loop's rate, its own costs and its start."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np
import psutil

from edge_app.bundles.bundle import open_bundle
from edge_app.core.geometry import Size, size_of
from edge_app.model import Model
from edge_app.runtime.choose import open_runtime
from edge_app.runtime.processes import LiteProcess
from edge_app.sources.video import VideoFile
from scripts.benchmark.peer import peer_python, running_peer
from scripts.benchmark.timing import app_rate, in_lite, in_turns, untrained

BASELINE_FRAMES = 60
WARM_UP_CALLS = 30


def loop(options: argparse.Namespace, scratch: Path) -> None:
    """The baseline is the vendor example's loop: YOLOv5s at 640x640 on all cores, one frame at a
    time, with float preprocessing. Its box decoding and NMS are left out, in its favour."""
    from train.networks.yolov5 import YoloV5

    video, python = options.video, peer_python(scratch, options.peer_python)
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

    with (
        closing(in_lite(bundle, psutil.cpu_count() or 1)) as runtime,
        running_peer(video, scratch, python, "openvino", _input_size(video)) as peer,
    ):
        timers = {
            "AIpro Watch": lambda: app_rate(video, every_frame=True),
            "YOLO26n on OpenVINO": peer,
            "baseline": baseline,
        }
        ours, peers, baselines = in_turns(timers, "frames/s")
    print(f"  ratios: {ours / peers:.2f} to YOLO26n, {ours / baselines:.1f} to the baseline")


def imported(options: argparse.Namespace, scratch: Path) -> None:
    """One YOLO26n file in our loop and in Ultralytics' on ONNX Runtime, and what Model adds."""
    video, python = options.video, peer_python(scratch, options.peer_python)
    with running_peer(video, scratch, python, "onnx", _input_size(video)) as peer:
        path = next(scratch.glob("*.onnx"))
        timers = {
            "AIpro Watch on Lite": lambda: app_rate(video, model=path, every_frame=True),
            "AIpro Watch on ONNX Runtime": lambda: app_rate(video, model=path, runtime="onnx"),
            "Ultralytics": peer,
        }
        *ours, theirs = in_turns(timers, "frames/s")
    print(f"  ratios: {ours[0] / theirs:.2f} and {ours[1] / theirs:.2f}")
    pictures = [frame.picture for frame in islice(VideoFile(video).frames(), BASELINE_FRAMES)]
    with Model(path) as model:
        model(pictures[0])
        infer, spent = model.runtime.infer, []

        def timed(batch: Any) -> Any:
            started = time.perf_counter()
            outputs = infer(batch)
            spent.append(time.perf_counter() - started)
            return outputs

        def added() -> float:
            spent.clear()
            started = time.perf_counter()
            for picture in pictures:
                model(picture)
            return (time.perf_counter() - started - sum(spent)) / len(pictures) * 1000

        with mock.patch.object(model.runtime, "infer", timed):
            in_turns({"Model(frame), less the runtime": added}, "ms")


def _input_size(video: Path) -> Size:
    """That of the mask model for this video, which the peer is given too."""
    with closing(VideoFile(video).frames()) as frames:
        return open_bundle("mask").spec.input.placement(size_of(next(frames).content)).target


def overhead(options: argparse.Namespace, scratch: Path) -> None:
    """The CPU time of the app and its workers, less that inside Lite, on frames decoded before."""
    frames = [replace(frame, content=frame.picture) for frame in VideoFile(options.video).frames()]

    def outside_the_model() -> float:
        calls: list[tuple[float, ...]] = []
        call = LiteProcess.call

        def noting(worker: LiteProcess, method: str, *arrays: Any, **keys: Any) -> Any:
            clocks, outputs = call(worker, method, *arrays, **keys)
            if method == "predict":
                calls.append((worker.pid, time.process_time(), *clocks))
            return clocks, outputs

        with (
            mock.patch.object(LiteProcess, "call", noting),
            mock.patch.object(VideoFile, "frames", lambda _: (frame for frame in frames)),
        ):
            app_rate(options.video, every_frame=True)
        steady = calls[WARM_UP_CALLS:]
        workers = ([row for row in steady if row[0] == pid] for pid in {row[0] for row in steady})
        between_runs = [b[2] - a[3] for rows in workers for a, b in zip(rows, rows[1:])]
        in_the_app = (steady[-1][1] - steady[0][1]) / (len(steady) - 1)
        return (in_the_app + statistics.mean(between_runs)) * 1000 * len(calls) / len(frames)

    def with_one_worker() -> float:
        """The board has one too. It leaves the app a core whose caches the model does not empty."""
        with mock.patch(
            "edge_app.model.open_runtime", lambda *a, **_: open_runtime(*a, max_workers=1)
        ):
            return outside_the_model()

    in_turns({"by default": outside_the_model, "with one worker": with_one_worker}, "ms a frame")


def start(options: argparse.Namespace, scratch: Path) -> None:
    """From the command to its first result with a warm cache, and the peak of summed PSS."""
    command = [
        sys.executable,
        "-m",
        "edge_app",
        "--camera",
        str(options.video),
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
