"""A detector that has been trained, from a checkpoint or a bundle, ready to run."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from edge_app.bundles.bundle import open_bundle
from edge_app.bundles.decoders import Tensors
from edge_app.bundles.spec import CascadeSpec, ModelSpec
from edge_app.core.errors import WatchError
from edge_app.core.schema import parse
from edge_app.runtime.base import Runtime
from edge_app.runtime.onnx import open_checked
from train.checkpoint import Checkpoint, is_checkpoint, load_trained
from train.device import MindSporeRuntime


def open_detector(source: str, *, with_second_stage: bool = False) -> tuple[ModelSpec, Runtime]:
    runtime: Runtime
    if is_checkpoint(source):
        checkpoint = load_trained(source)
        spec, runtime = checkpoint.spec, _runtime_of(checkpoint)
        if with_second_stage and (stage := checkpoint.second_stage):
            spec = as_cascade(spec, stage)
            runtime = BothStages(runtime, _runtime_of(stage), cascade_of(stage.recipe))
    else:
        bundle = open_bundle(source)
        spec, runtime = bundle.spec, open_checked(bundle)
    if spec.task != "detect":
        raise WatchError(f"{source} is not a detector.")
    return spec, runtime


def cascade_of(recipe: dict[str, Any]) -> CascadeSpec:
    """The part of the detector's model.yaml that a second stage's recipe sets."""
    keys = {key: value for key, value in recipe.items() if key in CascadeSpec.model_fields}
    return parse(CascadeSpec, keys, "recipe")


def as_cascade(spec: ModelSpec, stage: Checkpoint) -> ModelSpec:
    """The second stage was validated as the whole cascade, so the threshold and metrics are its."""
    if stage.spec.labels[:-1] != spec.labels:
        raise WatchError("The second stage was trained for a detector with other classes.")
    keys = {"format_version": 2, "cascade": spec.cascade or cascade_of(stage.recipe)}
    return spec.model_copy(
        update={**keys, "min_score": stage.spec.min_score, "accuracy": stage.spec.accuracy}
    )


class BothStages(Runtime):
    def __init__(self, detector: Runtime, classifier: Runtime, stage: CascadeSpec) -> None:
        self._detector, self._classifier, self._stage = detector, classifier, stage

    def infer(self, batch: NDArray[Any]) -> Tensors:
        is_crops = batch.shape == self._stage.tensor_shape
        return (self._classifier if is_crops else self._detector).infer(batch)


def _runtime_of(checkpoint: Checkpoint) -> Runtime:
    from train.systems import system_named  # The second stage's system needs this module.

    return MindSporeRuntime(system_named(checkpoint.recipe["system"]).restore(checkpoint))
