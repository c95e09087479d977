"""The colours, in BGR, of all that is drawn."""

from __future__ import annotations

import colorsys

Colour = tuple[int, int, int]

RED, GREEN, AMBER = (48, 40, 220), (70, 160, 30), (0, 120, 210)
GREY, DARK, WHITE, YELLOW = (130, 130, 130), (34, 30, 28), (255, 255, 255), (60, 210, 250)
BLUE = (200, 120, 40)


def class_colour(number: int) -> Colour:
    """Steps of the golden ratio round the hue circle keep neighbours in a legend apart."""
    hue, brightness = number * 0.618 % 1, 0.6 if number // 5 % 2 else 0.95
    blue, green, red = (round(255 * level) for level in colorsys.hsv_to_rgb(hue, 0.85, brightness))
    return blue, green, red
