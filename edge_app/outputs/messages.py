"""What the loop tells its outputs, besides each frame's Result."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from edge_app.alerts.rules import Rule
from edge_app.core.geometry import Box
from edge_app.core.images import Picture
from edge_app.sources.base import Frame
from edge_app.sources.thumbnails import Background

State = Literal["preparing", "fault", "starting", "degraded", "watching", "ended"]
"""Worst first."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """The frame in which a model saw an event, with what a snapshot needs to hide faces."""

    frame: Frame
    background: Background | None = None
    boxes: Sequence[Box] = ()
    """Everything that might be an object, however faint."""
    region: NDArray[np.bool_] | None = None
    """Where a segmenter saw the classes that the rules name."""


@dataclass(frozen=True)
class Event:
    """One person, or other subject, breaking one rule."""

    time: dt.datetime
    camera: str
    rule: str
    label: str
    confidence: float
    box: Box | None = None
    """Left, top, right and bottom, in the frame's pixels. Only a detector gives one."""
    outputs: Sequence[str] | None = field(default=None, repr=False)
    """The outputs that its rule fires; None for all."""
    evidence: Evidence | None = field(default=None, repr=False)
    muted: bool = False
    """Whether it came during a mute."""

    @property
    def frame(self) -> Picture | None:
        """In BGR, with its faces not hidden. None if too many were waiting to be taken."""
        return self.evidence.frame.picture if self.evidence else None

    def fires(self, output_name: str) -> bool:
        return self.outputs is None or output_name in self.outputs


@dataclass(frozen=True)
class CameraStatus:
    name: str
    state: State
    reason: str = ""
    """Why it is at fault or degraded."""
    alerts: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class Status:
    """Sent whenever any part of it changes."""

    cameras: tuple[CameraStatus, ...] = ()
    runtimes: tuple[tuple[str, str], ...] = ()
    """Each model's name with its runtime's."""
    problems: tuple[tuple[str, str], ...] = ()
    """Each model's and output's name, with what keeps it from doing its job, or else ""."""
    stalled: bool = False
    """A model has stopped answering in a way that only a restart can mend."""
    muted: bool = False

    @property
    def healthy(self) -> bool:
        states = {camera.state for camera in self.cameras} - {"ended"}
        return states == {"watching"}

    @property
    def degraded(self) -> str:
        """Every problem that leaves the cameras watched, in words."""
        slow = [(c.name, c.reason) for c in self.cameras if c.state == "degraded"]
        return " ".join(f"{part}: {words}" for part, words in (*self.problems, *slow) if words)

    @property
    def summary(self) -> str:
        """One line, which starts with the worst camera's state."""
        runtimes = ", ".join(f"{model} on {runtime}" for model, runtime in self.runtimes)
        faults = [f"{c.name}: {c.reason}" for c in self.cameras if c.state == "fault"]
        states = {camera.state for camera in self.cameras}
        worst = next((state for state in get_args(State) if state in states), "ended")
        degraded = [f"degraded: {self.degraded}"] if self.degraded else []
        return " ".join("; ".join([worst, runtimes, *faults, *degraded]).split())

    def is_alerting(self, output_name: str) -> bool:
        return any(rule.fires(output_name) for camera in self.cameras for rule in camera.alerts)
