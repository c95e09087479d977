"""Changes of light, focus and noise that leave every object where it is."""

from __future__ import annotations

from statistics import NormalDist

import cv2
import numpy as np

from edge_app.images import Picture

_LEVELS = np.arange(256, dtype=np.float32) / 255
_NORMAL_QUANTILES = np.array([NormalDist().inv_cdf((n + 0.5) / 256) for n in range(256)])
_LUMA_BGR = np.array([0.114, 0.587, 0.299])


def vary_colour(picture: Picture, random: np.random.Generator, strength: float) -> Picture:
    """Change saturation, white balance, gamma and exposure. A strength of 1 suits cameras."""
    saturation = (
        0 if random.random() < 0.04 * strength else 1 + strength * random.uniform(-0.5, 0.4)
    )
    gains = np.exp(strength * (random.normal(0, 0.06, 3) + random.uniform(-0.5, 0.25)))
    mix = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) * _LUMA_BGR)
    curve = _LEVELS ** np.exp(strength * random.uniform(-0.35, 0.35))
    return np.asarray(
        cv2.LUT(cv2.transform(picture, mix), np.rint(curve * 255).astype(np.uint8)), np.uint8
    )


def degrade(picture: Picture, random: np.random.Generator, chance: float) -> Picture:
    """Add blur, and sensor noise, each with the given chance."""
    if random.random() < chance:
        across, down = random.uniform(0.3, 1.3, 2)
        picture = np.asarray(cv2.GaussianBlur(picture, (5, 5), across, sigmaY=down), np.uint8)
    if random.random() < chance:
        # Random bytes through a table cost a fraction of what normal samples do.
        table = np.rint(_NORMAL_QUANTILES * random.uniform(2, 10)).astype(np.int8)
        noise = cv2.LUT(random.integers(256, size=picture.shape, dtype=np.uint8), table)
        picture = np.asarray(cv2.add(picture, noise, dtype=cv2.CV_8U), np.uint8)
    return picture
