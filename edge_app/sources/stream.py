"""An RTSP or HTTP stream."""

from __future__ import annotations

import re
import zlib
from collections.abc import Generator

import cv2

from edge_app.sources.base import Frame, Source, SourceError
from edge_app.sources.capture import capturing, pictures, stated_rate

SCHEMES = ("rtsp://", "rtsps://", "http://", "https://")
_OPTIONS = {
    cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: 6000,
    cv2.CAP_PROP_READ_TIMEOUT_MSEC: 3000,
    cv2.CAP_PROP_N_THREADS: 1,  # Each further decoding thread holds back one frame.
}


def without_secrets(address: str) -> str:
    """An address fit for a log. A password may be before the host, in the path or in the query."""
    scheme, mark, rest = address.partition("://")
    login, _, place = rest.rpartition("@")
    if re.search(r"/.*=", login, re.DOTALL):  # That @ may be part of a password in the query.
        return f"{scheme}{mark}camera-{zlib.crc32(place.encode(errors='replace')) % 10000}"
    return scheme + mark + re.split(r"[?#]|[^/]*=", place)[0]


class Stream(Source):
    live = True

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        self._url = f"{scheme.lower()}://{rest}"

    def frames(self) -> Generator[Frame, None, None]:
        shown = without_secrets(self._url)
        failure = f"Cannot open {shown}. Check the address, the password and the network."
        with capturing(self._url, cv2.CAP_FFMPEG, failure=failure, options=_OPTIONS) as capture:
            self.frames_per_second = stated_rate(capture, self.frames_per_second)
            yield from map(Frame, pictures(capture))
        raise SourceError(f"{shown} has stopped sending pictures.")
