"""Picture files, as upright 8-bit BGR arrays whatever form they were saved in."""

from __future__ import annotations

import io
import os
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Union

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps

from edge_app.core.errors import WatchError
from edge_app.core.geometry import Rect, Size

if TYPE_CHECKING:
    from typing_extensions import TypeGuard

Picture = NDArray[np.uint8]

WRITTEN_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff"}
IMAGE_SUFFIXES = {*WRITTEN_SUFFIXES, ".gif", ".avif"}
MAX_PIXELS = 80_000_000
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Our own limit is the lower.


class PictureError(WatchError):
    """One picture cannot be read. Those after it may be fine."""


class LazyPicture(ABC):
    """A picture whose BGR pixels are worked out only if someone asks for them."""

    is_on_device = False
    """Whether its pixels are in the NPU's memory, where `part` costs far less than `picture`."""
    _picture: Picture | None = None

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def _convert(self) -> Picture: ...

    @property
    def picture(self) -> Picture:
        # Before Python 3.12, cached_property would make all cameras take turns under one lock.
        if self._picture is None:
            self._picture = self._convert()
        return self._picture

    def grey(self, size: Size) -> Picture:
        """Small and grey, by a shorter way than through `picture` where there is one."""
        return shrunk_grey(self.picture, size)

    def part(self, crop: Rect, size: Size) -> Picture:
        return np.asarray(cv2.resize(self.picture[crop.slices], size), np.uint8)


@dataclass
class Jpeg(LazyPicture):
    """A plain, upright JPEG that is left for DVPP to decode."""

    data: bytes
    size: tuple[int, int]
    origin: object

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size[1], self.size[0], 3

    def _convert(self) -> Picture:
        return _decode(io.BytesIO(self.data), self.origin)

    def grey(self, size: Size) -> Picture:
        """At a quarter of the size, most of the decoding is skipped."""
        grey = cv2.imdecode(np.frombuffer(self.data, np.uint8), cv2.IMREAD_REDUCED_GRAYSCALE_4)
        return super().grey(size) if grey is None else shrunk_grey(np.asarray(grey, np.uint8), size)


Content = Union[Picture, LazyPicture]


def pixels_of(content: Content) -> Picture:
    return content.picture if isinstance(content, LazyPicture) else content


def is_on_device(content: Content) -> TypeGuard[LazyPicture]:
    return isinstance(content, LazyPicture) and content.is_on_device


def shrunk_grey(picture: Picture, size: Size) -> Picture:
    """Each pixel averages up to 16 of the picture's, which quietens sensor noise."""
    doubled = cv2.resize(picture, (2 * size.width, 2 * size.height))
    grey = cv2.cvtColor(doubled, cv2.COLOR_BGR2GRAY) if doubled.ndim == 3 else doubled
    return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), np.uint8)


def as_content(data: bytes, origin: object) -> Content:
    """An encoded picture as a Jpeg if it is one that DVPP reads as the CPU would, else decoded."""
    with _opened(io.BytesIO(data), origin) as image:
        is_plain = (
            image.format == "JPEG"
            and image.mode in ("RGB", "L")
            and not image.info.get("progressive")
        )
        is_whole = data.rstrip(b"\0").endswith(b"\xff\xd9")
        if is_plain and is_whole and _orientation(image) == 1:
            return Jpeg(data, image.size, origin)
    return _decode(io.BytesIO(data), origin)


def read_content(path: Path, *, keep_jpeg: bool) -> Content:
    if keep_jpeg and path.suffix.lower() in (".jpg", ".jpeg") and os.access(path, os.R_OK):
        return as_content(path.read_bytes(), path)
    return read_image(path)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_animation(path: Path) -> bool:
    if path.suffix.lower() not in (".gif", ".avif"):
        return False
    with _opened(path, path) as image:
        return bool(getattr(image, "is_animated", False))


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
    return _decode(path, path)


def _decode(file: Path | BinaryIO, origin: object) -> Picture:
    with _opened(file, origin) as image:
        is_deep = any(";16" in str(tile[3]) for tile in image.tile) and image.format != "BMP"
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            picture = np.asarray(cv2.cvtColor(_deep_grey(image), cv2.COLOR_GRAY2BGR), np.uint8)
        else:
            rgb = image if image.mode == "RGB" else image.convert("RGBA").convert("RGB")
            packed = bytearray(rgb.tobytes("raw", "BGR"))
            picture = np.frombuffer(packed, np.uint8).reshape(rgb.height, rgb.width, 3)
        # Satellites put 8 to 14 bits in such files. Their white level cannot be known from here.
        if is_deep and (bits := int(picture.max()).bit_length() + 8) <= 14:
            raise ValueError(
                f"it uses only {bits} of its 16 bits; stretch it to the full range, "
                "or save it with 8"
            )
        return picture


def read_indices(path: Path) -> Picture:
    """A picture whose values are numbers, not colours: 8-bit grey, or indices into a palette."""
    with _opened(path, path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        values = np.array(image)
        if values.ndim == 3:
            values, colours = values[..., 0], values[..., : 3 if values.shape[2] > 2 else 1]
            if (colours != values[..., None]).any():
                raise ValueError(
                    "a mask must hold class numbers, as greys or a palette, not colours"
                )
        if image.format == "JPEG" or image.mode == "F" or values.max() > 255:
            raise ValueError("a mask must be a PNG of class numbers up to 255")
        return values.astype(np.uint8)


def read_upright_size(path: Path) -> tuple[int, int]:
    width, height, orientation = read_header(path)
    return (height, width) if orientation > 4 else (width, height)


def read_header(path: Path) -> tuple[int, int, int]:
    """The stored width and height, and the EXIF orientation (1 to 8), without decoding."""
    with _opened(path, path) as image:
        return image.width, image.height, _orientation(image)


def _orientation(image: Image.Image) -> int:
    # For a PNG, getexif would decode the whole picture to look for a chunk behind it.
    if image.format == "PNG" and "exif" not in image.info:
        return 1
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def write_image(path: Path, picture: Picture) -> None:
    """Save in the format that the suffix names."""
    suffix = ".jpg" if path.suffix.lower() == ".jfif" else path.suffix
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(suffix, picture)[1].tobytes())


@contextmanager
def _opened(file: Path | BinaryIO, origin: object) -> Iterator[ImageFile.ImageFile]:
    too_large = PictureError(f"{origin} is over the limit of {MAX_PIXELS // 10**6} megapixels.")
    try:
        with Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise PictureError(f"{origin} is damaged or is not a picture.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise PictureError(f"Cannot read the picture {origin}: {error}.") from None


def _deep_grey(image: Image.Image) -> Picture:
    samples = np.asarray(image)
    if image.mode == "F" or samples.min() < 0 or samples.max() > 0xFFFF:
        raise ValueError("its 32-bit samples have no fixed white level; save it with 8 or 16 bits")
    return (samples >> 8).astype(np.uint8)
