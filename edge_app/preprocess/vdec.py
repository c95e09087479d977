"""Decodes a camera's H.264 or H.265 on the NPU, where that is right and cheaper than on the CPU."""

from __future__ import annotations

import logging
import math
import re
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

import av
import cv2

from edge_app.core.geometry import Rect, Size, size_of
from edge_app.core.images import LazyPicture, PictureError
from edge_app.core.waiting import RateLimit
from edge_app.preprocess.dvpp import DvppError
from edge_app.preprocess.dvpp_check import MAX_MEAN_ERROR
from edge_app.preprocess.dvpp_rules import MAX_SIDE
from edge_app.preprocess.vdec_channel import MAX_HELD_PACKETS, Channel, DevicePicture
from edge_app.sources.decoding import Decoder, VideoPicture

log = logging.getLogger(__name__)

PROFILES = {
    ("hevc", "Main"): 0,
    ("h264", "Baseline"): 1,
    ("h264", "Constrained Baseline"): 1,
    ("h264", "Main"): 2,
    ("h264", "High"): 3,
}
"""VDEC's number for each codec and profile that it takes."""
MIN_SIDE = 128
CHECKED_PICTURES = 8
CHECKED_SIZE = Size(576, 320)
MAX_REPLAYED_PACKETS = 600
RETRY_SECONDS = 300.0
_START_CODE = b"\0\0\1"
_SPS = {"h264": _START_CODE + rb"[\x27\x47\x67]", "hevc": _START_CODE + rb"\x42\x01"}
"""How a sequence parameter set begins. It holds the resolution."""


@dataclass
class _Check:
    """Both decoders have the same packets. The first picture warms them up, and is not timed."""

    expected: dict[int | None, VideoPicture] = field(default_factory=dict)
    errors: dict[bool, list[float]] = field(default_factory=lambda: {False: [], True: []})
    """For each of the two colour ranges."""
    cpu_seconds: float = 0.0
    dvpp_seconds: float = 0.0


class HardwareDecoder(Decoder):
    """Starts on the CPU, compares VDEC with it on the stream itself, and then lets VDEC take over.

    It keeps the packets since the last key frame, so that the CPU can take over again at once.
    Only `per_second` pictures are given out. With `if_cheaper`, VDEC must also cost less CPU time.
    """

    def __init__(
        self,
        stream: av.VideoStream,
        *,
        name: str,
        device_id: int,
        per_second: float | None,
        if_cheaper: bool,
    ) -> None:
        super().__init__(stream)
        self.verdict = ""
        """Which unit decodes, and why. Empty until that has been decided."""
        self._name = name
        self._device_id = device_id
        self._wanted = RateLimit(per_second)
        self._if_cheaper = if_cheaper
        self._opening: Future[Channel] | None = None
        self._channel: Channel | None = None
        self._check: _Check | None = None
        self._since_key: list[av.Packet] = []
        self._sps = b""
        self._try_at = 0.0

    def pictures(self, packet: av.Packet) -> Sequence[LazyPicture]:
        if packet.is_keyframe:
            self._since_key.clear()
            self._take_opened_channel()
        if not self._channel or not packet.size:
            pictures = self.decode(packet)
            if pictures and not self._opening and time.monotonic() >= self._try_at:
                self._open_channel(size_of(pictures[-1]))
            return pictures
        if len(self._since_key) < MAX_REPLAYED_PACKETS:
            self._since_key.append(packet)
        if self._check:
            return self._decode_on_both(packet, self._check)
        try:
            return self._send(packet)
        except DvppError as error:
            self._give_up(str(error), retry=True)
            self._codec.flush_buffers()
            return [picture for old in self._since_key for picture in self.decode(old)][-1:]

    def close(self) -> None:
        if self._opening:
            self._opening.add_done_callback(_close_if_opened)
        if self._channel:  # The reader must not wait for a teardown that hangs.
            threading.Thread(target=self._channel.close, name="vdec", daemon=True).start()
        self._opening = self._channel = self._check = None

    def _open_channel(self, size: Size) -> None:
        codec, coded = self._codec, (self._codec.width, self._codec.height)
        profile = PROFILES.get((codec.name, codec.profile or ""))
        fits = size == coded and all(MIN_SIDE <= s <= MAX_SIDE and s % 2 == 0 for s in size)
        # RTMP's packets have lengths in place of start codes, and so has its extradata.
        is_annex_b = not (codec.extradata or b"").startswith(b"\1")
        if codec.name not in _SPS:  # There is nothing to say of a camera that sends JPEGs.
            self._try_at = math.inf
            return None
        if profile is None or not fits or not is_annex_b:
            return self._give_up(
                f"It cannot take this stream ({codec.name} {codec.profile}, {size})."
            )
        opening: Future[Channel] = Future()

        def open_channel() -> None:
            try:
                opening.set_result(Channel(self._device_id, profile, size))
            except Exception as error:
                opening.set_exception(error)

        self._opening = opening
        return threading.Thread(target=open_channel, name="vdec", daemon=True).start()

    def _take_opened_channel(self) -> None:
        if self._opening and self._opening.done():
            opening, self._opening = self._opening, None
            if error := opening.exception():
                self._give_up(str(error), retry=True)
            else:
                self._channel, self._check, self._sps = opening.result(), _Check(), b""

    def _send(self, packet: av.Packet) -> list[DevicePicture]:
        assert self._channel
        data = bytes(packet)
        if packet.is_keyframe:
            if not (self._sps or self._sps_in(data)):
                data = (self._codec.extradata or b"") + data
            sps = self._sps_in(data) or self._sps
            if self._sps and sps != self._sps:
                raise DvppError("The stream has changed its resolution or its settings.")
            self._sps = sps
        return self._channel.send(data, packet.pts, is_wanted=self._wanted.take(time.monotonic()))

    def _sps_in(self, data: bytes) -> bytes:
        found = re.search(_SPS[self._codec.name], data)
        return data[found.end() :].partition(_START_CODE)[0].rstrip(b"\0") if found else b""

    def _decode_on_both(self, packet: av.Packet, check: _Check) -> Sequence[LazyPicture]:
        channel, started = self._channel, time.thread_time()
        assert channel
        pictures, is_timed = self.decode(packet), bool(check.errors[True])
        check.expected.update({picture.stamp: picture for picture in pictures})
        for stamp in list(check.expected)[:-MAX_HELD_PACKETS]:
            del check.expected[stamp]
        try:
            decoded, child_seconds = time.thread_time(), channel.cpu_seconds
            found = self._send(packet)
            check.cpu_seconds += is_timed * (decoded - started)
            check.dvpp_seconds += is_timed * (
                time.thread_time() - decoded + channel.cpu_seconds - child_seconds
            )
            for picture in found:
                self._compare(picture, check, channel, is_timed)
        except (DvppError, PictureError) as error:
            self._give_up(str(error), retry=True)
        if self._check and len(check.errors[True]) > CHECKED_PICTURES:
            self._conclude(check, channel)
        return pictures

    def _compare(
        self, found: DevicePicture, check: _Check, channel: Channel, is_timed: bool
    ) -> None:
        if found.stamp not in check.expected:
            raise DvppError("It gives a picture where the CPU gives none.")
        whole, started = Rect(0, 0, *channel.size), time.thread_time()
        expected = check.expected[found.stamp].part(whole, CHECKED_SIZE)
        check.cpu_seconds += is_timed * (time.thread_time() - started)
        for channel.full_range in (False, True):
            started = time.thread_time()
            picture = found.part(whole, CHECKED_SIZE)
            check.dvpp_seconds += is_timed * (time.thread_time() - started) / 2
            check.errors[channel.full_range].append(float(cv2.absdiff(picture, expected).mean()))

    def _conclude(self, check: _Check, channel: Channel) -> None:
        error, channel.full_range = min((max(found), full) for full, found in check.errors.items())
        share = check.dvpp_seconds / max(check.cpu_seconds, 1e-9)
        finding = f"Its picture is off by {error:.1f} levels, for {share:.0%} of the CPU's time."
        if error > MAX_MEAN_ERROR or (self._if_cheaper and share >= 1):
            self._give_up(finding)
        else:
            self.verdict = f"Decoding on the NPU. {finding}"
            log.info("[%s] %s", self._name, self.verdict)
            self._check = None

    def _give_up(self, reason: str, *, retry: bool = False) -> None:
        self.verdict = f"Decoding on the CPU, and not the NPU. {reason}"
        log.log(logging.WARNING if retry else logging.INFO, "[%s] %s", self._name, self.verdict)
        self._try_at = time.monotonic() + (RETRY_SECONDS if retry else math.inf)
        self.close()


def _close_if_opened(opening: Future[Channel]) -> None:
    if not opening.exception():
        opening.result().close()
