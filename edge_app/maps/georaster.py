"""GeoTIFF and JPEG 2000 through rasterio: any size, any bands, and their place on the earth."""

from __future__ import annotations

import json
import logging
import os
import threading
import warnings
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.warp import transform
from rasterio.windows import Window

from edge_app.core.colours import class_colour
from edge_app.core.errors import WatchError
from edge_app.core.files import atomic_path
from edge_app.core.geometry import Rect, Size
from edge_app.core.images import Picture
from edge_app.maps.raster import Raster

log = logging.getLogger(__name__)

CACHE_MEGABYTES = 128
"""GDAL's own default is a twentieth of the computer's memory."""
SURVEY_SIDE = 1024
STRETCH_PERCENTILES = 0.5, 99.5
_COLOURS = ColorInterp.red, ColorInterp.green, ColorInterp.blue


class GeoRaster(Raster):
    """Samples of over 8 bits are stretched alike in all bands and tiles, to keep the colours."""

    def __init__(self, path: Path, bands: Sequence[int] | None, white: float | None) -> None:
        os.environ.setdefault("GDAL_CACHEMAX", str(CACHE_MEGABYTES))
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        try:
            self._file = rasterio.open(path.absolute())
        except RasterioError as error:
            raise WatchError(f"Cannot read {path}: {error}") from None
        self.size = Size(self._file.width, self._file.height)
        self._path = path
        self._reading = threading.Lock()
        self._bgr_bands = list(bands or self._usual_bands())[::-1]
        if not set(self._bgr_bands) <= set(self._file.indexes):
            raise WatchError(f"{path} has the bands 1 to {self._file.count}.")
        self._levels = (0.0, white) if white else self._usual_levels()

    @property
    def is_placed(self) -> bool:
        return bool(self._file.crs) and not self._file.transform.is_identity

    def read(self, tile: Rect) -> Picture | None:
        samples = self._samples(window=Window(*tile))
        return None if np.ma.getmaskarray(samples).all(axis=0).mean() > 0.5 else self._bgr(samples)

    def overview(self, size: Size) -> Picture:
        return self._bgr(self._samples(out_shape=(3, size.height, size.width)))

    def write_geojson(self, path: Path, tiles: Sequence[Rect], facts: Sequence[object]) -> None:
        """In WGS 84 longitude and latitude, with each ring anticlockwise, as RFC 7946 asks."""
        corners = [
            self._file.transform * corner
            for left, top, width, height in tiles
            for right, bottom in [(left + width, top + height)]
            for corner in ((left, top), (left, bottom), (right, bottom), (right, top), (left, top))
        ]
        places = np.transpose(transform(self._file.crs, "EPSG:4326", *zip(*corners))).round(9)
        rings = places.reshape(-1, 5, 2)[:, :: 1 if self._file.transform.determinant < 0 else -1]
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": [ring]},
                "properties": properties,
            }
            for ring, properties in zip(rings.tolist(), facts)
        ]
        with atomic_path(path) as draft:
            draft.write_text(json.dumps({"type": "FeatureCollection", "features": features}))

    def write_classes(
        self, path: Path, tiles: Sequence[Rect], labels: Sequence[str], known: Sequence[str]
    ) -> None:
        """On the picture's own grid. A class is its place in `known`, from 1, and 0 is unknown."""
        numbers = {label: number for number, label in enumerate(known, 1)}
        dtype = np.min_scalar_type(len(known))
        keys = {"crs": self._file.crs, "transform": self._file.transform, **self.size._asdict()}
        keys.update(driver="GTiff", count=1, dtype=dtype.name, nodata=0, compress="deflate")
        with atomic_path(path) as draft, rasterio.open(draft, "w", **keys) as classes:
            classes.write_colormap(1, {n: class_colour(n)[::-1] for n in numbers.values()})
            classes.update_tags(1, **{f"CLASS_{n}": label for label, n in numbers.items()})
            for top, row in groupby(zip(tiles, labels), key=lambda pair: pair[0].top):
                strip = np.zeros((tiles[0].height, self.size.width), dtype)
                for tile, label in row:
                    strip[:, tile.left : tile.left + tile.width] = numbers.get(label, 0)
                classes.write(strip, 1, window=Window(0, top, *strip.shape[::-1]))

    def _usual_bands(self) -> Sequence[int]:
        meanings, count = self._file.colorinterp, self._file.count
        if ColorInterp.palette in meanings:
            raise WatchError(f"{self._path} has a palette. Save it as RGB.")
        if set(_COLOURS) <= set(meanings):
            return [meanings.index(colour) + 1 for colour in _COLOURS]
        if count > 3:
            raise WatchError(
                f"{self._path} has {count} bands. Name red, green and blue, as in --bands 4,3,2."
            )
        return (1, 2, 3) if count == 3 else (1, 1, 1)

    def _usual_levels(self) -> tuple[float, float]:
        if self._file.dtypes[0] == "uint8":
            return 0, 255
        sides = (min(side, SURVEY_SIDE) for side in self.size[::-1])
        values = self._samples(out_shape=(3, *sides)).compressed()
        black, white = np.percentile(values if values.size else 0, STRETCH_PERCENTILES).tolist()
        log.info("The values %g to %g become black to white. --white sets that.", black, white)
        return black, white

    def _samples(self, **part: Any) -> np.ma.MaskedArray[Any, Any]:
        """[blue, green and red, rows, columns]"""
        try:
            with self._reading:
                samples = self._file.read(self._bgr_bands, masked=True, **part)
        except RasterioError as error:
            raise WatchError(f"{self._path} is cut off or damaged: {error}") from None
        return np.ma.masked_invalid(samples, copy=False) if samples.dtype.kind == "f" else samples

    def _bgr(self, samples: np.ma.MaskedArray[Any, Any]) -> Picture:
        black, white = self._levels
        picture: NDArray[np.uint8] = np.empty((*samples.shape[1:], 3), np.uint8)
        for channel, band in enumerate(samples):
            levels = (band.filled(0).astype(np.float32) - black) * (255 / max(white - black, 1e-9))
            picture[..., channel] = np.rint(levels).clip(0, 255)
        return picture
