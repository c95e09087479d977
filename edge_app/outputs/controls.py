"""What people may change while the app runs, from the page, the API or MQTT."""

from __future__ import annotations

import logging
import math
import time
from typing import Any, Protocol

from pydantic import Field

from edge_app.core.errors import WatchError
from edge_app.core.schema import Settings
from edge_app.core.waiting import Clock

log = logging.getLogger(__name__)

MAX_MUTE_SECONDS = 24 * 3600


class MuteRequest(Settings):
    seconds: float = Field(ge=0, le=MAX_MUTE_SECONDS, description="From now; 0 ends a mute.")


class Mute:
    """Quietens pins and notifications. It ends by itself, and with the app."""

    def __init__(self, clock: Clock = time.monotonic) -> None:
        self._clock = clock
        self._ends_at = -math.inf

    @property
    def seconds_left(self) -> int:
        return math.ceil(max(self._ends_at - self._clock(), 0))

    def set(self, request: MuteRequest) -> None:
        seconds = request.seconds
        self._ends_at = self._clock() + seconds
        log.info(f"Muted for {seconds:g} s." if seconds else "No longer muted.")


class InvalidRulesError(WatchError):
    """Its message has a line for each thing that is wrong."""


class StaleRulesError(WatchError):
    """The rules have changed since the editor read them."""


class RuleEditing(Protocol):
    """A change either applies whole, or raises an error and applies nothing."""

    def as_json(self) -> dict[str, Any]: ...

    def choices(self) -> dict[str, list[str]]:
        """The names that a rule may use, by its key."""

    def save(self, document: object) -> None:
        """Takes what `as_json` gives, or just a list of rules."""

    def reset(self, revision: str | None) -> None:
        """Go back to the configuration's."""
