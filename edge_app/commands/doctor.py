"""python -m edge_app doctor"""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from itertools import chain
from typing import Any

from edge_app.commands.checks import examine, send_tests, sound
from edge_app.commands.report import write_report
from edge_app.config import load_config, service_config
from edge_app.core.version import __version__


def run(options: dict[str, Any]) -> int:
    """Exit status 1 if a check failed. --gpio and --notify test only those."""
    as_json, pins = options.pop("json", False), options.pop("gpio", [])
    report, notify = options.pop("report", None), options.pop("notify", False)
    config = load_config(options.pop("config", service_config()), options)
    outcomes = []
    with _runtimes_silenced():
        tests = chain((sound(pin, config) for pin in pins), send_tests(config) if notify else ())
        for outcome in tests if pins or notify else examine(config):
            outcomes.append(outcome)
            if not as_json:
                print(f"{outcome.status:<8}{outcome.check:<14}{outcome.detail}", flush=True)
                if outcome.cure:
                    print(f"{'':<22}{outcome.cure}")
    if as_json:
        print(
            json.dumps({"version": __version__, "findings": list(map(asdict, outcomes))}, indent=2)
        )
    if report:
        write_report(report, config, list(map(asdict, outcomes)))
        print(f"The report is in {report}.", file=sys.stderr)
    return int(any(outcome.status == "failed" for outcome in outcomes))


@contextmanager
def _runtimes_silenced() -> Iterator[None]:
    """The checks say what they would."""
    with ExitStack() as stack:
        for name in ("auto", "choose"):
            logger = logging.getLogger(f"edge_app.runtime.{name}")
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield
