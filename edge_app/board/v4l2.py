"""Asks a V4L2 device for its picture modes, which works even while it is in use."""

from __future__ import annotations

import fcntl
import itertools
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_VIDEO_CAPTURE = 1
_DISCRETE = 1
# The number and the layout of each request, from linux/videodev2.h.
_ENUM_FMT = 2, struct.Struct("III32s4s4I")
_ENUM_FRAMESIZES = 74, struct.Struct("I4sI8I")


def picture_modes(node: Path) -> dict[str, list[str]]:
    """The sizes offered in each pixel format. A metadata device offers none."""
    descriptor = os.open(node, os.O_RDWR | os.O_NONBLOCK)
    try:
        return {
            code.decode("latin-1").strip(): [
                f"{sides[0]}x{sides[1]}" if kind == _DISCRETE else f"up to {sides[1]}x{sides[4]}"
                for _, _, kind, *sides in _enumerate(descriptor, _ENUM_FRAMESIZES, code)
            ]
            for _, _, _, _, code, *_ in _enumerate(
                descriptor, _ENUM_FMT, struct.pack("I", _VIDEO_CAPTURE)
            )
        }
    finally:
        os.close(descriptor)


def _enumerate(
    descriptor: int, request: tuple[int, struct.Struct], second_field: bytes
) -> Iterator[tuple[Any, ...]]:
    number, layout = request
    read_write_code = 3 << 30 | layout.size << 16 | ord("V") << 8 | number
    for index in itertools.count():
        question = (struct.pack("I", index) + second_field).ljust(layout.size, b"\0")
        try:
            yield layout.unpack(fcntl.ioctl(descriptor, read_write_code, question))
        except OSError:
            return
