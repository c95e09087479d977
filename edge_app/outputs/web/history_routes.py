"""The addresses of the past: events with their pictures, counts and reports."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from aiohttp import web

from edge_app.core.errors import WatchError
from edge_app.history import reports
from edge_app.history.reading import EVENT_COLUMNS, Attachment, Query, as_csv
from edge_app.history.store import Store
from edge_app.outputs.web.asking import query_of
from edge_app.outputs.web.live_routes import STALLED_VIEWER_SECONDS

DEFAULT_EVENTS, MAX_EVENTS = 50, 1000
MEDIA_TYPES = {"snapshot": "image/jpeg", "clip": "video/mp4"}

T = TypeVar("T")


class _ReportQuery(Query):
    by: reports.Period = "day"


class HistoryRoutes:
    def __init__(self, store: Store | None) -> None:
        self._store = store
        # Queries that wait for a locked file must not take the threads that pictures need.
        self._threads = ThreadPoolExecutor(2, "history-reader")

    def routes(self) -> list[web.RouteDef]:
        event = r"/api/events/{id:\d{1,19}}"
        return [
            web.get("/api/events", self._events),
            web.get("/api/events.csv", self._events_csv),
            web.get(f"{event}/snapshot.jpg", partial(self._attachment, "snapshot")),
            web.get(f"{event}/clip.mp4", partial(self._attachment, "clip")),
            web.delete(event, self._delete),
            web.put(f"{event}/wrong", self._mark),
            web.delete(f"{event}/wrong", self._mark),
            web.get("/api/counts", self._counts),
            web.get("/api/names", self._names),
            web.get("/api/report", self._report),
            web.get("/api/report.csv", self._report_csv),
        ]

    async def _events(self, request: web.Request) -> web.Response:
        query = query_of(request, Query, limit=DEFAULT_EVENTS)
        if query.limit > MAX_EVENTS:
            raise web.HTTPBadRequest(text=f"limit is at most {MAX_EVENTS}. Page with 'before'.")
        return web.json_response(await self._use(lambda s: list(s.reader().events(query))))

    async def _events_csv(self, request: web.Request) -> web.StreamResponse:
        query = query_of(request, Query)
        pages = await self._use(lambda store: as_csv(store.reader().events(query), EVENT_COLUMNS))
        return await self._download(request, "events.csv", pages)

    async def _attachment(self, kind: Attachment, request: web.Request) -> web.Response:
        """Safari plays a video only from a server that answers ranges."""
        content = await self._use(lambda store: store.reader().attachment(kind, _id_in(request)))
        if content is None:
            raise web.HTTPNotFound(text=f"That event has no {kind}.")
        headers = {"Content-Type": MEDIA_TYPES[kind], "Accept-Ranges": "bytes"}
        if "Range" not in request.headers:
            return web.Response(body=content, headers=headers)
        try:
            wanted = range(len(content))[request.http_range]
            headers["Content-Range"] = f"bytes {wanted[0]}-{wanted[-1]}/{len(content)}"
        except (ValueError, IndexError):
            raise web.HTTPRequestRangeNotSatisfiable from None
        return web.Response(status=206, body=content[request.http_range], headers=headers)

    async def _delete(self, request: web.Request) -> web.Response:
        if not await self._use(lambda store: store.delete(_id_in(request))):
            raise web.HTTPNotFound(text="There is no such event.")
        return web.Response(status=204)

    async def _mark(self, request: web.Request) -> web.Response:
        is_wrong = request.method == "PUT"
        if not await self._use(lambda s: s.mark_wrong(_id_in(request), is_wrong)) and is_wrong:
            raise web.HTTPNotFound(text="There is no such event.")
        return web.Response(status=204)

    async def _counts(self, request: web.Request) -> web.Response:
        query = query_of(request, Query)
        return web.json_response(await self._use(lambda store: store.reader().counts(query)))

    async def _names(self, request: web.Request) -> web.Response:
        return web.json_response(await self._use(lambda store: store.reader().names()))

    async def _report(self, request: web.Request) -> web.Response:
        query = query_of(request, _ReportQuery)
        return web.json_response(
            await self._use(lambda store: reports.report(store.reader(), query, query.by))
        )

    async def _report_csv(self, request: web.Request) -> web.StreamResponse:
        query = query_of(request, Query)
        table = await self._use(
            lambda s: reports.as_table(reports.report(s.reader(), query)["rows"])
        )
        return await self._download(request, "report.csv", as_csv(*table))

    async def _download(
        self, request: web.Request, name: str, pages: Iterator[bytes]
    ) -> web.StreamResponse:
        page = await self._use(lambda _: next(pages))
        response = web.StreamResponse(
            headers={
                "Content-Type": "text/csv; charset=utf-8",
                "Content-Disposition": f'attachment; filename="{name}"',
            }
        )
        await response.prepare(request)
        try:
            while page and request.method != "HEAD":
                await asyncio.wait_for(response.write(page), STALLED_VIEWER_SECONDS)
                page = await self._use(lambda _: next(pages, b""))
        except (asyncio.TimeoutError, ConnectionError, web.HTTPException):
            if request.transport:  # A download that is cut short must not look whole.
                request.transport.abort()
        return response

    async def _use(self, action: Callable[[Store], T]) -> T:
        if not self._store:
            raise web.HTTPNotFound(text="The history is turned off.")
        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._threads, action, self._store)
        except WatchError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from error


def _id_in(request: web.Request) -> int:
    return int(request.match_info["id"])
