"""Puts the parts together, runs the loop, and takes them apart again in a safe order."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

import cv2

from edge_app.alerts.states import Thresholds
from edge_app.config import CameraSettings, ModelSettings
from edge_app.core.waiting import Waker
from edge_app.outputs.base import Output
from edge_app.outputs.dispatch import Dispatcher
from edge_app.outputs.registry import Setup, open_outputs
from edge_app.outputs.systemd import notify_address
from edge_app.preprocess.cpu import Resizer
from edge_app.preprocess.dvpp_check import open_preprocessor
from edge_app.runtime.choose import open_runtime
from edge_app.sources.feed import Feed
from edge_app.sources.stream import Stream
from edge_app.watch.camera import Camera
from edge_app.watch.pipeline import Pipeline
from edge_app.watch.plan import Plan
from edge_app.watch.workers import Model


@contextmanager
def assemble(
    plan: Plan, make_outputs: Callable[[Setup], list[Output]] = open_outputs
) -> Iterator[Pipeline]:
    """A pipeline that is ready to run. On the way out the outputs close first, pins included."""
    cv2.setNumThreads(1)  # The stages already run side by side; splitting each only adds waiting.
    config = plan.config
    rules = {name: plan.rules_for(name) for name in plan.sources}
    pipelines: list[Pipeline] = []
    setup = Setup(config, plan.sources, rules, stop=lambda: pipelines[0].stop())
    with ExitStack() as last, ExitStack() as first:
        waker = last.enter_context(closing(Waker()))
        outputs = make_outputs(setup)
        dispatcher = first.enter_context(closing(Dispatcher(outputs, blocking=not setup.is_live)))
        preprocessor = last.enter_context(
            open_preprocessor(config.preprocess, config.ascend.device_id)
        )
        for source in plan.sources.values():
            source.keep_jpeg = preprocessor.takes_jpeg
        models = [
            last.enter_context(closing(_open_model(plan, name, settings, preprocessor.resize)))
            for name, settings in zip(plan.bundles, config.model)
        ]
        is_watched = any(output.is_watched for output in outputs)
        cameras = [
            Camera(
                settings.title,
                last.enter_context(closing(_make_feed(plan, settings, is_watched))),
                models,
                rules[settings.title],
            )
            for settings in config.camera
        ]
        # A network camera that is down is likely to come back; a missing device is likely a typo.
        waits = any(isinstance(source, Stream) for source in plan.sources.values())
        waits = waits or bool(notify_address())
        pipelines.append(Pipeline(cameras, models, dispatcher, waker, wait_for_cameras=waits))
        yield pipelines[0]


def _open_model(plan: Plan, name: str, settings: ModelSettings, resize: Resizer) -> Model:
    config, bundle = plan.config, plan.bundles[name]
    min_score = config.min_score if settings.min_score is None else settings.min_score
    per_second = None if config.every_frame else settings.per_second or bundle.spec.per_second
    runtime = open_runtime(
        bundle, config.runtime, config.ascend, max_workers=1 if per_second else 2
    )
    return Model(
        name, bundle, runtime, resize, Thresholds.of(bundle.spec, min_score, plan.rules), per_second
    )


def _make_feed(plan: Plan, settings: CameraSettings, is_watched: bool) -> Feed:
    config, source = plan.config, plan.sources[settings.title]
    may_skip = not config.every_frame
    return Feed(
        source,
        drop=may_skip and source.live,
        pace=may_skip and is_watched and not source.live,
        sense_motion=may_skip and (source.live if config.motion is None else config.motion),
        frozen_seconds=settings.frozen_seconds,
    )
