"""One stream's channel on the NPU's video decoder, and the pictures that stay in its memory."""

from __future__ import annotations

import itertools
import threading
import time
import weakref
from collections import deque
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from edge_app.core.child import ChildError
from edge_app.core.geometry import WIDTH_STEP, Placement, Rect, Size
from edge_app.core.images import LazyPicture, Picture, PictureError, shrunk_grey
from edge_app.preprocess.dvpp import OPEN_TIMEOUT_SECONDS, DvppError, nv12_to_bgr, start_worker
from edge_app.preprocess.dvpp_rules import can_place

TIMEOUT_SECONDS = 2
MAX_HELD_PACKETS = 24
"""A decoder holds back at most 16 frames. Beyond this, it has stopped in silence."""
STALLED_PACKETS, STALLED_SECONDS = 5, 0.6
"""Once it is under way, it has also stopped if it lets both pass with no answer."""
MAX_PICTURES = 64
_channel_ids = itertools.count()


class Channel:
    """Raises DvppError for any failure, after which it is of no more use."""

    def __init__(self, device_id: int, profile: int, size: Size) -> None:
        self.size = size
        self.full_range = False
        self.cpu_seconds = 0.0
        """What its process had used, as of the last packet."""
        self._turn = threading.Lock()
        self._tickets = itertools.count(1)
        self._held: dict[int, tuple[int | None, bool]] = {}
        """Each packet's time stamp, and whether its picture is wanted."""
        self._released: deque[int] = deque()
        self._pictures: weakref.WeakSet[DevicePicture] = weakref.WeakSet()
        self._has_scaled = False
        self._answered: tuple[int, float] | None = None
        """The ticket and the time of the last packet that brought an answer."""
        self._worker = start_worker("edge_app.preprocess.vdec_worker", device_id)
        try:
            keys = {"profile": profile, "size": tuple(size), "channel_id": next(_channel_ids) % 128}
            self._call("start", timeout_seconds=OPEN_TIMEOUT_SECONDS, **keys)
        except DvppError:
            self._worker.close()
            raise

    def send(self, data: bytes, stamp: int | None, *, is_wanted: bool) -> list[DevicePicture]:
        """The wanted pictures that have come out by now, which are from earlier packets."""
        if len(self._held) > MAX_HELD_PACKETS or len(self._pictures) > MAX_PICTURES:
            raise DvppError("The decoder has stalled.")
        ticket = next(self._tickets)
        self._held[ticket] = stamp, is_wanted
        released = [self._released.popleft() for _ in range(len(self._released))]
        (finished, self.cpu_seconds), _ = self._call(
            "send",
            np.frombuffer(data, np.uint8),
            ticket=ticket,
            is_wanted=is_wanted,
            released=released,
            timeout_seconds=TIMEOUT_SECONDS,
        )
        if finished:
            self._answered = ticket, time.monotonic()
        elif self._answered:
            last_ticket, answered_at = self._answered
            is_late = time.monotonic() - answered_at >= STALLED_SECONDS
            if is_late and ticket - last_ticket >= STALLED_PACKETS:
                raise DvppError("The decoder has stalled.")
        pictures = []
        for done, code in finished:
            stamp, is_wanted = self._held.pop(done)
            if code:
                raise DvppError(f"The decoder refused a frame, with code {code}.")
            if is_wanted:
                pictures.append(DevicePicture(self, done, stamp))
                weakref.finalize(pictures[-1], self._released.append, done)
        self._pictures.update(pictures)
        return pictures

    def planes(self, ticket: int, crop: Rect, size: Size) -> list[Any]:
        timeout_seconds = TIMEOUT_SECONDS if self._has_scaled else OPEN_TIMEOUT_SECONDS
        keys = {"ticket": ticket, "crop": tuple(crop), "size": tuple(size)}
        planes: list[Any] = self._call("part", timeout_seconds=timeout_seconds, **keys)[1]
        self._has_scaled = True
        return planes

    def close(self) -> None:
        """Tearing a channel down can hang, so it has a deadline, and then the process is killed."""
        with suppress(DvppError):
            self._call("close", timeout_seconds=TIMEOUT_SECONDS)
        self._worker.close()

    def _call(self, method: str, *arrays: Any, **keys: Any) -> Any:
        with self._turn:
            try:
                return self._worker.call(method, *arrays, **keys)
            except ChildError as error:
                raise DvppError(f"The decoder failed in '{method}': {error}.") from error


class DevicePicture(LazyPicture):
    """Only the part that is asked for leaves the device, and at the size that is asked for."""

    is_on_device = True

    def __init__(self, channel: Channel, ticket: int, stamp: int | None) -> None:
        self.stamp = stamp
        self._channel = channel
        self._ticket = ticket
        self._whole = Rect(0, 0, *channel.size)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._whole.height, self._whole.width, 3

    def _convert(self) -> Picture:
        return self._fetch(self._whole, self._channel.size)

    def grey(self, size: Size) -> Picture:
        return shrunk_grey(self.part(self._whole, Size(2 * size.width, 2 * size.height)), size)

    def part(self, crop: Rect, size: Size) -> Picture:
        target = _on_grid(size)
        placement = Placement(self._channel.size, target, crop, Rect(0, 0, *target))
        if self._picture is not None or not can_place(placement, is_jpeg=False):
            return super().part(crop, size)
        return self._fetch(crop, size)

    def _fetch(self, crop: Rect, size: Size) -> Picture:
        target = _on_grid(size)
        try:
            luma, chroma = self._channel.planes(self._ticket, crop, target)
        except DvppError as error:
            raise PictureError(str(error)) from error
        picture = nv12_to_bgr(luma, chroma, full_range=self._channel.full_range)
        return picture if target == size else np.asarray(cv2.resize(picture, size), np.uint8)


def _on_grid(size: Size) -> Size:
    return Size(size.width + -size.width % WIDTH_STEP, size.height + size.height % 2)
