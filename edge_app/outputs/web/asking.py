"""What a request asks for, checked. Anything wrong with it is a 400 that says what."""

from __future__ import annotations

import json
from typing import Any

from aiohttp import web

from edge_app.core.errors import WatchError
from edge_app.core.schema import S, parse


async def json_of(request: web.Request) -> Any:
    try:
        document = json.loads(await request.read())
        json.dumps(document, ensure_ascii=False).encode()  # Half of a surrogate pair is no text.
    except (ValueError, RecursionError):
        raise web.HTTPBadRequest(text="The body is not JSON.") from None
    return document


def parsed(kind: type[S], keys: object) -> S:
    if not isinstance(keys, dict):
        raise web.HTTPBadRequest(text="The body must be a JSON object.")
    try:
        return parse(kind, keys, "request")
    except WatchError as error:
        raise web.HTTPBadRequest(text=str(error)) from None


def query_of(request: web.Request, kind: type[S], **defaults: object) -> S:
    return parsed(kind, {**defaults, **{key: text for key, text in request.query.items() if text}})
