"""python -m edge_app doctor"""

from __future__ import annotations

import json
import logging
from dataclasses import asdict
from typing import Any

from edge_app import __version__
from edge_app.commands.checks import examine, sound
from edge_app.config import load_config, service_config


def run(options: dict[str, Any]) -> int:
    """Exit status 1 if a check failed. With --gpio, only the pins are tested."""
    as_json, pins = options.pop("json", False), options.pop("gpio", [])
    config = load_config(options.pop("config", service_config()), options)
    logging.getLogger("edge_app.runtime.choose").setLevel(logging.ERROR)  # The findings say it.
    outcomes = []
    for outcome in (sound(pin, config) for pin in pins) if pins else examine(config):
        outcomes.append(outcome)
        if not as_json:
            print(f"{outcome.status:<8}{outcome.check:<14}{outcome.detail}", flush=True)
            if outcome.cure:
                print(f"{'':<22}{outcome.cure}")
    if as_json:
        print(
            json.dumps({"version": __version__, "findings": list(map(asdict, outcomes))}, indent=2)
        )
    return int(any(outcome.status == "failed" for outcome in outcomes))
