"""Text on pictures. OpenCV draws only ASCII, so anything else goes through a system font."""

from __future__ import annotations

import logging
from contextlib import suppress
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge_app.core.colours import Colour
from edge_app.core.geometry import Size
from edge_app.core.images import Picture

log = logging.getLogger(__name__)

CHINESE_FONTS = (
    *("wqy-microhei.ttc", "wqy-zenhei.ttc", "NotoSansCJK-Regular.ttc"),
    *("DroidSansFallbackFull.ttf", "Hiragino Sans GB.ttc"),
)
"""Pillow looks for these in the system's font folders."""
_STROKES = cv2.FONT_HERSHEY_SIMPLEX
_CAPITAL_PIXELS, _EM_PIXELS = 22, 30
"""At a scale of 1."""
_MAX_CHARACTERS = 200


def text_size(text: str, scale: float, thickness: int = 1) -> Size:
    """The height is that above the baseline."""
    if text.isascii() or not chinese_font():
        return Size(*cv2.getTextSize(text, _STROKES, scale, thickness)[0])
    return Size(_ink(text, scale)[0].shape[1], round(_CAPITAL_PIXELS * scale))


def write_text(
    canvas: Picture,
    text: str,
    origin: tuple[int, int],
    scale: float,
    colour: Colour,
    thickness: int = 1,
) -> None:
    """`origin` is the left end of the baseline."""
    if text.isascii() or not chinese_font():
        cv2.putText(canvas, text, origin, _STROKES, scale, colour, thickness, cv2.LINE_AA)
        return
    ink, ascent = _ink(text, scale)
    left, top = origin[0], origin[1] - ascent
    ink = ink[max(-top, 0) :, max(-left, 0) :]
    area = canvas[max(top, 0) :, max(left, 0) :][: ink.shape[0], : ink.shape[1]]
    opacity = ink[: area.shape[0], : area.shape[1], None] / 255
    area[:] = area * (1 - opacity) + opacity * colour


@lru_cache(maxsize=1)
def chinese_font() -> str | None:
    """Its path."""
    for name in CHINESE_FONTS:
        with suppress(OSError):
            return str(ImageFont.truetype(name).path)
    log.warning(
        "No font has Chinese characters, so they may show as ?. Install fonts-wqy-microhei."
    )
    return None


@lru_cache(maxsize=512)
def _ink(text: str, scale: float) -> tuple[Picture, int]:
    """Its opacity, and the row of its baseline."""
    font, text = _font(max(round(_EM_PIXELS * scale), 6)), " ".join(text[:_MAX_CHARACTERS].split())
    ascent, descent = font.getmetrics()
    sheet = Image.new("L", (int(font.getlength(text)) + 1, ascent + descent))
    ImageDraw.Draw(sheet).text((0, 0), text, 255, font)
    return np.asarray(sheet), ascent


@lru_cache(maxsize=32)
def _font(pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(chinese_font()), pixels)
