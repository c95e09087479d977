"""Motion gating: which of a camera's samples are worth a look."""

from __future__ import annotations

import math
from collections.abc import Set

from edge_app.core.waiting import RateLimit
from edge_app.sources.sampling import FeedFrame

SEARCHES_PER_SECOND = 4
"""While something moves but nobody has been found, a detector looks this often."""
FULL_LOOK_SECONDS = 2.0
"""However still the picture, the models see it this often."""
EMPTY_LOOK_SECONDS = 8.0
"""Or this often, if it is quiet and they are detectors that have found nothing in it."""


class Gate:
    """`tasks` are those of the models. A segmenter tracks nothing, so it sees all that moves."""

    def __init__(self, tasks: Set[str]) -> None:
        self._searches = RateLimit(None if "segment" in tasks else SEARCHES_PER_SECOND)
        self._quiet_look_seconds = EMPTY_LOOK_SECONDS if tasks == {"detect"} else FULL_LOOK_SECONDS
        self._looked_seconds = -math.inf

    def is_due(self, item: FeedFrame) -> bool:
        """Whether to look even though nobody is in view."""
        interval_seconds = self._quiet_look_seconds if item.is_quiet else FULL_LOOK_SECONDS
        if item.moving is None or item.seconds - self._looked_seconds >= interval_seconds:
            return True
        return item.moving and self._searches.is_due(item.seconds)

    def is_due_for_parked(self, item: FeedFrame) -> bool:
        """Whether to look if something that keeps still is in view."""
        return item.seconds - self._looked_seconds >= FULL_LOOK_SECONDS

    def forget_last_look(self) -> None:
        self._looked_seconds = -math.inf

    def note_look(self, item: FeedFrame) -> None:
        self._looked_seconds = item.seconds
        self._searches.take(item.seconds)
