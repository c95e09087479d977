"""The present, as the web server sees it."""

from __future__ import annotations

import asyncio
import datetime as dt
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edge_app.alerts.results import Result
from edge_app.alerts.rules import Rule
from edge_app.core.version import __version__
from edge_app.outputs.drawing import Annotator, as_jpeg
from edge_app.outputs.messages import CameraStatus, Status
from edge_app.sources.base import Frame

OUTPUT_NAME = "web"
MAX_WIDTH = 960
PICTURE_SECONDS = 1 / 12
"""Each camera is encoded at most this often, however many are watching."""


@dataclass(frozen=True)
class _Encoding:
    shows: tuple[object, ...]
    started_at: float
    jpeg: asyncio.Future[bytes]


class LiveView:
    def __init__(self, rules: Mapping[str, list[Rule]]) -> None:
        self.rules = rules
        self.status = Status(tuple(CameraStatus(name, "starting") for name in rules))
        self.latest: dict[str, tuple[Frame, Result]] = {}
        self.events_seen = 0
        self.pictures_encoded = 0
        self._annotator = Annotator(rules)
        self._encodings: dict[int, _Encoding] = {}

    def as_json(self) -> dict[str, Any]:
        status = self.status
        return {
            "version": __version__,
            "time": dt.datetime.now().astimezone().isoformat(timespec="seconds"),
            "healthy": status.healthy,
            "degraded": status.degraded,
            "runtimes": dict(status.runtimes),
            "events_seen": self.events_seen,
            "cameras": [self._camera_as_json(camera) for camera in status.cameras],
        }

    async def picture(self, number: int) -> bytes:
        """A camera's newest annotated JPEG. Viewers share it, and no viewer means no work."""
        camera = self.status.cameras[number]
        latest = self.latest.get(camera.name)
        shows = camera, latest and latest[1].index
        last = self._encodings.get(number)
        now = time.monotonic()
        if not last or (
            last.shows != shows and last.jpeg.done() and now - last.started_at >= PICTURE_SECONDS
        ):
            self.pictures_encoded += 1
            jpeg = asyncio.get_running_loop().run_in_executor(None, self._encode, camera, latest)
            last = self._encodings[number] = _Encoding(shows, now, jpeg)
        return await asyncio.shield(last.jpeg)

    def _encode(self, camera: CameraStatus, latest: tuple[Frame, Result] | None) -> bytes:
        return as_jpeg(
            self._annotator.view(camera, latest, max_width=MAX_WIDTH, output=OUTPUT_NAME)
        )

    def _camera_as_json(self, camera: CameraStatus) -> dict[str, Any]:
        result = (
            self.latest[camera.name][1]
            if camera.name in self.latest and camera.state in ("watching", "degraded")
            else None
        )
        return {
            "name": camera.name,
            "state": camera.state,
            "reason": camera.reason,
            "alerts": [rule.name for rule in camera.alerts if rule.fires(OUTPUT_NAME)],
            "rules": [
                {"name": rule.name, "labels": rule.labels} for rule in self.rules[camera.name]
            ],
            "frames_per_second": round(result.frames_per_second, 1) if result else 0,
            "in_view": [
                detection.track_label for detection in result.detections if detection.track_label
            ]
            if result
            else [],
            "scene": result.scene.label if result and result.scene else None,
        }
