"""python -m edge_app service: the steps around the loop that systemd and push.sh run."""

from __future__ import annotations

import json
import shutil
from contextlib import closing
from typing import Any

from edge_app.board.header import find_line
from edge_app.board.npu import has_npu
from edge_app.board.pins import export, open_pin
from edge_app.config import Config, load_config
from edge_app.core.errors import WatchError
from edge_app.runtime.choose import open_runtime
from edge_app.watch.plan import make_plan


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
    """Check the configuration, and convert and check the models, without touching a camera."""
    plan = make_plan(config)
    runtimes = {}
    for name, bundle in plan.bundles.items():
        with closing(open_runtime(bundle, config.runtime, config.ascend, max_workers=1)) as runtime:
            for camera in config.camera:
                for shape in bundle.tensor_shapes(camera.size):
                    runtime.prepare(shape)
            runtimes[name] = runtime.name
    return {
        "runtimes": runtimes,
        "has_npu": has_npu(config.ascend.device_id),
        "destinations": plan.destinations(),
    }
