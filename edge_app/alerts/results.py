"""What the loop tells its outputs."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from edge_app.alerts.rules import Rule
from edge_app.alerts.subjects import Box, Subject
from edge_app.core.images import Picture
from edge_app.sources.base import Frame

State = Literal["starting", "preparing", "watching", "fault", "ended"]


@dataclass(frozen=True)
class TrackedDetection:
    """One detection. `track_label` is the label that its track has settled on, if any."""

    label: str
    score: float
    box: Box
    track: int | None = None
    track_label: str | None = None

    def as_json(self) -> dict[str, Any]:
        box = [round(edge, 1) for edge in self.box]
        return {"label": self.label, "score": round(self.score, 4), "box": box, "track": self.track}


@dataclass(frozen=True)
class Scene:
    label: str
    score: float


@dataclass(frozen=True)
class Segments:
    """A segmenter's class number for each part of the picture, at the model's resolution."""

    class_map: Picture
    labels: list[str]
    background: str | None

    @cached_property
    def shares(self) -> dict[str, float]:
        """How much of the picture each class covers, for those that cover any."""
        shares = np.bincount(self.class_map.ravel()) / self.class_map.size
        return {label: round(s, 4) for label, s in zip(self.labels, shares.tolist()) if s}


@dataclass
class Result:
    """All that was concluded from one frame."""

    camera: str
    index: int
    seconds: float
    runtime: str
    live: bool = False
    path: str | None = None
    detections: list[TrackedDetection] = field(default_factory=list)
    runners_up: list[TrackedDetection] = field(default_factory=list)
    """The objects' second-likeliest labels, for whoever lowers the score to study them."""
    earlier_detections: list[TrackedDetection] = field(default_factory=list)
    """The last word of detectors that did not look at this frame, for drawing."""
    all_boxes: list[Box] = field(default_factory=list)
    """Everything that might be an object, however faint, for pixelating."""
    scene: Scene | None = None
    segments: Segments | None = None
    arrivals: list[str] = field(default_factory=list)
    """The labels of objects that are to be counted now, once each."""
    alerts: list[Rule] = field(default_factory=list)
    analysed: bool = True
    """False where no model looked at the frame, as when nothing moves."""
    latency_seconds: float = 0.0
    frames_per_second: float = 0.0

    def as_json(self) -> dict[str, Any]:
        scene = self.scene
        return {
            "camera": self.camera,
            "frame": self.index,
            "time": round(self.seconds, 3),
            "runtime": self.runtime,
            **({"path": self.path} if self.path else {}),
            "detections": [detection.as_json() for detection in self.detections + self.runners_up],
            **({"scene": {"label": scene.label, "score": round(scene.score, 4)}} if scene else {}),
            **({"segments": self.segments.shares} if self.segments else {}),
            "alerts": [rule.name for rule in self.alerts],
        }


@dataclass(frozen=True)
class Event:
    """One person, or other subject, breaking one rule."""

    rule: Rule
    subject: Subject
    """As it was at that frame."""
    time: dt.datetime
    result: Result
    frame: Frame


@dataclass(frozen=True)
class CameraStatus:
    name: str
    state: State
    reason: str = ""
    alerts: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class Status:
    """Sent whenever any part of it changes."""

    cameras: tuple[CameraStatus, ...] = ()
    runtimes: tuple[tuple[str, str], ...] = ()
    """Each model's name with its runtime's."""
    degraded: str = ""
    stalled: bool = False
    """A model has stopped answering in a way that only a restart can mend."""

    @property
    def healthy(self) -> bool:
        states = {camera.state for camera in self.cameras} - {"ended"}
        return states == {"watching"}

    @property
    def summary(self) -> str:
        """One line, which starts with the worst camera's state."""
        runtimes = ", ".join(f"{model} on {runtime}" for model, runtime in self.runtimes)
        faults = [f"{camera.name}: {camera.reason}" for camera in self.cameras if camera.reason]
        states = {camera.state for camera in self.cameras}
        worst = next(
            (s for s in ("preparing", "fault", "starting", "watching") if s in states), "ended"
        )
        degraded = [f"degraded: {self.degraded}"] if self.degraded else []
        return " ".join("; ".join([worst, runtimes, *faults, *degraded]).split())

    def is_alerting(self, output_name: str) -> bool:
        return any(rule.fires(output_name) for camera in self.cameras for rule in camera.alerts)
