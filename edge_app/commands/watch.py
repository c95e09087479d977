"""python -m edge_app --camera SOURCE"""

from __future__ import annotations

import json
import logging
import signal
from typing import Any

from edge_app.config import load_config
from edge_app.core.logs import logging_in_background
from edge_app.watch.assembly import assemble
from edge_app.watch.plan import make_plan

log = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(options: dict[str, Any]) -> None:
    plan = make_plan(load_config(options.pop("config", None), options))
    if plan.config.rules is None and not plan.rules:
        labels = [label for bundle in plan.bundles.values() for label in bundle.spec.labels]
        log.warning(
            "There is no rule, so nothing will alert. The labels are: %s. To alert on one, put "
            "this in a file, and pass it as --config:\n  rules: [{name: seen, labels: %s}]",
            *(", ".join(labels), json.dumps(labels[0], ensure_ascii=False)),
        )
    # Under nohup a hang-up is ignored, and must stay so.
    signals = [
        n for n in STOP_SIGNALS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN
    ]
    for number in signals:
        signal.signal(number, signal.default_int_handler)
    with logging_in_background(), assemble(plan) as pipeline:
        for number in signals:
            signal.signal(number, lambda *_: pipeline.stop())
        pipeline.run()
