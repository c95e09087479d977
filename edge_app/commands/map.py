"""python -m edge_app map: classifies a large picture tile by tile."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from edge_app.bundles.bundle import open_bundle
from edge_app.bundles.spec import UNKNOWN
from edge_app.commands.batch import in_parallel, open_model
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Size, cover_with_tiles, size_of
from edge_app.core.images import read_image, write_image
from edge_app.evaluation.charts import tile_map

MIN_TILE_PIXELS = 32


def run(options: dict[str, Any]) -> None:
    source, side = options["picture"], options.get("tile", 256)
    target = options.get("save", Path(f"{source.stem}-map.png"))
    bundle = open_bundle(options.get("model", "scene"))
    if bundle.spec.task != "classify":
        raise WatchError(f"A map needs a classifier, and {bundle.name} is not one.")
    if side < MIN_TILE_PIXELS:
        raise WatchError(f"--tile must be at least {MIN_TILE_PIXELS}.")
    if source.resolve() in (target.resolve(), options.get("results", target).resolve()):
        raise WatchError(f"That would overwrite {source}. Name another file.")
    picture = read_image(source)
    tiles = cover_with_tiles(size_of(picture), Size(side, side))

    model = open_model(bundle, options, min_score=options.get("min_score"))
    found = in_parallel(model, lambda tile: model(picture[tile.slices]), tiles, "tile")
    labels = [seen.label if seen.confidence >= model.min_score else UNKNOWN for seen in found]

    write_image(target, tile_map(picture, tiles, labels))
    if results := options.get("results"):
        lines = (
            {
                "box": [left, top, left + width, top + height],
                "label": label,
                "score": round(seen.confidence, 4),
            }
            for (left, top, width, height), label, seen in zip(tiles, labels, found)
        )
        results.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    print(f"Classified {len(tiles)} tiles. The map is in {target}.")
