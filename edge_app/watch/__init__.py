"""The camera loop, and `watch`, which runs it from Python."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edge_app.outputs.messages import Event


def watch(
    config: str | os.PathLike[str] | None = None, **keys: Any
) -> Generator[Event, None, None]:
    """Watch cameras, and give each event as it happens. Leaving the `for` loop stops it all.

    `keys` are the configuration's, and win over the file `config`. The outputs that they ask for
    run too, but nothing is printed and no window opens unless `show` is set.

    >>> [(event.rule, event.label) for event in watch(camera="demo", runtime="onnx")]
    [('no-mask', 'face')]
    """
    from edge_app.watch.events import events_of, plan_for  # Importing edge_app stays instant.

    return events_of(plan_for(config, keys))
