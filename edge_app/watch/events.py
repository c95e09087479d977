"""Runs the loop in a thread, and hands its events to a Python program."""

from __future__ import annotations

import atexit
import logging
import os
import queue
import threading
from collections.abc import Generator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from edge_app.config import load_config
from edge_app.outputs.base import Output
from edge_app.outputs.messages import Event, Status
from edge_app.outputs.registry import Setup, open_outputs
from edge_app.watch.assembly import assemble
from edge_app.watch.plan import Plan, make_plan

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1


def plan_for(path: str | os.PathLike[str] | None, keys: Mapping[str, Any]) -> Plan:
    config = load_config(Path(path).expanduser() if path else None, keys, origin="watch")
    return make_plan(config.model_copy(update={"show": bool(config.show)}))


def events_of(plan: Plan) -> Generator[Event, None, None]:
    program = _Program()
    outcome: Future[None] = Future()
    stops = []

    def make_outputs(setup: Setup) -> list[Output]:
        stops.append(setup.stop)
        if program.has_left:
            setup.stop()
        return [*open_outputs(replace(setup, is_command=False)), program]

    def run() -> None:
        try:
            with assemble(plan, make_outputs) as pipeline:
                pipeline.run()
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    def stop() -> None:
        program.has_left = True
        for stop_loop in stops:
            stop_loop()
        thread.join()

    thread = threading.Thread(target=run, name="watch", daemon=True)
    thread.start()
    atexit.register(stop)  # A program that exits in mid-loop must not leave a pin on.
    try:
        while not (outcome.done() and program.events.empty()):
            try:
                event = program.events.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            yield event
        outcome.result()
    finally:
        atexit.unregister(stop)
        stop()


class _Program(Output):
    """Waits for the program to take each event. The dispatcher keeps those that come meanwhile."""

    name = "python"
    hears_every_event = wants_evidence = is_product = True

    def __init__(self) -> None:
        self.events: queue.Queue[Event] = queue.Queue(maxsize=1)
        self.has_left = False
        self._reasons: dict[str, str] = {}

    def on_status(self, status: Status) -> None:
        for camera in status.cameras:
            if camera.reason and camera.reason != self._reasons.get(camera.name):
                log.warning("[%s] %s: %s", camera.name, camera.state, camera.reason)
            self._reasons[camera.name] = camera.reason

    def on_event(self, event: Event) -> None:
        while not self.has_left:
            with suppress(queue.Full):
                return self.events.put(event, timeout=POLL_SECONDS)
