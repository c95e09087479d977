"""python -m edge_app bench: the whole loop's frame rate, and where a frame's time goes."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

from numpy.typing import NDArray

from edge_app.alerts.results import Result
from edge_app.bundles.decoders import Tensors
from edge_app.commands.batch import engine_config, open_model
from edge_app.core.errors import WatchError
from edge_app.outputs.base import Output
from edge_app.runtime.base import Runtime
from edge_app.watch.assembly import assemble
from edge_app.watch.plan import Plan, make_plan

WARM_UP_FRAMES = 10
STAGE_FRAMES = 50


def run(options: dict[str, Any]) -> None:
    keys = {key: options[key] for key in ("camera", "model") if key in options}
    config = engine_config(options, **keys, every_frame=True)
    if not config.camera:
        config = engine_config(options, **keys, every_frame=True, camera="demo")
    plan = make_plan(config)
    rate = loop_rate(plan, options.get("frames", 300))
    print("Milliseconds a frame, one stage at a time (medians):")
    for name in plan.bundles:
        for stage, seconds in stage_seconds(plan, name).items():
            print(f"  {name:<12}{stage:<13}{seconds * 1000:7.2f}")
    print(f"The whole loop, with the stages overlapped: {rate:.1f} frames/s")


def loop_rate(plan: Plan, frames: int) -> float:
    """Frames a second over at most `frames` frames, not counting the first few."""
    stopwatch = _Stopwatch(frames)
    with assemble(plan, lambda setup: [stopwatch]) as pipeline:
        stopwatch.on_full = pipeline.stop
        pipeline.run()
    times = stopwatch.times[min(WARM_UP_FRAMES, len(stopwatch.times) // 2) :]
    if len(times) < 2:
        raise WatchError("There are too few frames to time. Use a video, or a folder of pictures.")
    return (len(times) - 1) / (times[-1] - times[0])


def stage_seconds(plan: Plan, model_name: str) -> dict[str, float]:
    source, rows = next(iter(plan.sources.values())), []
    model = open_model(plan.bundles[model_name], plan.config, workers=1)
    with model, closing(source.frames()) as frames:
        runtime = _Timed(model.runtime)
        task = replace(model.task, runtime=runtime)
        asked = time.perf_counter()
        for frame in islice(frames, STAGE_FRAMES):
            decoded = time.perf_counter()
            runtime.calls.clear()
            task(frame.content)
            preparing = runtime.calls[0][0] - decoded
            running = sum(ended - started for started, ended in runtime.calls)
            rest = time.perf_counter() - decoded - preparing - running
            rows.append([decoded - asked, preparing, running, rest])
            asked = time.perf_counter()
    stages = ("read", "preprocess", "model", "postprocess")
    return dict(zip(stages, map(statistics.median, zip(*rows))))


class _Stopwatch(Output):
    name = "bench"
    is_product = True

    def __init__(self, frames: int) -> None:
        self.times: list[float] = []
        self.on_full: Callable[[], None] = lambda: None
        self._frames = frames

    def on_result(self, result: Result) -> None:
        self.times.append(time.perf_counter())
        if len(self.times) >= self._frames + WARM_UP_FRAMES:
            self.on_full()


class _Timed(Runtime):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.calls: list[tuple[float, float]] = []
        """When each started and ended. A cascade, or tiles, make several for a frame."""

    def infer(self, batch: NDArray[Any]) -> Tensors:
        started = time.perf_counter()
        outputs = self._runtime.infer(batch)
        self.calls.append((started, time.perf_counter()))
        return outputs
