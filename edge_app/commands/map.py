"""python -m edge_app map: classifies a large picture tile by tile."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from edge_app.bundles.bundle import open_bundle
from edge_app.bundles.spec import UNKNOWN
from edge_app.commands.batch import engine_config, in_parallel, open_model
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Rect, Size, cover_with_tiles
from edge_app.core.images import write_image
from edge_app.evaluation.charts import tile_map
from edge_app.maps.raster import INSTALL, Raster, open_raster

if TYPE_CHECKING:
    from edge_app.maps.georaster import GeoRaster

MIN_TILE_PIXELS = 32
MAX_MAP_SIDE = 2560


def run(options: dict[str, Any]) -> None:
    source, side, results = options["picture"], options.get("tile", 256), options.get("results")
    target = options.get("save", Path(f"{source.stem}-map.png"))
    bundle = open_bundle(options.get("model", "scene"))
    if bundle.spec.task != "classify":
        raise WatchError(f"A map needs a classifier, and {bundle.name} is not one.")
    if side < MIN_TILE_PIXELS:
        raise WatchError(f"--tile must be at least {MIN_TILE_PIXELS}.")
    if source.resolve() in (target.resolve(), (results or target).resolve()):
        raise WatchError(f"That would overwrite {source}. Name another file.")
    raster = open_raster(source, options.get("bands"), options.get("white"))
    class_file = _placed(raster, source, target, ".tif", ".tiff")
    geojson = results and _placed(raster, source, results, ".geojson")
    tiles = cover_with_tiles(raster.size, Size(side, side))
    # A second worker would hold its own copy of the network: 310 MB for the scene model.
    model = open_model(
        bundle, engine_config(options), min_score=options.get("min_score"), workers=1, threads=4
    )

    def look(tile: Rect) -> dict[str, Any]:
        picture = raster.read(tile)
        seen = None if picture is None else model(picture)
        return {
            "box": [tile.left, tile.top, tile.left + tile.width, tile.top + tile.height],
            "label": seen.label if seen and seen.confidence >= model.min_score else UNKNOWN,
            "score": round(seen.confidence, 4) if seen else 0,
        }

    facts = in_parallel(model, look, tiles, "tile")
    labels = [fact["label"] for fact in facts]
    if results and geojson:
        geojson.write_geojson(results, tiles, facts)
    elif results:
        results.write_text("".join(json.dumps(fact) + "\n" for fact in facts), encoding="utf-8")
    if class_file:
        class_file.write_classes(target, tiles, labels, model.labels)
    else:
        scale = min(MAX_MAP_SIDE / max(raster.size), 1)
        overview = raster.overview(Size(*(max(round(n * scale), 1) for n in raster.size)))
        write_image(target, tile_map(overview, scale, tiles, labels))
    print(f"Classified {len(tiles)} tiles. The map is in {target}.")
    if getattr(raster, "is_placed", False) and not (class_file or geojson):
        print("To keep its place on the earth, add --save NAME.tif or --results NAME.geojson.")


def _placed(raster: Raster, source: Path, target: Path, *suffixes: str) -> GeoRaster | None:
    """The raster, if `target` is of a kind that needs its place on the earth."""
    if target.suffix.lower() not in suffixes:
        return None
    if not getattr(raster, "is_placed", False):
        cure = "" if hasattr(raster, "is_placed") else f" If it is a GeoTIFF: {INSTALL}"
        raise WatchError(f"{target} needs a place on the earth, and {source} gives none.{cure}")
    return cast("GeoRaster", raster)
