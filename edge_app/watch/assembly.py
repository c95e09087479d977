"""Puts the parts together, and takes them apart again in a safe order."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import cv2

from edge_app.alerts.states import Thresholds
from edge_app.board import npu
from edge_app.config import Config, ModelSettings
from edge_app.core.waiting import Waker
from edge_app.model import Model
from edge_app.outputs.base import Output
from edge_app.outputs.controls import Mute
from edge_app.outputs.dispatch import Dispatcher
from edge_app.outputs.registry import Setup, open_outputs
from edge_app.outputs.systemd import notify_address
from edge_app.preprocess.dvpp_check import Preprocessor, open_preprocessor
from edge_app.sources.base import Source
from edge_app.sources.feed import Feed
from edge_app.sources.sampling import Sampler
from edge_app.sources.settings import CameraSettings
from edge_app.sources.tampering import TamperCheck
from edge_app.sources.usb import UsbCamera
from edge_app.watch.camera import Camera
from edge_app.watch.pipeline import Pipeline
from edge_app.watch.plan import Plan
from edge_app.watch.rule_editor import RuleEditor
from edge_app.watch.workers import ModelWorker

RELEASE_SECONDS = 1.0
"""How long the cameras, all together, are given to close."""


@contextmanager
def assemble(
    plan: Plan, make_outputs: Callable[[Setup], list[Output]] = open_outputs
) -> Iterator[Pipeline]:
    """A pipeline that is ready to run. On the way out the outputs close first, pins included."""
    config = plan.config
    with ExitStack() as last, ExitStack() as first:
        # The stages already run side by side; splitting each only adds waiting.
        last.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        waker = last.enter_context(closing(Waker()))
        editor, mute = RuleEditor(plan.checker, plan.rulebook, waker.wake), Mute()
        setup = Setup(config, plan.sources, editor.current, editor, mute, stop=waker.stop)
        outputs = make_outputs(setup)
        dispatcher = Dispatcher(outputs, blocking=lambda: not (setup.is_live or waker.is_stopping))
        first.enter_context(closing(dispatcher))
        preprocessor = last.enter_context(
            open_preprocessor(config.preprocess, config.ascend.device_id)
        )
        for source in plan.sources.values():
            source.keep_jpeg = preprocessor.takes_jpeg
        workers = [
            last.enter_context(closing(_open_worker(plan, name, settings, preprocessor, waker)))
            for name, settings in zip(plan.bundles, config.model)
        ]
        cameras = [
            Camera(
                settings.title,
                _make_feed(plan, settings, workers, outputs, waker),
                workers,
                min_per_second=min(settings.min_analysed_per_second, settings.analysed_per_second),
            )
            for settings in config.camera
        ]
        last.callback(_release, [camera.feed for camera in cameras])
        # A network camera that is down is likely to come back; a missing device is likely a typo.
        waits = any(s.live and not isinstance(s, UsbCamera) for s in plan.sources.values())
        waits = waits or bool(notify_address())
        yield Pipeline(cameras, workers, dispatcher, waker, editor, mute, wait_for_cameras=waits)


def _open_worker(
    plan: Plan, name: str, settings: ModelSettings, preprocessor: Preprocessor, waker: Waker
) -> ModelWorker:
    config, bundle = plan.config, plan.bundles[name]
    min_score = config.min_score if settings.min_score is None else settings.min_score
    thresholds = Thresholds.of(bundle.spec, min_score)
    per_second = None if config.every_frame else settings.per_second or bundle.spec.per_second
    model = Model(
        bundle,
        runtime=config.runtime,
        preprocess=preprocessor,
        ascend=config.ascend,
        min_score=thresholds.decoded,
        workers=1 if per_second else 2,
        unattended=any(source.live for source in plan.sources.values()),
    )
    return ModelWorker(model, thresholds, waker.wake, per_second=per_second)


def _make_feed(
    plan: Plan,
    settings: CameraSettings,
    workers: Sequence[ModelWorker],
    outputs: Sequence[Output],
    waker: Waker,
) -> Feed:
    config, source = plan.config, plan.sources[settings.title]
    may_skip = not config.every_frame
    sense_motion = may_skip and (source.live if config.motion is None else config.motion)
    is_sampled = may_skip and (source.live or sense_motion)
    per_second = max(settings.analysed_per_second, *(worker.per_second or 0 for worker in workers))
    # A plain sea or sky is no fault in front of a classifier.
    check_lens = settings.check_lens and any(w.model.spec.task == "detect" for w in workers)
    tamper_check = TamperCheck(settings.frozen_seconds, check_lens=check_lens)
    is_shown = any(output.takes("on_frame") for output in outputs)
    _offer_hardware_decoder(
        source, settings.title, config, None if is_shown or not may_skip else per_second
    )
    return Feed(
        source,
        Sampler(
            per_second if is_sampled else None,
            min_per_second=settings.min_analysed_per_second,
            sense_motion=sense_motion,
            tamper_check=tamper_check if source.live else None,
        ),
        waker.wake,
        drop=may_skip and source.live,
        pace=may_skip and not source.live and any(output.is_watched for output in outputs),
        samples_only=source.live and not is_shown,
    )


def _offer_hardware_decoder(
    source: Source, name: str, config: Config, per_second: float | None
) -> None:
    device_id = config.ascend.device_id
    if not (
        config.preprocess == "dvpp" or (config.preprocess == "auto" and npu.is_expected(device_id))
    ):
        return
    from edge_app.preprocess.vdec import HardwareDecoder  # Both load PyAV.
    from edge_app.sources.stream import Stream

    if isinstance(source, Stream):
        if_cheaper = config.preprocess == "auto"
        source.open_decoder = partial(
            HardwareDecoder,
            name=name,
            device_id=device_id,
            per_second=per_second,
            if_cheaper=if_cheaper,
        )


def _release(feeds: Sequence[Feed]) -> None:
    deadline = time.monotonic() + RELEASE_SECONDS
    for feed in feeds:
        feed.stop()
    for feed in feeds:
        feed.join(deadline - time.monotonic())
