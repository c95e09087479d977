"""From a recipe's keys to a finished run: starting, fine-tuning or resuming."""

from __future__ import annotations

import logging
from typing import Any

from edge_app.bundles.bundle import SECOND_STAGE_FOLDER
from edge_app.core.errors import WatchError
from edge_app.core.schema import is_off, is_on, parse
from train.checkpoint import LAST, Checkpoint, load_checkpoint, load_trained
from train.device import use_device
from train.loop import Trainer
from train.recipe import Recipe, read_recipe
from train.systems import system_named
from train.systems.detection import DetectionRecipe
from train.systems.second_stage import SecondStageSystem
from train.trained import cascade_of

log = logging.getLogger(__name__)


def prepare_run(keys: dict[str, Any], changes: dict[str, Any]) -> Trainer:
    """Set up the run that a recipe's `keys` and the command line's `changes` describe.

    A run whose output folder already holds a checkpoint carries on from it.
    """
    system_type = system_named({**keys, **changes}.get("system"))
    size_keys = system_type.recipe_type.SIZE_KEYS
    if size_keys and size_keys[0] in changes:  # Whoever asks for a size must get that size.
        keys = {key: value for key, value in keys.items() if key not in size_keys}
    recipe = parse(system_type.recipe_type, {**keys, **changes}, "recipe")
    world = use_device(
        recipe.device_target,
        recipe.device_id,
        distributed=recipe.is_distributed,
        convolutional=system_type.convolutional,
    )

    last = recipe.output_dir / LAST
    if recipe.resume and last.exists() and recipe.resume.resolve() != last.resolve():
        raise WatchError(f"{recipe.output_dir} holds another run. Choose a new --output_dir.")
    resumed = load_checkpoint(recipe.resume or last) if recipe.resume or last.exists() else None
    start, pretrained = resumed, None
    if recipe.pretrained_checkpoint:
        pretrained = (not recipe.retain and resumed) or load_trained(recipe.pretrained_checkpoint)
        if system_type is SecondStageSystem:
            pretrained = pretrained.second_stage or pretrained
        start = resumed or pretrained
        recipe = _with_architecture(recipe, start, changes)
    if resumed:
        _check_same_run(recipe, resumed)

    system = system_type(recipe, start)
    alert = start and start.spec.alert
    if alert and not recipe.alert_on and set(alert.labels) <= set(system.spec.labels):
        system.spec = system.spec.model_copy(update={"alert": alert})
    retained = None
    if recipe.retain and pretrained and pretrained.spec.labels == system.spec.labels:
        retained = pretrained.weights
        if "min_score" not in {**keys, **changes}:
            system.spec = system.spec.model_copy(update={"min_score": pretrained.spec.min_score})
    if world.rank == 0:
        if alert and not system.spec.alert:
            log.warning("With no --alert_on, this model raises alerts only by rules of your own.")
        recipe.output_dir.mkdir(parents=True, exist_ok=True)
        report_path = recipe.output_dir / "data-report.txt"
        report_path.write_text(system.report.in_full(), encoding="utf-8", errors="replace")
        if system.report.cases:
            log.warning(
                "\n".join([*system.report.summary(), f"The full list is in {report_path}."])
            )
    return Trainer(system, world, resumed, retained)


def prepare_second_stage(detector: Trainer) -> Trainer | None:
    """The run that follows a detector's, if its recipe asks for one or it started from a cascade.

    A cascade that is taught other classes gets a second stage only if it asks.
    """
    recipe, labels = detector.recipe, detector.system.spec.labels
    if not isinstance(recipe, DetectionRecipe) or detector.world.rank > 0:
        return None
    source, name = recipe.pretrained_checkpoint, recipe.second_stage
    earlier = load_trained(source).second_stage if source else None
    is_continued = earlier and earlier.spec.labels[:-1] == labels
    if is_off(name) and not (name is None and is_continued):
        return None
    kept = {}
    if earlier and is_continued and name is None:
        weight = cascade_of(earlier.recipe).detector_weight
        kept = {"min_score": earlier.spec.min_score, "detector_weight": weight}
    shared = {
        "data_dir",
        "device_target",
        "device_id",
        "seed",
        "val_share",
        "rename",
        "flip",
        "retain",
    }
    keys = {
        **({"pretrained_checkpoint": source} if earlier else {}),
        **read_recipe("second-stage" if name is None or is_on(name) else name),
        **kept,
        **recipe.model_dump(mode="json", include=shared),
        "detector": str(recipe.output_dir / LAST),
        "output_dir": recipe.output_dir / SECOND_STAGE_FOLDER,
    }
    log.info("Now the second stage.")
    return prepare_run(keys, {})


def _with_architecture(recipe: Recipe, start: Checkpoint, changes: dict[str, Any]) -> Recipe:
    given = recipe.model_dump(mode="json")
    inherited = {key: start.recipe.get(key) for key in ("system", *recipe.ARCHITECTURE)}
    for key, value in inherited.items():
        if (key in changes or key == "system") and given[key] != value:
            raise WatchError(
                f"{key} is {given[key]}, but {recipe.pretrained_checkpoint} has {value}."
            )
    return parse(type(recipe), {**given, **inherited}, "recipe")


def _check_same_run(recipe: Recipe, resumed: Checkpoint) -> None:
    for key, value in recipe.model_dump(mode="json", exclude=set(recipe.PLACE)).items():
        if resumed.recipe.get(key, value) != value:
            raise WatchError(
                f"{recipe.resume or recipe.output_dir} holds a run with {key}="
                f"{resumed.recipe[key]}, not {value}. Repeat its settings to resume it, or choose "
                "a new --output_dir."
            )
