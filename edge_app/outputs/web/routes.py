"""The addresses that the server answers. All of them only read."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from aiohttp import web

from edge_app.config import WebSettings
from edge_app.core.errors import WatchError
from edge_app.core.schema import parse, revealed
from edge_app.history.reading import EVENT_COLUMNS, Query, Reader, as_csv
from edge_app.history.store import Store
from edge_app.outputs.web.guard import Guard, add_headers
from edge_app.outputs.web.live import PICTURE_SECONDS, LiveView
from edge_app.outputs.web.metrics import Metrics

STATIC = Path(__file__).parent / "static"
DEFAULT_EVENTS, MAX_EVENTS = 50, 1000
STALLED_VIEWER_SECONDS = 20

T = TypeVar("T")


def make_application(
    settings: WebSettings, live: LiveView, metrics: Metrics, store: Store | None
) -> web.Application:
    routes = _Routes(live, metrics, store)
    application = web.Application(middlewares=[Guard(revealed(settings.password)).admit])
    application.on_response_prepare.append(add_headers)
    application.add_routes(
        [
            web.get("/", routes.page),
            web.static("/static", STATIC),
            web.get("/healthz", routes.health),
            web.get("/metrics", routes.metrics),
            web.get("/api/status", routes.status),
            web.get(r"/api/cameras/{number:\d{1,4}}/picture.jpg", routes.picture),
            web.get(r"/api/cameras/{number:\d{1,4}}/video.mjpg", routes.video, allow_head=False),
            web.get("/api/events", routes.events),
            web.get("/api/events.csv", routes.events_csv),
            web.get(r"/api/events/{id:\d{1,19}}/snapshot.jpg", routes.snapshot),
            web.get("/api/counts", routes.counts),
        ]
    )
    return application


class _Routes:
    def __init__(self, live: LiveView, metrics: Metrics, store: Store | None) -> None:
        self._live = live
        self._metrics = metrics
        self._store = store
        # Queries that wait for a locked file must not take the threads that pictures need.
        self._readers = ThreadPoolExecutor(2, "history-reader")

    async def page(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / "index.html")

    async def health(self, request: web.Request) -> web.Response:
        status = self._live.status
        answer = {"healthy": status.healthy, "degraded": bool(status.degraded)}
        return web.json_response(answer, status=200 if status.healthy else 503)

    async def metrics(self, request: web.Request) -> web.Response:
        return web.Response(
            body=self._metrics.as_text(),
            headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"},
        )

    async def status(self, request: web.Request) -> web.Response:
        return web.json_response(self._live.as_json())

    async def picture(self, request: web.Request) -> web.Response:
        return web.Response(
            body=await self._live.picture(self._camera_number(request)), content_type="image/jpeg"
        )

    async def video(self, request: web.Request) -> web.StreamResponse:
        number = self._camera_number(request)
        response = web.StreamResponse(
            headers={"Content-Type": "multipart/x-mixed-replace; boundary=frame"}
        )
        await response.prepare(request)
        try:
            while True:
                jpeg = await self._live.picture(number)
                part = (
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
                    % (len(jpeg), jpeg)
                )
                await asyncio.wait_for(response.write(part), STALLED_VIEWER_SECONDS)
                await asyncio.sleep(PICTURE_SECONDS)
        except (asyncio.TimeoutError, ConnectionError):
            if request.transport:
                request.transport.abort()
        return response

    async def events(self, request: web.Request) -> web.Response:
        query = _query(request, limit=DEFAULT_EVENTS)
        if query.limit > MAX_EVENTS:
            raise web.HTTPBadRequest(text=f"limit is at most {MAX_EVENTS}. Page with 'before'.")
        return web.json_response(await self._read(lambda history: list(history.events(query))))

    async def events_csv(self, request: web.Request) -> web.StreamResponse:
        query = _query(request)
        pages = await self._read(lambda history: as_csv(history.events(query), EVENT_COLUMNS))
        page = await self._read(lambda _: next(pages))
        response = web.StreamResponse(
            headers={
                "Content-Type": "text/csv; charset=utf-8",
                "Content-Disposition": 'attachment; filename="events.csv"',
            }
        )
        await response.prepare(request)
        try:
            while page and request.method != "HEAD":
                await asyncio.wait_for(response.write(page), STALLED_VIEWER_SECONDS)
                page = await self._read(lambda _: next(pages, b""))
        except (asyncio.TimeoutError, ConnectionError, web.HTTPException):
            if request.transport:  # A download that is cut short must not look whole.
                request.transport.abort()
        return response

    async def snapshot(self, request: web.Request) -> web.Response:
        jpeg = await self._read(lambda history: history.snapshot(int(request.match_info["id"])))
        if jpeg is None:
            raise web.HTTPNotFound(text="That event has no snapshot.")
        return web.Response(body=jpeg, content_type="image/jpeg")

    async def counts(self, request: web.Request) -> web.Response:
        query = _query(request)
        return web.json_response(await self._read(lambda history: history.counts(query)))

    def _camera_number(self, request: web.Request) -> int:
        number = int(request.match_info["number"])
        if number >= len(self._live.status.cameras):
            raise web.HTTPNotFound(text="There is no camera of that number. They count from 0.")
        return number

    async def _read(self, look_up: Callable[[Reader], T]) -> T:
        if not self._store:
            raise web.HTTPNotFound(text="The history is turned off.")
        try:
            history = Reader(self._store.folder, self._store.unsaved_counts())
            return await asyncio.get_running_loop().run_in_executor(self._readers, look_up, history)
        except WatchError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from error


def _query(request: web.Request, **defaults: int) -> Query:
    try:
        return parse(
            Query,
            {**defaults, **{key: text for key, text in request.query.items() if text}},
            "query",
        )
    except WatchError as error:
        raise web.HTTPBadRequest(text=str(error)) from error
