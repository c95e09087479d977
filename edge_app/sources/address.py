"""A network camera's address, whose login, path and query may all be secret."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from edge_app.sources.base import SourceError

DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322, "rtmp": 1935, "rtmps": 443, "http": 80, "https": 443}
TLS_SCHEMES = ("rtsps", "rtmps", "https")
_LOCATION = re.compile(r"(?P<host>[\w.-]+|\[[\w:.%]+\])(:(?P<port>\d{1,5}))?([/?].*)?", re.DOTALL)


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int
    login: str = field(repr=False)
    location: str = field(repr=False)
    """All that follows the login: the host, the port, the path and the query."""

    @property
    def url(self) -> str:
        """For FFmpeg, with the login percent-encoded whether or not it was typed so."""
        login = ":".join(quote(unquote(part), safe="") for part in self.login.split(":", 1))
        return f"{self.scheme}://{login}{'@' if login else ''}{self.location}"

    def __str__(self) -> str:
        """Safe to show. It differs between a recorder's channels, and outlasts a new password."""
        digest = hashlib.sha256(self.location.encode(errors="replace")).hexdigest()
        return f"{self.scheme}://{self.host}~{digest[:6]}"


def is_address(text: str) -> bool:
    scheme, mark, _ = text.strip().partition("://")
    return bool(mark) and scheme.lower() in DEFAULT_PORTS


def parse_address(text: str) -> Address:
    """A password may be typed with any signs. An address that then has two readings is refused."""
    scheme, _, rest = text.strip().partition("://")
    scheme = scheme.lower()
    # A login has a colon, and ends at an @. An @ that follows `key=` is part of a query.
    authority = re.split("[/?]", rest)[0]
    login_span = re.split(r"[/?][^@]*=", rest)[0] if ":" in authority else authority
    starts = [at.end() for at in re.finditer("@", login_span)]
    path_start = len(rest.partition("/")[0])
    first = max((start for start in starts if start <= path_start), default=0)
    matches = [
        match
        for start in (first, *(start for start in starts if start > first))
        if (match := _LOCATION.fullmatch(rest, start)) and int(match["port"] or 0) < 65536
    ]
    if len(matches) != 1:
        raise SourceError(
            f"A camera's address is not clearly {scheme}://USER:PASSWORD@HOST:PORT/PATH. "
            "Percent-encode a / in the password as %2F, and an @ in the path as %40."
        )
    (match,) = matches
    port = int(match["port"] or DEFAULT_PORTS[scheme])
    return Address(scheme, match["host"], port, rest[: max(match.start() - 1, 0)], match[0])


def may_hold_secrets(text: str) -> bool:
    """Whether something that is no file might be a mistyped address, and so is not to be shown."""
    return bool(re.search(r"[:@?=]|^[\w-]+(\.[\w-]+)+/", text))
