"""What is concluded from a frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from edge_app.alerts.rulebook import Rulebook
from edge_app.alerts.rules import Rule
from edge_app.alerts.standing import Standing, Tally
from edge_app.core.geometry import Box
from edge_app.tasks.segment import Segmentation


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
class Observation:
    """What one model made of the last frame that it looked at."""

    detections: Sequence[TrackedDetection] = ()
    runners_up: Sequence[TrackedDetection] = ()
    """The objects' second-likeliest labels, for whoever lowers the score to study them."""
    scene: Scene | None = None
    segments: Segmentation | None = None
    arrivals: Sequence[str] = ()
    """The labels of objects that are to be counted now, once each."""


@dataclass(frozen=True)
class Result:
    """All that was concluded from one frame."""

    camera: str
    index: int
    seconds: float
    runtime: str
    live: bool = False
    path: str | None = None
    observations: Mapping[str, Observation] = field(default_factory=dict)
    """Each model's latest, by its name."""
    analysed_by: Sequence[str] = ()
    """The models whose observations are new. There are none when nothing moves."""
    rulebook: Rulebook = field(default_factory=Rulebook)
    """The rules and lines that it was judged by."""
    alerts: Sequence[Rule] = ()
    broken: Sequence[Rule] = ()
    """The rules that are being broken, even if a cooldown keeps their alerts back."""
    standings: Mapping[int, Standing] = field(default_factory=dict)
    """By track."""
    tallies: Sequence[Tally] = ()
    latency_seconds: float = 0.0
    frames_per_second: float = 0.0

    @property
    def analysed(self) -> bool:
        return bool(self.analysed_by)

    @property
    def detections(self) -> list[TrackedDetection]:
        """What is in view, as each detector last saw it."""
        return [d for seen in self.observations.values() for d in seen.detections]

    @property
    def scene(self) -> Scene | None:
        return next((seen.scene for seen in self.observations.values() if seen.scene), None)

    @property
    def segments(self) -> Segmentation | None:
        return next((seen.segments for seen in self.observations.values() if seen.segments), None)

    @property
    def all_comply(self) -> bool:
        """Whether someone in view satisfies a rule, and nobody is breaking or may break one."""
        seen = {self.standing_of(d) for d in self.detections if d.track_label}
        return "satisfies" in seen and not seen & {"breaks", "unknown"}

    def standing_of(self, detection: TrackedDetection) -> Standing:
        return self.standings.get(detection.track or 0, "unknown")

    def as_json(self) -> dict[str, Any]:
        scene, segments = self.scene, self.segments
        fresh = [self.observations[name] for name in self.analysed_by]
        crossings = [
            {"line": tally.name, "direction": tally.kind}
            for tally in self.tallies
            if tally.kind in ("in", "out")
        ]
        return {
            "camera": self.camera,
            "frame": self.index,
            "time": round(self.seconds, 3),
            "runtime": self.runtime,
            **({"path": self.path} if self.path else {}),
            "detections": [
                d.as_json() for seen in fresh for d in (*seen.detections, *seen.runners_up)
            ],
            **({"scene": {"label": scene.label, "score": round(scene.score, 4)}} if scene else {}),
            **({"segments": segments.shares} if segments else {}),
            **({"crossings": crossings} if crossings else {}),
            "alerts": [rule.name for rule in self.alerts],
        }
