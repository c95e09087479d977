"""The addresses of the present: the page itself, health, status, pictures and the door sign."""

from __future__ import annotations

import asyncio
from pathlib import Path

from aiohttp import web
from pydantic import Field

from edge_app.core.schema import Language, Settings
from edge_app.outputs.messages import CameraStatus
from edge_app.outputs.web.asking import parsed
from edge_app.outputs.web.live import MAX_WIDTH, PICTURE_SECONDS, Drawing, LiveView
from edge_app.outputs.web.metrics import Metrics

STATIC = Path(__file__).parent / "static"
STALLED_VIEWER_SECONDS = 20


class _View(Settings):
    camera: str = ""
    language: Language = "en"
    draw: Drawing = "all"
    width: int = Field(MAX_WIDTH, gt=0)


class LiveRoutes:
    def __init__(self, live: LiveView, metrics: Metrics) -> None:
        self._live = live
        self._metrics = metrics

    def routes(self) -> list[web.AbstractRouteDef]:
        return [
            web.get("/", self._page),
            web.static("/static", STATIC),
            web.get("/healthz", self._health),
            web.get("/metrics", self._metrics_text),
            web.get("/api/status", self._status),
            web.get("/api/picture.jpg", self._picture),
            web.get("/api/cameras/{camera:[^/]+}/picture.jpg", self._picture),
            web.get("/api/cameras/{camera:[^/]+}/video.mjpg", self._video, allow_head=False),
            web.get("/api/sign", self._sign),
            web.get("/api/sign.jpg", self._sign_picture),
        ]

    async def _page(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / "index.html")

    async def _health(self, request: web.Request) -> web.Response:
        status = self._live.status
        answer = {"healthy": status.healthy, "degraded": bool(status.degraded)}
        return web.json_response(answer, status=200 if status.healthy else 503)

    async def _metrics_text(self, request: web.Request) -> web.Response:
        return web.Response(
            body=self._metrics.as_text(),
            headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"},
        )

    async def _status(self, request: web.Request) -> web.Response:
        return web.json_response(self._live.as_json(_view(request).language))

    async def _sign(self, request: web.Request) -> web.Response:
        return web.json_response(self._live.sign(self._camera(request), _view(request).language))

    async def _sign_picture(self, request: web.Request) -> web.Response:
        jpeg = await self._live.picture(self._camera(request), "boxes", MAX_WIDTH)
        return web.Response(body=jpeg, content_type="image/jpeg")

    async def _picture(self, request: web.Request) -> web.Response:
        return web.Response(body=await self._jpeg(request), content_type="image/jpeg")

    async def _video(self, request: web.Request) -> web.StreamResponse:
        jpeg = await self._jpeg(request)
        response = web.StreamResponse(
            headers={"Content-Type": "multipart/x-mixed-replace; boundary=frame"}
        )
        await response.prepare(request)
        try:
            while True:
                part = (
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
                    % (len(jpeg), jpeg)
                )
                await asyncio.wait_for(response.write(part), STALLED_VIEWER_SECONDS)
                await asyncio.sleep(PICTURE_SECONDS)
                jpeg = await self._jpeg(request)
        except (asyncio.TimeoutError, ConnectionError):
            if request.transport:
                request.transport.abort()
        return response

    async def _jpeg(self, request: web.Request) -> bytes:
        view = _view(request)
        return await self._live.picture(self._camera(request), view.draw, view.width)

    def _camera(self, request: web.Request) -> CameraStatus:
        """A path may give a camera's number. `?camera=` is always a name."""
        given = request.match_info.get("camera")
        name = self._live.name_of(given) if given else _view(request).camera
        for camera in self._live.status.cameras:
            if camera.name == name:
                return camera
        raise web.HTTPNotFound(text="There is no such camera. Their numbers count from 0.")


def _view(request: web.Request) -> _View:
    """Other keys are left alone: viewers add their own to defeat caches."""
    return parsed(_View, {k: v for k, v in request.query.items() if k in _View.model_fields})
