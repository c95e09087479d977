"""GeoTIFFs, in and out."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine
from rasterio.warp import transform

from edge_app.commands import map as map_command
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Rect
from edge_app.maps import raster
from edge_app.maps.raster import open_raster
from edge_app.runtime.onnx import open_checked
from tests.support import pictures
from tests.support.app import run

UTM, PLACE = "EPSG:32650", Affine(10, 0, 399960, 0, -10, 4500000)


def write(path, bands, place=PLACE, **keys):
    count, height, width = bands.shape
    size = {"count": count, "height": height, "width": width, "dtype": bands.dtype}
    with rasterio.open(path, "w", driver="GTiff", crs=UTM, transform=place, **size, **keys) as file:
        file.write(bands)
    return Path(path)


def rgb_bands():
    return pictures.bare()[:300, :600, ::-1].transpose(2, 0, 1).copy()


@pytest.mark.parametrize("place", [PLACE, PLACE * Affine.rotation(20) * Affine.scale(1, -1)])
def test_each_tile_lands_in_its_place_on_the_earth(place):
    bands = rgb_bands().clip(1)
    bands[:, :, 300:] = 0
    write("地图.tif", bands, place, nodata=0)
    keys = (
        "--results",
        "tiles.GeoJSON",
        "--save",
        "classes.tif",
        "--min-score",
        0,
        "--runtime",
        "onnx",
    )
    run("map", "地图.tif", *keys)
    features = json.loads(Path("tiles.GeoJSON").read_text())["features"]
    assert [f["properties"]["label"] == "unknown" for f in features] == [False, True, True] * 2
    with rasterio.open("classes.tif") as classes:
        assert (classes.crs, classes.transform, classes.shape) == (UTM, place, (300, 600))
        numbers, names = classes.read(1), classes.tags(1)
    assert names[f"CLASS_{numbers[0, 0]}"] == features[0]["properties"]["label"]
    assert numbers[0, 599] == 0
    for feature in features:
        (ring,) = np.array(feature["geometry"]["coordinates"])
        pixels = np.transpose(~place * tuple(map(np.array, transform("EPSG:4326", UTM, *ring.T))))
        box = [*pixels.min(axis=0), *pixels.max(axis=0)]
        assert box == pytest.approx(feature["properties"]["box"], abs=0.01)
        assert cv2.contourArea(np.float32(ring - ring[0]), oriented=True) > 0


def test_bands_are_chosen_and_deep_samples_are_stretched():
    red, green, blue = rgb_bands().astype(np.uint16) * 10
    path = write("deep.tif", np.stack([red * 0, blue, green, red, red * 0]))
    tile = Rect(100, 20, 256, 256)
    assert (open_raster(path, [4, 3, 2], 2550).read(tile) == pictures.bare()[tile.slices]).all()
    assert np.ptp(open_raster(path, [4, 3, 2], None).read(tile)) == 255
    for bands, words in ((None, "has 5 bands"), ([6, 3, 2], "bands 1 to 5")):
        with pytest.raises(WatchError, match=words):
            open_raster(path, bands, None)


def test_a_picture_with_no_place_is_not_called_geojson():
    cv2.imwrite("plain.tif", pictures.bare())
    assert "gives none" in run("map", "plain.tif", "--results", "a.geojson", status=2).stderr


def test_without_rasterio_it_says_what_is_lost(monkeypatch, caplog):
    monkeypatch.setattr(raster, "find_spec", lambda _: None)
    open_raster(write("placed.tif", rgb_bands()), None, None)
    assert "position of placed.tif" in caplog.text
    with pytest.raises(WatchError, match="Install rasterio"):
        open_raster(write("deep.tif", np.ones((9, 40, 40), np.uint16)), None, None)


def test_a_map_holds_one_copy_of_the_network_and_gives_it_the_cores(monkeypatch):
    layouts = []

    def noting(bundle, **layout):
        layouts.append(layout)
        return open_checked(bundle, **layout)

    monkeypatch.setattr("edge_app.runtime.choose.usable_cores", lambda: 3)
    monkeypatch.setattr("edge_app.runtime.onnx.open_checked", noting)
    map_command.run({"picture": write("a.tif", rgb_bands()), "runtime": "onnx"})
    assert layouts == [{"workers": 1, "threads": 3}]
