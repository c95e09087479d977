"""What `map` needs of a large picture, and the plain kind that is read whole."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from edge_app.core.errors import WatchError
from edge_app.core.geometry import Rect, Size, size_of
from edge_app.core.images import Picture, PictureError, read_image

log = logging.getLogger(__name__)

GIS_SUFFIXES = (".tif", ".tiff", ".jp2")
GEO_KEYS_TAG = 34735
INSTALL = 'Install rasterio: pip install ".[maps]"'


class Raster(ABC):
    size: Size

    @abstractmethod
    def read(self, tile: Rect) -> Picture | None:
        """In BGR; None if most of it has no data. Several threads may call it."""

    @abstractmethod
    def overview(self, size: Size) -> Picture: ...


class PlainRaster(Raster):
    def __init__(self, path: Path) -> None:
        self._picture = read_image(path)
        self.size = size_of(self._picture)

    def read(self, tile: Rect) -> Picture:
        return self._picture[tile.slices]

    def overview(self, size: Size) -> Picture:
        return np.asarray(cv2.resize(self._picture, size, interpolation=cv2.INTER_AREA), np.uint8)


def open_raster(path: Path, bands: Sequence[int] | None, white: float | None) -> Raster:
    """`bands` are red, green and blue, from 1. `white` is the value that becomes 255."""
    is_gis = path.suffix.lower() in GIS_SUFFIXES
    if is_gis and find_spec("rasterio"):
        from edge_app.maps.georaster import GeoRaster

        return GeoRaster(path, bands, white)
    if bands or white:
        raise WatchError(
            f"--bands and --white are for TIFF and JPEG 2000 files. {INSTALL * is_gis}"
        )
    try:
        raster = PlainRaster(path)
    except PictureError as error:
        if is_gis and path.is_file():
            raise WatchError(
                f"{path} is too large, too deep or has too many bands. {INSTALL}"
            ) from error
        raise
    with suppress(AttributeError), Image.open(path) as image:
        if GEO_KEYS_TAG in image.tag_v2:  # type: ignore[attr-defined]
            log.warning("The position of %s on the earth cannot be read. %s", path, INSTALL)
    return raster
