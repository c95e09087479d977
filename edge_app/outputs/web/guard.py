"""Who may see the page and change things, and the headers that every answer carries."""

from __future__ import annotations

import base64
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Optional, Union

from aiohttp import web
from pydantic import Field, StrictInt

from edge_app.config import WebSettings, is_loopback
from edge_app.core.schema import Secret, Settings, revealed
from edge_app.outputs.web.asking import json_of, parsed
from edge_app.outputs.web.login import (
    LOCKOUT_SECONDS,
    OPERATOR_SECONDS,
    LockedOutError,
    Password,
    Session,
    Sessions,
)

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

MAX_BODY_BYTES = 256 * 1024
READING = ("GET", "HEAD")
OPEN_PATHS = ("/", "/healthz", "/api/session")
SIGN_PATHS = ("/api/sign", "/api/sign.jpg")
SIGN_COOKIE_SECONDS = 400 * 86400
"""The longest that browsers allow. Each load of the page renews it."""
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _Login(Settings):
    password: Optional[Secret] = None
    sign: Union[StrictInt, Annotated[str, Field(min_length=1, max_length=500)], None] = None
    """A camera's number or name."""


class Guard:
    """With a password, a request needs it or a session. Without, it must be sent to localhost.

    The second check stops a web site that points its own name at 127.0.0.1. `name_camera` gives
    the name of the camera with a number.
    """

    def __init__(
        self, settings: WebSettings, state_folder: Path, name_camera: Callable[[str], str]
    ) -> None:
        self._is_open = not settings.password
        self._password = Password(revealed(settings.password) or "")
        self._sessions = Sessions(state_folder / f"sessions-{settings.port}.json", self._password)
        self._cookie = f"aipro_watch_{settings.port}"  # A host's ports share their cookies.
        self._name_camera = name_camera

    def routes(self) -> list[web.RouteDef]:
        path = "/api/session"
        return [
            web.get(path, self._ask),
            web.post(path, self._enter),
            web.delete(path, self._leave),
        ]

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        limit = 0 if request.method in READING else MAX_BODY_BYTES
        if request.body_exists and (request.content_length or 1) > limit:
            raise web.HTTPRequestEntityTooLarge(limit, request.content_length or 0)
        if request.method not in READING and _is_from_another_origin(request):
            raise web.HTTPForbidden(text="Changes are not taken from another site's page.")
        if self._is_open and not is_loopback(_host_name(request)):
            raise web.HTTPForbidden(text="Without a password, the page answers only to localhost.")
        if request.path not in OPEN_PATHS and not request.path.startswith("/static/"):
            session = self._session_of(request)
            if not session:
                raise _unauthorised(request)
            if session.sign and (
                request.path not in SIGN_PATHS or request.query.get("camera") != session.sign
            ):
                raise web.HTTPForbidden(text="This login is only for a door sign.")
        return await handler(request)

    async def _ask(self, request: web.Request) -> web.Response:
        if not (session := self._session_of(request)):
            raise _unauthorised(request)
        response = web.json_response({"has_password": not self._is_open, "sign": session.sign})
        if session.sign:
            self._set_cookie(request, response, request.cookies[self._cookie], session.sign)
        return response

    async def _enter(self, request: web.Request) -> web.Response:
        """Someone who is logged in needs no password to trade that for a sign's session."""
        login = parsed(_Login, await json_of(request))
        if self._is_open:
            raise web.HTTPBadRequest(text="The page has no password.")
        if login.password is not None:
            is_allowed = self._is_right(request, login.password.get_secret_value().encode())
        else:
            session = self._session_of(request)
            is_allowed = bool(login.sign is not None and session and not session.sign)
        if not is_allowed:
            raise web.HTTPUnauthorized(text="Wrong password.")
        sign = self._name_camera(str(login.sign)) if isinstance(login.sign, int) else login.sign
        self._sessions.end(request.cookies.get(self._cookie, ""))
        response = web.json_response({"has_password": True, "sign": sign})
        self._set_cookie(request, response, self._sessions.open(sign), sign)
        return response

    async def _leave(self, request: web.Request) -> web.Response:
        self._sessions.end(request.cookies.get(self._cookie, ""))
        response = web.Response(status=204)
        response.del_cookie(self._cookie)
        return response

    def _session_of(self, request: web.Request) -> Session | None:
        if self._is_open:
            return Session()
        session = self._sessions.find(request.cookies.get(self._cookie, ""))
        # A browser may go on sending a password that it was once given, which no logout could end.
        if not session and "Authorization" in request.headers and not _is_from_page(request):
            given = _password_in(request.headers["Authorization"])
            return Session() if self._is_right(request, given) else None
        return session

    def _is_right(self, request: web.Request, given: bytes) -> bool:
        try:
            return self._password.is_right(given, request.remote or "")
        except LockedOutError:
            raise web.HTTPTooManyRequests(
                headers={"Retry-After": str(LOCKOUT_SECONDS)},
                text="Too many wrong passwords. Wait a minute.",
            ) from None

    def _set_cookie(
        self, request: web.Request, response: web.Response, token: str, sign: str | None
    ) -> None:
        response.set_cookie(
            self._cookie,
            token,
            max_age=SIGN_COOKIE_SECONDS if sign else OPERATOR_SECONDS,
            httponly=True,
            samesite="Strict",
            secure=request.secure or None,
        )


def _is_from_another_origin(request: web.Request) -> bool:
    """Programs send neither header. The first holds behind a proxy that rewrites the host, too."""
    if request.headers.get("Sec-Fetch-Site", "none") != "none":
        return request.headers["Sec-Fetch-Site"] != "same-origin"
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2].lower() != request.host.lower()


def _is_from_page(request: web.Request) -> bool:
    return request.headers.get("X-Requested-With") == "page"


def _unauthorised(request: web.Request) -> web.HTTPException:
    """The page has a form of its own, which the browser's dialog must not cover."""
    challenge = {"WWW-Authenticate": 'Basic realm="AIpro Watch", charset="UTF-8"'}
    return web.HTTPUnauthorized(headers=None if _is_from_page(request) else challenge)


def _host_name(request: web.Request) -> str:
    host = request.headers.get("Host", "")
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _password_in(header: str) -> bytes:
    try:
        return base64.b64decode(header.partition(" ")[2]).partition(b":")[2]
    except ValueError:
        return b""


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
