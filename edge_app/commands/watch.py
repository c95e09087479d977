"""python -m edge_app --camera SOURCE"""

from __future__ import annotations

import json
import logging
import os
import signal
import threading
from functools import partial
from typing import Any

from edge_app.config import load_config
from edge_app.core.logs import logging_in_background
from edge_app.watch.assembly import assemble
from edge_app.watch.plan import make_plan

log = logging.getLogger(__name__)


def run(options: dict[str, Any]) -> None:
    load = partial(load_config, options.pop("config", None), options)
    plan = make_plan(load())
    if plan.config.rules is None and not (plan.rulebook.rules or plan.rulebook.lines):
        labels = [label for bundle in plan.bundles.values() for label in bundle.spec.labels]
        log.warning(
            "There is no rule, so nothing will alert. The labels are: %s. To alert on one, put "
            "this in a file, and pass it as --config:\n  rules: [{name: seen, labels: %s}]",
            *(", ".join(labels), json.dumps(labels[0], ensure_ascii=False)),
        )
    stops = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        stops.append(signal.SIGHUP)
    for number in stops:
        signal.signal(number, signal.default_int_handler)
    terminals = list(filter(os.isatty, range(3)))

    def reread(*_: object) -> None:
        if signal.SIGHUP in stops and not all(map(os.isatty, terminals)):  # It has been closed.
            pipeline.stop()
        else:
            threading.Thread(target=pipeline.editor.reread, args=(load,), daemon=True).start()

    with logging_in_background(), assemble(plan) as pipeline:
        for number in stops:
            signal.signal(number, lambda *_: pipeline.stop())
        if plan.config.origin:
            signal.signal(signal.SIGHUP, reread)
        pipeline.run()
