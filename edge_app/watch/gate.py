"""Motion gating: which of a camera's samples are worth a look."""

from __future__ import annotations

import math

from edge_app.core.waiting import RateLimit
from edge_app.sources.sampling import FeedFrame

SEARCHES_PER_SECOND = 4
"""While something moves but nobody has been found, a detector looks this often."""
FULL_LOOK_SECONDS = 2.0
"""However still the picture, the models see it this often."""


class Gate:
    """Without `searches`, as for a model that tracks nothing, every moving sample is due."""

    def __init__(self, *, searches: bool) -> None:
        self._searches = RateLimit(SEARCHES_PER_SECOND if searches else None)
        self._looked_seconds = -math.inf

    def is_due(self, item: FeedFrame) -> bool:
        """Whether to look even though nobody is in view."""
        if item.moving is None or item.seconds - self._looked_seconds >= FULL_LOOK_SECONDS:
            return True
        return item.moving and self._searches.is_due(item.seconds)

    def note_look(self, item: FeedFrame) -> None:
        self._looked_seconds = item.seconds
        self._searches.take(item.seconds)
