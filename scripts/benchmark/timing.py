"""What the parts of the benchmark share."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edge_app.bundles.bundle import Bundle, bundle_of
from edge_app.commands.bench import loop_rate
from edge_app.config import load_config
from edge_app.core.errors import WatchError
from edge_app.runtime.compiled import CompiledRuntime
from edge_app.runtime.lite_install import find_lite
from edge_app.runtime.processes import LiteProcess
from edge_app.runtime.target import Target
from edge_app.watch.plan import make_plan

ROUNDS = 5


def in_turns(timers: Mapping[str, Callable[[], float]], unit: str) -> list[float]:
    """Each timer's median, with the rounds interleaved so that all meet the same conditions."""
    rounds = [[timer() for timer in timers.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(column) for column in zip(*rounds)]
    for name, median, column in zip(timers, medians, zip(*rounds)):
        print(f"  {name}: {median:.4g} {unit} (from {min(column):.4g} to {max(column):.4g})")
    return medians


def untrained(network: Any, example: np.ndarray, folder: Path, keys: dict[str, Any]) -> Bundle:
    """A reference network as a bundle. Its weights are random, which does not change its speed."""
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


def in_lite(bundle: Bundle, threads: int) -> CompiledRuntime:
    if not (python := find_lite()):
        raise WatchError("MindSpore Lite is not installed. Run: python -m edge_app install-lite")
    runtime = CompiledRuntime(bundle, partial(LiteProcess, python), Target(threads=threads))
    runtime.prepare(bundle.spec.input.tensor_shape(bundle.spec.input.shapes[0]))
    return runtime


def app_rate(video: Path, **keys: Any) -> float:
    config = load_config(None, {"camera": str(video), "runtime": "lite-cpu", **keys})
    return loop_rate(make_plan(config), frames=10**6)
