"""Picture files, as upright 8-bit BGR arrays whatever form they were saved in."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from edge_app.errors import WatchError

Picture = NDArray[np.uint8]

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff"}
MAX_PIXELS = 80_000_000


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def list_files(folder: Path) -> list[Path]:
    """Every file below `folder` that is not hidden, in natural order (2 before 10)."""
    files: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX"))
            and os.path.realpath(os.path.join(parent, name)) not in visited
        ]
        files += (Path(parent, name) for name in names if not name.startswith("."))
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def read_image(path: Path) -> Picture:
    """Decode a picture. Alpha is dropped, and 16-bit samples keep their top 8 bits."""
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return np.asarray(cv2.cvtColor(_deep_grey(image), cv2.COLOR_GRAY2BGR), np.uint8)
        rgb = image if image.mode == "RGB" else image.convert("RGBA").convert("RGB")
        packed = bytearray(rgb.tobytes("raw", "BGR"))
        return np.frombuffer(packed, np.uint8).reshape(rgb.height, rgb.width, 3)


def read_header(path: Path) -> tuple[int, int, int]:
    """The stored width and height, and the EXIF orientation (1 to 8), without decoding."""
    with _opened(path) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return image.width, image.height, orientation if orientation in range(1, 9) else 1


def write_image(path: Path, picture: Picture) -> None:
    """Save in the format that the suffix names."""
    suffix = ".jpg" if path.suffix.lower() == ".jfif" else path.suffix
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(suffix, picture)[1].tobytes())


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = WatchError(f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels.")
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise WatchError(f"{path} is damaged or is not a picture.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise WatchError(f"Cannot read the picture {path}: {error}.") from None


def _deep_grey(image: Image.Image) -> Picture:
    samples = np.asarray(image)
    if image.mode == "F" or samples.min() < 0 or samples.max() > 0xFFFF:
        raise ValueError("its 32-bit samples have no fixed white level; save it with 8 or 16 bits")
    return (samples >> 8).astype(np.uint8)
