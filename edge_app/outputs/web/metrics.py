"""Prometheus metrics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import get_args

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from edge_app.alerts.lines import Direction
from edge_app.alerts.results import Result
from edge_app.outputs.messages import Event
from edge_app.outputs.web.live import LiveView

_LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5)


class Metrics(Collector):
    def __init__(self, live: LiveView, labels: Sequence[str]) -> None:
        self._live = live
        self._registry = prometheus.CollectorRegistry()
        self._registry.register(self)
        prometheus.ProcessCollector(registry=self._registry)

        def counter(name: str, meaning: str, *keys: str) -> prometheus.Counter:
            return prometheus.Counter(
                f"aipro_{name}", meaning, ("camera", *keys), registry=self._registry
            )

        self._frames = counter("frames", "Frames that came from the camera.")
        self._analysed = counter("frames_analysed", "Frames that a model looked at.")
        self._dropped = counter(
            "frames_dropped", "Frames that a newer one replaced before their turn."
        )
        self._arrivals = counter("arrivals", "Objects, counted once each.", "label")
        self._events = counter("events", "Events.", "rule")
        self._crossings = counter("crossings", "Tracks across a line.", "line", "direction")
        self._latency = prometheus.Histogram(
            "aipro_latency_seconds",
            "From a frame's arrival to its result.",
            ("camera",),
            buckets=_LATENCY_BUCKETS,
            registry=self._registry,
        )
        self._last_index: dict[str, int] = {}
        self._labels = labels
        self.start_series()

    def start_series(self) -> None:
        """A series that appears with its first count hides that from rate() and increase()."""
        for camera in (camera.name for camera in self._live.status.cameras):
            rulebook = self._live.rulebook.for_camera(camera)
            for family in (self._frames, self._analysed, self._dropped, self._latency):
                family.labels(camera)
            for rule in rulebook.rules:
                self._events.labels(camera, rule.name)
            for line, direction in product(rulebook.lines, get_args(Direction)):
                self._crossings.labels(camera, line.name, direction)
            for label in self._labels:
                self._arrivals.labels(camera, label)

    def count_result(self, result: Result) -> None:
        camera = result.camera
        new_frames = result.index - self._last_index.get(camera, -1)
        self._last_index[camera] = result.index
        self._frames.labels(camera).inc(new_frames)
        self._dropped.labels(camera).inc(new_frames - 1)
        if result.analysed:
            self._analysed.labels(camera).inc()
            self._latency.labels(camera).observe(result.latency_seconds)
        for tally in result.tallies:
            if tally.kind == "arrival":
                self._arrivals.labels(camera, tally.name).inc()
            elif tally.kind in get_args(Direction):
                self._crossings.labels(camera, tally.name, tally.kind).inc()

    def count_event(self, event: Event) -> None:
        self._events.labels(event.camera, event.rule).inc()

    def as_text(self) -> bytes:
        return prometheus.generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        status = self._live.status
        watching = GaugeMetricFamily(
            "aipro_camera_watching",
            "1 while the camera is being looked through.",
            labels=["camera"],
        )
        active = GaugeMetricFamily(
            "aipro_alert_active", "1 while the alert is raised.", labels=["camera", "rule"]
        )
        for camera in status.cameras:
            watching.add_metric([camera.name], camera.state == "watching")
            for rule in self._live.rulebook.for_camera(camera.name).rules:
                active.add_metric([camera.name, rule.name], rule in camera.alerts)
        parts = GaugeMetricFamily(
            "aipro_part_degraded",
            "1 while a model or an output cannot do its job.",
            labels=["part"],
        )
        for part, problem in dict(status.problems).items():
            parts.add_metric([part], bool(problem))
        yield from (watching, active, parts)
        yield GaugeMetricFamily(
            "aipro_degraded",
            "1 while any part, or any camera, is degraded.",
            bool(status.degraded),
        )
        yield GaugeMetricFamily(
            "aipro_muted_seconds", "What is left of a mute.", self._live.mute.seconds_left
        )
        yield CounterMetricFamily(
            "aipro_pictures_encoded", "JPEGs made for viewers.", self._live.pictures_encoded
        )
