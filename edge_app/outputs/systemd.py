"""Tells systemd that the loop is turning, and how things stand."""

from __future__ import annotations

import os
import socket

from edge_app.outputs.base import Output
from edge_app.outputs.messages import Status


def notify_address() -> str | None:
    """Set only when the app runs as a service."""
    return os.environ.get("NOTIFY_SOCKET")


class Systemd(Output):
    """The watchdog is fed by the loop's ticks. A lost camera is no reason for a restart."""

    name = "systemd"

    def __init__(self, address: str) -> None:
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._stalled = False
        self._summary = ""

    def on_status(self, status: Status) -> None:
        self._stalled = status.stalled
        if status.summary != self._summary:
            self._summary = status.summary
            self._send(f"READY=1\nSTATUS={status.summary}")

    def on_tick(self) -> None:
        if not self._stalled:
            self._send("WATCHDOG=1")

    def close(self) -> None:
        with self._socket:
            self._send("STOPPING=1")

    def _send(self, message: str) -> None:
        self._socket.sendto(message.encode(errors="replace"), self._address)
