"""What the commands that run one model over many pictures share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from tqdm import tqdm

from edge_app.bundles.bundle import Bundle
from edge_app.config import Config, load_config
from edge_app.model import Model

T = TypeVar("T")
R = TypeVar("R")


def engine_config(options: Mapping[str, Any], **keys: Any) -> Config:
    """The runtime's settings from --config, with the flags and `keys` on top."""
    flags = {key: options[key] for key in ("runtime", "preprocess") if key in options}
    config = load_config(options.get("config"), {**flags, **keys})
    if "device_id" not in options:
        return config
    ascend = {**config.ascend.model_dump(), "device_id": options["device_id"]}
    return load_config(options.get("config"), {**flags, **keys, "ascend": ascend})


def open_model(
    bundle: Bundle,
    config: Config,
    *,
    min_score: float | None = None,
    workers: int = 2,
    threads: int = 0,
) -> Model:
    return Model(
        bundle,
        runtime=config.runtime,
        preprocess=config.preprocess,
        ascend=config.ascend,
        min_score=min_score,
        workers=workers,
        threads=threads,
    )


def in_parallel(model: Model, look: Callable[[T], R], items: Sequence[T], unit: str) -> list[R]:
    """Keep all of the model's workers busy, with a progress bar, and close it at the end."""
    with ThreadPoolExecutor(model.runtime.workers + 1) as pool, model:
        looks = pool.map(look, items)
        return list(tqdm(looks, total=len(items), unit=unit, disable=None, leave=False))
