"""The process that feeds one stream to VDEC. Pictures stay on the device until they are released.

The decoder holds frames back, so nothing here waits for a packet's own picture.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from edge_app.board.acl import HOST_TO_DEVICE, checked, copy
from edge_app.core.geometry import Rect, Size
from edge_app.core.rpc import serve
from edge_app.preprocess.dvpp_rules import NV12, output_layout
from edge_app.preprocess.dvpp_worker import Acl

REPORT_MILLISECONDS = 300


class Vdec(Acl):
    def __init__(self) -> None:
        super().__init__()
        self._finished: deque[tuple[int, int]] = deque()
        self._packets: dict[int, int] = {}
        self._pictures: dict[int, int] = {}
        """Addresses on the device, by ticket."""
        self._spare: list[int] = []
        self._is_reporting = True

    def start(self, profile: int, size: Sequence[int], channel_id: int) -> tuple[None, list[Any]]:
        acl, later, self._layout = self._acl, self._resources.callback, output_layout(Size(*size))
        later(self._free_pictures)
        # The channel must go first: destroying it waits for callbacks, which need the thread.
        thread = checked("start_thread", acl.util.start_thread(self._report, []))
        later(acl.util.stop_thread, thread)
        later(setattr, self, "_is_reporting", False)
        self._decoder = acl.media.vdec_create_channel_desc()
        later(acl.media.vdec_destroy_channel_desc, self._decoder)
        fields = {
            "channel_id": channel_id,
            "thread_id": thread,
            "callback": self._on_decoded,
            "entype": profile,
            "out_pic_format": NV12,
            "out_pic_width": size[0],
            "out_pic_height": size[1],
        }
        for field, value in fields.items():
            setter = getattr(acl.media, f"vdec_set_channel_desc_{field}")
            checked(f"vdec_set_channel_desc_{field}", setter(self._decoder, value))
        checked("vdec_create_channel", acl.media.vdec_create_channel(self._decoder))
        later(acl.media.vdec_destroy_channel, self._decoder)
        return None, []

    def send(
        self, packet: Any, ticket: int, is_wanted: bool, released: Sequence[int]
    ) -> tuple[tuple[list[tuple[int, int]], float], list[Any]]:
        """Gives the tickets that are done, each with its code, and this process's CPU time."""
        media = self._acl.media
        self._spare += map(self._pictures.pop, released)
        address = self._packets[ticket] = checked("dvpp_malloc", media.dvpp_malloc(packet.nbytes))
        copy(self._acl, address, packet.ctypes.data, packet.nbytes, HOST_TO_DEVICE)
        stream = media.dvpp_create_stream_desc()
        checked("set_stream_desc_data", media.dvpp_set_stream_desc_data(stream, address))
        checked("set_stream_desc_size", media.dvpp_set_stream_desc_size(stream, packet.nbytes))
        if is_wanted:
            if not self._spare:
                self._spare.append(
                    checked("dvpp_malloc", media.dvpp_malloc(self._layout.size_bytes))
                )
            self._pictures[ticket] = self._spare.pop()
            picture = self._describe(ExitStack(), self._pictures[ticket], self._layout)
            code = media.vdec_send_frame(self._decoder, stream, picture, 0, ticket)
        else:
            code = media.vdec_send_skipped_frame(self._decoder, stream, 0, ticket)
        checked("vdec_send_frame", code)
        finished = [self._finished.popleft() for _ in range(len(self._finished))]
        for done, _ in finished:
            media.dvpp_free(self._packets.pop(done))
        return (finished, time.process_time()), []

    def part(self, ticket: int, crop: Sequence[int], size: Sequence[int]) -> tuple[None, list[Any]]:
        """The luma and the chroma of a part of a decoded picture, scaled to `size`."""
        with ExitStack() as job:
            picture = self._describe(job, self._pictures[ticket], self._layout)
            return self._crop_and_paste(job, picture, Size(*size), Rect(*crop), Rect(0, 0, *size))

    def _report(self, _: object) -> None:
        self._acl.rt.set_context(self._context)
        while self._is_reporting:
            self._acl.rt.process_report(REPORT_MILLISECONDS)

    def _on_decoded(self, stream: int, picture: int, ticket: int) -> None:
        media = self._acl.media
        code = media.dvpp_get_pic_desc_ret_code(picture) if picture else 0
        media.dvpp_destroy_stream_desc(stream)
        if picture:
            media.dvpp_destroy_pic_desc(picture)
        self._finished.append((ticket, code))

    def _free_pictures(self) -> None:
        for address in (*self._packets.values(), *self._pictures.values(), *self._spare):
            self._acl.media.dvpp_free(address)


if __name__ == "__main__":
    serve(Vdec())
