"""Who may see the page, and the headers that every answer carries."""

from __future__ import annotations

import base64
import hmac
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from aiohttp import web

from edge_app.config import is_loopback

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

MAX_FAILURES = 5
LOCKOUT_SECONDS = 60
MAX_REMEMBERED_CLIENTS = 1024
OPEN_PATHS = ("/healthz",)
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Guard:
    """With a password, each request needs it. Without, it must be addressed to this computer.

    The second check stops a web site that points its own name at 127.0.0.1.
    """

    def __init__(self, password: str | None) -> None:
        self._password = password
        self._failures: OrderedDict[str, tuple[int, float]] = OrderedDict()

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.body_exists:
            raise web.HTTPRequestEntityTooLarge(
                0, request.content_length or 0, text="No request here takes a body."
            )
        if not self._password:
            host = request.headers.get("Host", "")
            name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
            if not is_loopback(name):
                raise web.HTTPForbidden(
                    text="Without a password, the page answers only to localhost."
                )
        elif request.path not in OPEN_PATHS:
            self._check_password(request, self._password)
        return await handler(request)

    def _check_password(self, request: web.Request, password: str) -> None:
        client, now = request.remote or "", time.monotonic()
        count, last_at = self._failures.get(client, (0, now))
        if now - last_at >= LOCKOUT_SECONDS:
            count = 0
        if count >= MAX_FAILURES:
            wait = {"Retry-After": str(LOCKOUT_SECONDS)}
            raise web.HTTPTooManyRequests(
                headers=wait, text="Too many wrong passwords. Wait a minute."
            )
        header = request.headers.get("Authorization")
        if header and hmac.compare_digest(_password_in(header), password.encode()):
            return
        if header:
            self._failures[client] = count + 1, now
            self._failures.move_to_end(client)
            if len(self._failures) > MAX_REMEMBERED_CLIENTS:
                self._failures.popitem(last=False)
        raise web.HTTPUnauthorized(
            headers={"WWW-Authenticate": 'Basic realm="AIpro Watch", charset="UTF-8"'}
        )


def _password_in(header: str) -> bytes:
    try:
        return base64.b64decode(header.partition(" ")[2]).partition(b":")[2]
    except ValueError:
        return b""


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
