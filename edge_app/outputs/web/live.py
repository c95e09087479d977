"""The present, as the web server sees it."""

from __future__ import annotations

import asyncio
import datetime as dt
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from edge_app.alerts.results import Result
from edge_app.alerts.rulebook import Rulebook
from edge_app.core.schema import Language, in_language
from edge_app.core.version import __version__
from edge_app.outputs.controls import Mute
from edge_app.outputs.drawing import as_jpeg, shrunk, view, with_boxes
from edge_app.outputs.messages import CameraStatus, Status
from edge_app.outputs.web.chinese import translated
from edge_app.sources.base import Frame

Drawing = Literal["all", "boxes", "none"]
"""`all` has words too: the alert, the counts, and the reason for a fault."""

OUTPUT_NAME = "web"
SMALL_WIDTH, MAX_WIDTH = 480, 960
PICTURE_SECONDS = 1 / 12
"""Each view of a camera is encoded at most this often, however many are watching."""
LOOKING = ("watching", "degraded")


@dataclass(frozen=True)
class _Encoding:
    shows: tuple[object, ...]
    started_at: float
    jpeg: asyncio.Future[bytes]


class LiveView:
    def __init__(self, cameras: Sequence[str], rulebook: Rulebook, mute: Mute) -> None:
        self.rulebook = rulebook
        self.mute = mute
        self.status = Status(tuple(CameraStatus(name, "starting") for name in cameras))
        self.latest: dict[str, tuple[Frame, Result]] = {}
        self.events_seen = 0
        self.pictures_encoded = 0
        self._encodings: dict[tuple[str, Drawing, int], _Encoding] = {}

    def name_of(self, number_or_name: str) -> str:
        names = {str(number): camera.name for number, camera in enumerate(self.status.cameras)}
        return names.get(number_or_name, number_or_name)

    def as_json(self, language: Language) -> dict[str, Any]:
        status = self.status
        return {
            "version": __version__,
            "time": dt.datetime.now().astimezone().isoformat(timespec="seconds"),
            "healthy": status.healthy,
            "degraded": translated(status.degraded, language),
            "runtimes": dict(status.runtimes),
            "events_seen": self.events_seen,
            "muted_seconds": self.mute.seconds_left,
            "cameras": [self._camera_as_json(camera, language) for camera in status.cameras],
        }

    def sign(self, camera: CameraStatus, language: Language) -> dict[str, Any]:
        """What a visitor is told, which is never why a camera is out of service."""
        result = self._result_of(camera)
        if not result:
            return {"state": "out_of_service"}
        for rule in (*result.broken, *camera.alerts):
            if rule.fires(OUTPUT_NAME):
                message = self.rulebook.message_of(rule)
                words = message and in_language(message, language)
                return {"state": "alert", "rule": rule.name, "message": words}
        return {"state": "thanks" if result.all_comply else "welcome"}

    async def picture(self, camera: CameraStatus, draw: Drawing, width: int) -> bytes:
        """A camera's newest JPEG. Viewers share it, and no viewer means no work."""
        width = SMALL_WIDTH if width <= SMALL_WIDTH else MAX_WIDTH
        latest = self.latest.get(camera.name)
        shows = camera, latest and latest[1].index
        last = self._encodings.get((camera.name, draw, width))
        now = time.monotonic()
        if not last or (
            last.shows != shows and last.jpeg.done() and now - last.started_at >= PICTURE_SECONDS
        ):
            self.pictures_encoded += 1
            loop = asyncio.get_running_loop()
            jpeg = loop.run_in_executor(None, _encode, camera, latest, draw, width)
            last = self._encodings[camera.name, draw, width] = _Encoding(shows, now, jpeg)
        return await asyncio.shield(last.jpeg)

    def _result_of(self, camera: CameraStatus) -> Result | None:
        latest = self.latest.get(camera.name)
        return latest[1] if latest and camera.state in LOOKING else None

    def _camera_as_json(self, camera: CameraStatus, language: Language) -> dict[str, Any]:
        result, rulebook = self._result_of(camera), self.rulebook.for_camera(camera.name)
        tracked = [d for d in result.detections if d.track_label] if result else []
        return {
            "name": camera.name,
            "state": camera.state,
            "reason": translated(camera.reason, language),
            "alerts": [rule.name for rule in camera.alerts if rule.fires(OUTPUT_NAME)],
            "rules": [{"name": rule.name, "labels": rule.labels} for rule in rulebook.rules],
            "lines": [line.name for line in rulebook.lines],
            "frames_per_second": round(result.frames_per_second, 1) if result else 0,
            "in_view": [detection.track_label for detection in tracked],
            "standings": [result.standing_of(detection) for detection in tracked] if result else [],
            "scene": result.scene.label if result and result.scene else None,
        }


def _encode(
    camera: CameraStatus, latest: tuple[Frame, Result] | None, draw: Drawing, width: int
) -> bytes:
    if draw == "all":
        return as_jpeg(view(camera, latest, max_width=width, output=OUTPUT_NAME))
    if not latest or camera.state not in LOOKING:  # An old frame is never taken for the present.
        return as_jpeg(np.zeros((width * 9 // 16, width, 3), np.uint8))
    frame, result = latest
    if draw == "none":
        return as_jpeg(shrunk(frame.picture, width)[0])
    return as_jpeg(with_boxes(frame.picture, result, width))
