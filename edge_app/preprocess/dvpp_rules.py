"""What DVPP accepts. The 310's resizing rules are the stricter, so they serve for the 310B too."""

from __future__ import annotations

from typing import NamedTuple

from edge_app.core.geometry import HEIGHT_STEP, WIDTH_STEP, Placement, Size

NV12, BGR888 = 1, 13
MIN_SIZE = Size(10, 6)
MIN_JPEG_SIDE = 32
MAX_JPEG_SIDE = 8192
MAX_SIDE = 4096
MIN_SCALE, MAX_SCALE = 1 / 32, 16


class Layout(NamedTuple):
    """A picture in DVPP's memory."""

    pixel_format: int
    width: int
    height: int
    stride_bytes: int
    stride_rows: int

    @property
    def size_bytes(self) -> int:
        plane = self.stride_bytes * self.stride_rows
        return plane * 3 // 2 if self.pixel_format == NV12 else plane


def bgr_layout(size: Size) -> Layout:
    return Layout(BGR888, *size, _round_up(size.width, 16) * 3, _round_up(size.height, 2))


def output_layout(size: Size) -> Layout:
    return Layout(NV12, *size, max(_round_up(size.width, 16), 32), _round_up(size.height, 2))


def decoded_layout(size: Size, soc_name: str) -> Layout:
    """Where the JPEG decoder puts its rows. The chip decides, whatever the descriptor says."""
    step = 64 if "310B" in soc_name.upper() else 128
    return Layout(NV12, *size, _round_up(size.width, step), _round_up(size.height, 16))


def can_place(placement: Placement, *, is_jpeg: bool) -> bool:
    """Whether DVPP can do exactly this placement. An odd side, for one, would need another."""
    source, target, crop, paste = (
        placement.source,
        placement.target,
        placement.crop,
        placement.paste,
    )
    if is_jpeg:  # It is decoded to NV12, which has even sides.
        fits = all(MIN_JPEG_SIDE <= side <= MAX_JPEG_SIDE and side % 2 == 0 for side in source)
    else:
        fits = max(source) <= MAX_SIDE
    return (
        fits
        and max(target) <= MAX_SIDE
        and all(number % 2 == 0 for number in crop)
        and paste.left % WIDTH_STEP == paste.width % WIDTH_STEP == 0
        and paste.top % HEIGHT_STEP == paste.height % HEIGHT_STEP == 0
        and all(
            area.width >= MIN_SIZE.width and area.height >= MIN_SIZE.height
            for area in (crop, paste)
        )
        and all(MIN_SCALE <= new / old <= MAX_SCALE for new, old in zip(paste[2:], crop[2:]))
    )


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
