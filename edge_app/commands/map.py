"""python -m edge_app map: classifies a large picture tile by tile."""

from __future__ import annotations

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from edge_app.bundles.bundle import open_bundle
from edge_app.bundles.spec import UNKNOWN
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Size, cover_with_tiles, size_of
from edge_app.core.images import read_image, write_image
from edge_app.evaluation.charts import tile_map
from edge_app.preprocess.dvpp_check import open_preprocessor
from edge_app.runtime.choose import open_runtime
from edge_app.tasks.classify import Classifier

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

    runtime = open_runtime(bundle, options.get("runtime", "auto"))
    preprocessing = open_preprocessor(options.get("preprocess", "auto"))
    with (
        closing(runtime),
        preprocessing as preprocessor,
        ThreadPoolExecutor(runtime.workers + 1) as pool,
    ):
        classify = Classifier(bundle.spec, runtime, resize=preprocessor.resize)
        looks = pool.map(classify, (picture[tile.slices] for tile in tiles))
        found = list(tqdm(looks, total=len(tiles), unit="tile", disable=None, leave=False))
    min_score = options.get("min_score", bundle.spec.min_score)
    labels = [
        bundle.spec.labels[probabilities.argmax()] if probabilities.max() >= min_score else UNKNOWN
        for probabilities in found
    ]

    write_image(target, tile_map(picture, tiles, labels))
    if results := options.get("results"):
        lines = (
            {
                "box": [left, top, left + width, top + height],
                "label": label,
                "score": round(float(probabilities.max()), 4),
            }
            for (left, top, width, height), label, probabilities in zip(tiles, labels, found)
        )
        results.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    print(f"Classified {len(tiles)} tiles. The map is in {target}.")
