"""python -m edge_app service: the steps around the loop that systemd and push.sh run."""

from __future__ import annotations

import json
import shutil
import threading
from contextlib import closing, suppress
from typing import Any

from edge_app.board.header import find_line
from edge_app.board.npu import has_npu
from edge_app.board.pins import check_pin, export, open_pin
from edge_app.config import Config, load_config
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Size, size_of
from edge_app.core.waiting import sleep_unless
from edge_app.outputs.notify import open_services
from edge_app.runtime.choose import open_runtime
from edge_app.watch.plan import Plan, make_plan

ASK_SECONDS = 10


def run(options: dict[str, Any]) -> None:
    config = load_config(options["config"], {})
    if options["step"] == "prepare":
        print(json.dumps(_prepare(config)))
        return
    errors = []
    for pin in config.gpio:
        try:
            open_pin(pin.pin, active_high=pin.active_high).close()
            if options["step"] == "grant-pins" and (line := find_line(pin.pin)):
                for path in export(line):
                    shutil.chown(path, options["user"])
        except WatchError as error:  # One bad pin must not leave the others on.
            errors.append(error)
    if errors:
        raise errors[0]


def _prepare(config: Config) -> dict[str, Any]:
    """Check the configuration, and convert and check the models for the cameras' pictures."""
    plan = make_plan(config)
    for pin in config.gpio:  # Before the conversion, which may take many minutes.
        check_pin(pin.pin)
    open_services(config)
    sizes = _picture_sizes(plan)
    runtimes = {}
    for name, bundle in plan.bundles.items():
        with closing(open_runtime(bundle, config.runtime, config.ascend, max_workers=1)) as runtime:
            for size in sizes:
                for shape in bundle.tensor_shapes(size):
                    runtime.prepare(shape)
            runtimes[name] = runtime.name
    return {
        "runtimes": runtimes,
        "has_npu": has_npu(config.ascend.device_id),
        "destinations": plan.destinations(),
        "has_rules": bool(plan.rulebook.rules),
        "show": bool(config.show),
        "models": [str(b.imported_from or b.folder) for b in plan.bundles.values()],
    }


def _picture_sizes(plan: Plan) -> set[Size]:
    """As each camera gives them, or else as it is asked to: the running service may have it."""
    sizes = {camera.title: camera.size for camera in plan.config.camera}

    def ask(name: str) -> None:
        with suppress(WatchError), closing(plan.sources[name].frames()) as frames:
            sizes[name] = size_of(next(frames).content)

    threads = [threading.Thread(target=ask, args=(name,), daemon=True) for name in sizes]
    for thread in threads:
        thread.start()
    sleep_unless(lambda: not any(thread.is_alive() for thread in threads), ASK_SECONDS)
    return set(sizes.values())
