"""A short scene composed from two public-domain portraits, with masks drawn on.

A masked woman stands by. A second arrives with a bare face, and then puts a mask on.
"""

from __future__ import annotations

import itertools
from collections.abc import Generator
from pathlib import Path

import cv2
import numpy as np

from edge_app.core.images import Picture, read_image
from edge_app.sources.base import Frame, Source

PORTRAITS = Path(__file__).parent / "portraits"
SAMPLE_PICTURE = PORTRAITS / "collins.jpg"
CAPTION = (
    "Composed demo: E. Collins (NASA) and G. Hopper (US Navy), public domain. Masks are drawn on."
)

WIDTH, HEIGHT = 960, 540
ARRIVES_SECONDS, MASKS_SECONDS, ENDS_SECONDS = 1.5, 5.0, 9.0

# In units of half the face's width and of the mask's height, from the bridge of the nose.
_OUTLINE = np.array(
    [(0, 0), (0.3, 0.08), (0.95, 0.16), (0.98, 0.4), (0.8, 0.72), (0.42, 0.95), (0, 1.02)]
)


class Demo(Source):
    repeats = False
    """Whether it plays until it is stopped."""

    def frames(self) -> Generator[Frame, None, None]:
        first = with_mask(read_image(SAMPLE_PICTURE), (158, 111), (47, 68), (232, 205, 160))
        bare = read_image(PORTRAITS / "hopper.jpg")
        masked = with_mask(bare, (166, 128), (58, 84), (238, 234, 228))
        wall = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        wall[:] = np.linspace((96, 84, 74), (52, 46, 42), HEIGHT)[:, None]
        cv2.putText(
            wall,
            CAPTION,
            (16, HEIGHT - 18),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.5,
            (220, 220, 220),
            1,
            cv2.LINE_AA,
        )
        length = round(ENDS_SECONDS * self.frames_per_second)
        for number in itertools.count() if self.repeats else range(length):
            seconds = number % length / self.frames_per_second
            picture = wall.copy()
            _paste(picture, first, 110 + 10 * np.sin(seconds))
            left = np.interp(seconds - ARRIVES_SECONDS, (0, 1), (WIDTH, 530))
            _paste(picture, masked if seconds >= MASKS_SECONDS else bare, left)
            yield Frame(picture, number / self.frames_per_second)


def _paste(picture: Picture, portrait: Picture, left: float) -> None:
    area = picture[110 : 110 + len(portrait), round(left) : round(left) + portrait.shape[1]]
    area[:] = portrait[:, : area.shape[1]]


def with_mask(
    portrait: Picture, nose: tuple[int, int], size: tuple[int, int], colour: tuple[int, int, int]
) -> Picture:
    """A copy with a pleated mask. `size` is half the face's width, and the mask's height."""

    def pixels(points: object) -> list[np.ndarray]:
        return [np.rint(np.multiply(np.asarray(points), size) + nose).astype(np.int32)]

    picture = portrait.copy()
    crease = tuple(0.85 * level for level in colour)
    for side in (-1, 1):
        for strap in ([(0.93, 0.18), (1.1, -0.08)], [(0.8, 0.7), (1.08, 0.25)]):
            cv2.polylines(
                picture,
                pixels(np.multiply(strap, (side, 1))),
                False,
                (235, 235, 235),
                1,
                cv2.LINE_AA,
            )
    cv2.fillPoly(
        picture, pixels(np.vstack((_OUTLINE, _OUTLINE[::-1] * (-1, 1)))), colour, cv2.LINE_AA
    )
    across = np.linspace(-1, 1, 9)
    for depth, reach in ((0.32, 0.88), (0.52, 0.82), (0.72, 0.66)):
        pleat = np.column_stack((across * reach, depth + 0.07 * (1 - across**2)))
        cv2.polylines(picture, pixels(pleat), False, crease, 2, cv2.LINE_AA)
    return picture
