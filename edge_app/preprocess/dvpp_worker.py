"""The process that calls pyACL, apart from both the app and Lite.

One channel, one stream and three buffers serve every frame. A buffer grows when it must.
"""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import numpy as np

from edge_app.board.acl import DEVICE_TO_HOST, HOST_TO_DEVICE, checked, copy, open_device
from edge_app.core.geometry import Rect, Size
from edge_app.core.rpc import serve
from edge_app.preprocess.dvpp_rules import NV12, Layout, bgr_layout, decoded_layout, output_layout


class Acl:
    def __init__(self) -> None:
        import acl

        self._acl = acl
        self._resources = ExitStack()
        self._buffers: dict[str, tuple[int, int]] = {}

    def open(self, device_id: int) -> tuple[str, list[Any]]:
        acl, later = self._acl, self._resources.callback
        self._context = open_device(acl, device_id, self._resources)
        self._stream = checked("create_stream", acl.rt.create_stream())
        later(acl.rt.destroy_stream, self._stream)
        self._channel = acl.media.dvpp_create_channel_desc()
        later(acl.media.dvpp_destroy_channel_desc, self._channel)
        checked("dvpp_create_channel", acl.media.dvpp_create_channel(self._channel))
        later(acl.media.dvpp_destroy_channel, self._channel)
        later(self._free_buffers)
        self._soc_name = acl.get_soc_name()
        return self._soc_name, []

    def resize(
        self, content: Any, source: list[int], target: list[int], crop: list[int], paste: list[int]
    ) -> tuple[None, list[Any]]:
        """`content` is BGR pixels or a JPEG's bytes. Gives the paste area's luma and chroma."""
        with ExitStack() as job:
            load = self._decode if content.ndim == 1 else self._upload_pixels
            picture = load(job, content, Size(*source))
            return self._crop_and_paste(job, picture, Size(*target), Rect(*crop), Rect(*paste))

    def _crop_and_paste(
        self, job: ExitStack, picture: int, target: Size, crop: Rect, paste: Rect
    ) -> tuple[None, list[Any]]:
        layout = output_layout(target)
        address = self._buffer("output", layout.size_bytes)
        output = self._describe(job, address, layout)
        areas = (self._region(job, area) for area in (crop, paste))
        self._run(self._acl.media.dvpp_vpc_crop_and_paste_async, picture, output, *areas)
        planes = np.empty((layout.stride_rows * 3 // 2, layout.stride_bytes), np.uint8)
        copy(self._acl, planes.ctypes.data, address, planes.nbytes, DEVICE_TO_HOST)
        left, top, width, height = paste
        chroma = planes[layout.stride_rows :][top // 2 : (top + height) // 2, left : left + width]
        return None, [planes[paste.slices], chroma.reshape(height // 2, width // 2, 2)]

    def close(self) -> tuple[None, list[Any]]:
        self._resources.close()
        return None, []

    def _upload_pixels(self, job: ExitStack, pixels: Any, size: Size) -> int:
        layout = bgr_layout(size)
        if pixels.nbytes != layout.size_bytes:
            spare = (
                (0, layout.stride_rows - size.height),
                (0, layout.stride_bytes // 3 - size.width),
                (0, 0),
            )
            pixels = np.pad(pixels, spare, "edge")
        return self._describe(job, self._upload(pixels), layout)

    def _decode(self, job: ExitStack, jpeg: Any, size: Size) -> int:
        media, layout = self._acl.media, decoded_layout(size, self._soc_name)
        predicted = checked(
            "dvpp_jpeg_predict_dec_size",
            media.dvpp_jpeg_predict_dec_size(jpeg.ctypes.data, jpeg.nbytes, NV12),
        )
        size_bytes = max(predicted, layout.size_bytes)
        decoded = self._describe(job, self._buffer("decoded", size_bytes), layout, size_bytes)
        self._run(media.dvpp_jpeg_decode_async, self._upload(jpeg), jpeg.nbytes, decoded)
        return decoded

    def _upload(self, array: Any) -> int:
        address = self._buffer("input", array.nbytes)
        copy(self._acl, address, array.ctypes.data, array.nbytes, HOST_TO_DEVICE)
        return address

    def _run(self, operation: Any, *arguments: int) -> None:
        checked(operation.__name__, operation(self._channel, *arguments, self._stream))
        checked("synchronize_stream", self._acl.rt.synchronize_stream(self._stream))

    def _buffer(self, role: str, size_bytes: int) -> int:
        if role in self._buffers and self._buffers[role][1] < size_bytes:
            checked("dvpp_free", self._acl.media.dvpp_free(self._buffers.pop(role)[0]))
        if role not in self._buffers:
            room = 1 << (size_bytes - 1).bit_length()  # JPEGs differ in size from frame to frame.
            self._buffers[role] = checked("dvpp_malloc", self._acl.media.dvpp_malloc(room)), room
        return self._buffers[role][0]

    def _free_buffers(self) -> None:
        while self._buffers:
            self._acl.media.dvpp_free(self._buffers.popitem()[1][0])

    def _describe(self, job: ExitStack, address: int, layout: Layout, size_bytes: int = 0) -> int:
        media = self._acl.media
        descriptor: int = media.dvpp_create_pic_desc()
        job.callback(media.dvpp_destroy_pic_desc, descriptor)
        fields = ("format", "width", "height", "width_stride", "height_stride", "data", "size")
        for field, value in zip(fields, (*layout, address, size_bytes or layout.size_bytes)):
            checked(
                f"dvpp_set_pic_desc_{field}",
                getattr(media, f"dvpp_set_pic_desc_{field}")(descriptor, value),
            )
        return descriptor

    def _region(self, job: ExitStack, area: Rect) -> int:
        left, top, width, height = area
        # Right and bottom are the last pixel inside.
        region: int = self._acl.media.dvpp_create_roi_config(
            left, left + width - 1, top, top + height - 1
        )
        job.callback(self._acl.media.dvpp_destroy_roi_config, region)
        return region


if __name__ == "__main__":
    serve(Acl())
