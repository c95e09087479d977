"""Changes of light, focus and noise that leave every object where it is."""

from __future__ import annotations

from statistics import NormalDist

import cv2
import numpy as np

from edge_app.core.images import Picture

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
        picture = _with_noise(picture, random, random.uniform(2, 10))
    return picture


def as_poor_video(
    picture: Picture, random: np.random.Generator, chance: float, *, max_smear_pixels: float = 7
) -> Picture:
    """Add motion blur, night and compression, each with the given chance, in a camera's order."""
    if not chance:
        return picture
    if random.random() < chance:
        smear = 1 + round(max_smear_pixels * random.random() ** 2)
        kernel = (smear, 1) if random.random() < 0.8 else (1, smear)
        picture = np.asarray(cv2.blur(picture, kernel), np.uint8)
    if random.random() < chance:
        picture = _by_night(picture, random)
    if random.random() < chance:
        quality = cv2.IMWRITE_JPEG_QUALITY, int(random.integers(25, 85))
        jpeg = cv2.imencode(".jpg", picture, quality)[1]
        picture = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
    return picture


def _by_night(picture: Picture, random: np.random.Generator) -> Picture:
    """Dim and noisy, and mostly grey, as when a camera has switched to infrared."""
    is_grey = random.random() < 0.6
    lit = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) if is_grey else picture
    gain = np.exp(random.uniform(np.log(0.15), 0))
    dim = np.asarray(cv2.convertScaleAbs(lit, alpha=gain, beta=random.uniform(0, 12)), np.uint8)
    noisy = _with_noise(dim, random, random.uniform(0, 5))
    return np.asarray(cv2.cvtColor(noisy, cv2.COLOR_GRAY2BGR), np.uint8) if is_grey else noisy


def _with_noise(picture: Picture, random: np.random.Generator, deviation: float) -> Picture:
    # Random bytes through a table cost a fraction of what normal samples do.
    table = np.rint(_NORMAL_QUANTILES * deviation).astype(np.int8)
    noise = cv2.LUT(random.integers(256, size=picture.shape, dtype=np.uint8), table)
    return np.asarray(cv2.add(picture, noise, dtype=cv2.CV_8U), np.uint8)
