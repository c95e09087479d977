"""Checks a camera's TLS certificate, which FFmpeg's RTSP client does not do in every release."""

from __future__ import annotations

import hashlib
import socket
import ssl
from functools import cache

from edge_app.sources.address import Address
from edge_app.sources.base import SourceError

_verifying_context = cache(ssl.create_default_context)


def check_certificate(address: Address, fingerprint: str | None, timeout_seconds: float) -> None:
    """It must have this SHA-256 fingerprint or, with none, be from an authority that is trusted.

    Raises SourceError if it is not, and OSError if the camera cannot be reached.
    """
    if not fingerprint:
        try:
            _fingerprint_of(address, _verifying_context(), timeout_seconds)
            return
        except ssl.SSLCertVerificationError as error:
            complaint = f"is not trusted ({error.verify_message.rstrip('.')})"
    else:
        complaint = "has changed"
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
    found = _fingerprint_of(address, unverified, timeout_seconds)
    if found != fingerprint:
        raise SourceError(
            f"The certificate of {address} {complaint}. If it is the camera's own, trust it with "
            f"this key for the camera: fingerprint: {found}"
        )


def _fingerprint_of(address: Address, context: ssl.SSLContext, timeout_seconds: float) -> str:
    host = address.host.strip("[]")
    with (
        socket.create_connection((host, address.port), timeout_seconds) as plain,
        context.wrap_socket(plain, server_hostname=host) as link,
    ):
        return hashlib.sha256(link.getpeercert(binary_form=True) or b"").hexdigest()
