"""The scene model's speed."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from edge_app.bundles.bundle import Bundle, open_bundle
from edge_app.runtime.compiled import CompiledRuntime
from scripts.benchmark.timing import app_rate, in_lite, in_turns, untrained

SCENE_RUNS = 20


def scene(options: argparse.Namespace, scratch: Path) -> None:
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

    def timer(runtime: CompiledRuntime, bundle: Bundle) -> Callable[[], float]:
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
        "mask and scene": lambda: app_rate(options.video, model=["mask", "scene"]),
        "mask alone": lambda: app_rate(options.video),
    }
    both, alone = in_turns(rates, "frames/s")
    print(f"  ratio: {both / alone:.2f}")
