"""The addresses that change how the app runs: the rules and the mute."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial

from aiohttp import web

from edge_app.core.errors import WatchError
from edge_app.outputs.controls import (
    InvalidRulesError,
    Mute,
    MuteRequest,
    RuleEditing,
    StaleRulesError,
)
from edge_app.outputs.web.asking import json_of, parsed
from edge_app.outputs.web.chinese import translated


class ControlRoutes:
    def __init__(self, editor: RuleEditing, mute: Mute) -> None:
        self._editor = editor
        self._mute = mute

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/rules", self._rules),
            web.put("/api/rules", self._save),
            web.delete("/api/rules", self._reset),
            web.get("/api/choices", self._choices),
            web.post("/api/mute", self._set_mute),
        ]

    async def _rules(self, request: web.Request) -> web.Response:
        return web.json_response(self._editor.as_json())

    async def _choices(self, request: web.Request) -> web.Response:
        return web.json_response(self._editor.choices())

    async def _save(self, request: web.Request) -> web.Response:
        return await self._change(request, partial(self._editor.save, await json_of(request)))

    async def _reset(self, request: web.Request) -> web.Response:
        revision = request.query.get("revision")
        return await self._change(request, partial(self._editor.reset, revision))

    async def _change(self, request: web.Request, change: Callable[[], None]) -> web.Response:
        try:
            await asyncio.get_running_loop().run_in_executor(None, change)
        except WatchError as error:
            status = {InvalidRulesError: 400, StaleRulesError: 409}.get(type(error), 503)
            language = request.query.get("language")
            errors = [translated(line, language) for line in str(error).splitlines()]
            return web.json_response({"errors": errors}, status=status)
        return await self._rules(request)

    async def _set_mute(self, request: web.Request) -> web.Response:
        self._mute.set(parsed(MuteRequest, await json_of(request)))
        return web.json_response({"muted_seconds": self._mute.seconds_left})
