"""A network camera: an RTSP, RTMP or HTTP stream, or an address that gives one JPEG at a time."""

from __future__ import annotations

import errno
import socket
import ssl
import time
from collections.abc import Callable, Generator

import av

from edge_app.sources.address import TLS_SCHEMES, Address
from edge_app.sources.base import Frame, Source, SourceError, stated_rate
from edge_app.sources.certificates import check_certificate
from edge_app.sources.decoding import Decoder, open_container, video_stream

READ_TIMEOUT_SECONDS = 10
SNAPSHOT_SECONDS = 0.2
"""An address that gives one picture is asked this often."""
_NO_ANSWER = "no answer. Check its power and the network"
_CAUSES: dict[tuple[type[Exception], ...], str] = {
    (av.HTTPUnauthorizedError, av.HTTPForbiddenError): (
        "it refused the login. Check the user name and the password"
    ),
    (av.HTTPNotFoundError, av.HTTPBadRequestError): (
        "it has no such path. Check the part of the address after the host"
    ),
    (av.ExitError, TimeoutError, socket.timeout): _NO_ANSWER,
    (ConnectionRefusedError,): "no answer on that port. Check the port, and that the stream is on",
    (ssl.SSLError,): "TLS failed on that port. Check the port and the scheme",
}


class Stream(Source):
    """`fingerprint` is that of a certificate to trust."""

    live = True
    frames_per_second = 30.0

    def __init__(self, address: Address, start_seconds: float, fingerprint: str | None) -> None:
        self.address = address
        self.start_seconds = start_seconds
        self.open_decoder: Callable[[av.VideoStream], Decoder] = Decoder
        self._fingerprint = fingerprint

    def frames(self) -> Generator[Frame, None, None]:
        format_name, is_http = None, self.address.scheme.startswith("http")
        while True:
            asked_at = time.monotonic()
            try:
                with self._open(format_name) as container:
                    count = yield from self._decode(container)
            except (av.FFmpegError, OSError) as error:  # Its text quotes the whole address.
                is_late = time.monotonic() - asked_at >= min(
                    self.start_seconds, READ_TIMEOUT_SECONDS
                )
                is_garbled = isinstance(error, av.InvalidDataError) or error.errno in (
                    errno.EIO,
                    errno.EINVAL,
                )
                if is_garbled and is_http and not format_name:
                    # Firmware often gets its headers or its framing wrong. This reads just JPEGs.
                    format_name = "jpeg_pipe"
                    continue
                cause = (
                    _NO_ANSWER if is_late else self._cause(error, is_garbled and bool(format_name))
                )
                raise SourceError(f"Cannot open {self.address}: {cause}.") from None
            if count > 1 or not is_http:
                raise SourceError(f"{self.address} has stopped sending pictures.")
            time.sleep(max(asked_at + SNAPSHOT_SECONDS - time.monotonic(), 0))

    def _open(self, format_name: str | None) -> av.container.InputContainer:
        is_rtsp = self.address.scheme.startswith("rtsp")
        # Probing delays the first picture, and is needed only to find a stream that is not listed.
        options = {
            "analyzeduration": "1" if format_name or is_rtsp else "1000000",
            "fpsprobesize": "0",
        }
        if is_rtsp:
            options.update(rtsp_flags="prefer_tcp", allowed_media_types="video")
        if self.address.scheme in TLS_SCHEMES:
            check_certificate(self.address, self._fingerprint, self.start_seconds)
            options["tls_verify"] = "0"  # FFmpeg knows nothing of fingerprints.
        return open_container(
            self.address.url,
            format=format_name,
            container_options=options,
            timeout=(self.start_seconds, READ_TIMEOUT_SECONDS),
        )

    def _cause(self, error: av.FFmpegError | OSError, has_no_jpeg: bool) -> str:
        for kinds, cause in _CAUSES.items():
            if isinstance(error, kinds):
                return cause
        try:
            socket.getaddrinfo(self.address.host.strip("[]"), None)
        except (OSError, UnicodeError):
            return "no computer has that name. Check the host"
        if has_no_jpeg or isinstance(error, av.InvalidDataError):
            return "what it sends is not video. Check the address"
        return f"{error.strerror}. Check the address and the network"

    def _decode(self, container: av.container.InputContainer) -> Generator[Frame, None, int]:
        """Give its pictures, and at the end their number."""
        stream = video_stream(container)
        if stream is None:
            raise SourceError(f"{self.address} sends no video.")
        self.frames_per_second = stated_rate(stream.average_rate, self.frames_per_second)
        decoder = self.open_decoder(stream)
        decoded_at, count = time.monotonic(), 0
        try:
            for packet in container.demux():
                for picture in decoder.pictures(packet) if packet.stream is stream else ():
                    yield Frame(picture)
                    decoded_at, count = time.monotonic(), count + 1
                if time.monotonic() - decoded_at > self.start_seconds:
                    count = 0
                    break
        except av.FFmpegError:  # After a good start, it only means that the stream is over.
            if not count or (count == 1 and container.format.name == "mpjpeg"):
                raise
        finally:
            decoder.close()
        if not count:
            raise SourceError(
                f"{self.address} sends data, but no picture decodes from it. Check its codec, and "
                f"that it sends a key frame within {self.start_seconds:g} s (start_seconds)."
            )
        return count
