"""The one interface of all outputs."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable

from edge_app.alerts.results import Result
from edge_app.alerts.rulebook import Rulebook
from edge_app.outputs.messages import Event, Evidence, Status
from edge_app.sources.base import Frame


class Output:
    """Override what you need. All of an output's methods run in one thread, which is its own.

    After an exception it counts as degraded, and gets the next message as usual.
    """

    name: str
    """What a rule's `outputs` calls it."""
    keeps_every_frame = False
    """Whether `on_frame` should get each frame, or only the newest when it falls behind."""
    is_product = False
    """Whether it is what a run over files is for, so that its failure fails the run."""
    hears_every_event = False
    """Whether it gets events even from rules whose `outputs` leave it out."""
    wants_evidence = False
    """Whether its events should hold their frames."""
    is_watched = False
    """Whether someone looks at it as it happens, so that files should play in real time."""

    def takes(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Output, method)

    def problems(self) -> Iterable[tuple[str, str]]:
        """Names, each with what keeps it from its job or else "". The loop asks: do not wait."""
        return ()

    def on_rules(self, rulebook: Rulebook) -> None:
        """The rules or the lines have been edited."""

    def on_status(self, status: Status) -> None:
        """An alert was raised or cleared, or a camera's or a model's state changed."""

    def on_event(self, event: Event) -> None:
        """Someone broke a rule that fires this output."""

    def on_result(self, result: Result) -> None:
        """A frame was judged. For outputs that do not need its pixels."""

    def on_look(self, result: Result, evidence: Evidence) -> None:
        """A model looked at a frame. It comes before that frame's events."""

    def on_frame(self, frame: Frame, result: Result) -> None:
        """A frame was judged. Its picture is shared: draw on a copy."""

    def on_tick(self) -> None:
        """The loop is turning. Comes about once a second."""

    def close(self) -> None:
        """Finish writing, and leave the world as it should be with nobody watching."""


def slug(name: str) -> str:
    """A form of any name that is safe in a file name or a topic, and differs where names differ."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,47}", name):
        return name
    readable = "-".join(re.findall("[A-Za-z0-9]+", name))[-40:].strip("-")
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"{readable}-{digest}".lstrip("-")
