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
    findings = []
    for finding in (sound(pin, config) for pin in pins) if pins else examine(config):
        findings.append(finding)
        if not as_json:
            print(f"{finding.status:<8}{finding.check:<14}{finding.detail}", flush=True)
            if finding.cure:
                print(f"{'':<22}{finding.cure}")
    if as_json:
        print(
            json.dumps({"version": __version__, "findings": list(map(asdict, findings))}, indent=2)
        )
    return int(any(finding.status == "failed" for finding in findings))
