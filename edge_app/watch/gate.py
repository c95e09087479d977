"""Motion gating: which of a camera's frames are worth a look."""

from __future__ import annotations

import math

from edge_app.sources.feed import FeedFrame

SEARCH_SECONDS = 0.33
"""While something moves but nobody has been found, a detector looks this often."""
FULL_LOOK_SECONDS = 2.0
"""However still the picture, the models see it this often."""


class Gate:
    """Without `searches`, as for a model that tracks nothing, every moving frame is due."""

    def __init__(self, *, searches: bool) -> None:
        self._moving_seconds = SEARCH_SECONDS if searches else 0.0
        self._looked_seconds = -math.inf

    def is_due(self, arrival: FeedFrame) -> bool:
        """Whether to look even though nobody is in view."""
        if arrival.moving is None:
            return True
        interval_seconds = self._moving_seconds if arrival.moving else FULL_LOOK_SECONDS
        return arrival.seconds - self._looked_seconds >= interval_seconds

    def note_look(self, arrival: FeedFrame) -> None:
        self._looked_seconds = arrival.seconds
