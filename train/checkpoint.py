"""Checkpoints, and weights from a checkpoint or a bundle.

A checkpoint is an ordinary MindSpore .ckpt. The averaged weights go under the network's own
names, the state for resuming under `state/`, and the rest is JSON under `description`.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np
import onnx
import yaml
from mindspore import nn
from numpy.typing import NDArray

from edge_app.bundles.bundle import SECOND_STAGE_FOLDER, SPEC_FILE, Bundle, open_bundle
from edge_app.bundles.spec import ModelSpec
from edge_app.core.errors import WatchError
from edge_app.core.files import atomic_path, read_text
from edge_app.core.schema import parse

Weights = dict[str, NDArray[Any]]

FORMAT_VERSION = 1
LAST, BEST = "last.ckpt", "best.ckpt"
_STATE = "state/"


@dataclass(frozen=True)
class Checkpoint:
    spec: ModelSpec
    weights: Weights
    recipe: dict[str, Any]
    state: Weights = field(default_factory=dict)
    """The weights before averaging, and the optimiser's own."""
    progress: dict[str, Any] = field(default_factory=dict)
    second_stage: Checkpoint | None = None
    """It is a file of its own, in a folder beside the detector's."""

    def save(self, path: Path) -> None:
        arrays = {**self.weights, **{_STATE + name: array for name, array in self.state.items()}}
        description = {
            "format_version": FORMAT_VERSION,
            "spec": self.spec.model_dump(mode="json"),
            "recipe": self.recipe,
            "progress": self.progress,
        }
        with atomic_path(path) as draft:
            ms.save_checkpoint(
                [{"name": name, "data": ms.Tensor(array)} for name, array in arrays.items()],
                str(draft),
                append_dict={"description": json.dumps(description)},
                crc_check=True,
            )


def load_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise WatchError(f"There is no checkpoint {path}.")
    try:
        stored = ms.load_checkpoint(str(path), crc_check=True)
        description = json.loads(stored.pop("description"))
    except (ValueError, RuntimeError, KeyError) as error:
        raise WatchError(f"{path} is damaged, or is not a .ckpt file that train wrote.") from error
    if description["format_version"] != FORMAT_VERSION:
        raise WatchError(f"{path} was written by a newer release. Upgrade AIpro Watch.")
    arrays = {name: value.asnumpy().copy() for name, value in stored.items()}
    return Checkpoint(
        parse(ModelSpec, description["spec"], path),
        {name: array for name, array in arrays.items() if not name.startswith(_STATE)},
        description["recipe"],
        {name[len(_STATE) :]: array for name, array in arrays.items() if name.startswith(_STATE)},
        description["progress"],
    )


def is_checkpoint(source: str) -> bool:
    return source.endswith(".ckpt") or Path(source).is_file()


def load_trained(source: str) -> Checkpoint:
    """The weights of a checkpoint file, a bundle's folder or a built-in model, with both stages."""
    if not is_checkpoint(source):
        return _weights_in(open_bundle(source))
    checkpoint, stage = (
        load_checkpoint(Path(source)),
        Path(source).parent / SECOND_STAGE_FOLDER / LAST,
    )
    return (
        replace(checkpoint, second_stage=load_checkpoint(stage)) if stage.exists() else checkpoint
    )


def _weights_in(bundle: Bundle) -> Checkpoint:
    if not bundle.spec.architecture:
        raise WatchError(
            f"{bundle.folder} was not written by export, so it holds no weights to train."
        )
    weights = {
        tensor.name: onnx.numpy_helper.to_array(tensor).astype(np.float32)
        for tensor in onnx.load(bundle.model_path).graph.initializer
    }
    # The app reads every value as text until a setting types it, and these have no setting yet.
    architecture = yaml.safe_load(read_text(bundle.folder / SPEC_FILE))["architecture"]
    spec = bundle.spec.model_copy(update={"architecture": architecture})
    stage = _weights_in(bundle.second_stage) if bundle.second_stage else None
    return Checkpoint(spec, weights, architecture, second_stage=stage)


def weights_of(cell: nn.Cell) -> Weights:
    return {weight.name: weight.asnumpy().copy() for weight in cell.get_parameters()}


def put_weights(cell: nn.Cell, weights: Weights) -> None:
    """Set every parameter of `cell`. Weights that it has no use for are passed over."""
    for weight in cell.get_parameters():
        if weight.name not in weights or weights[weight.name].shape != weight.shape:
            raise WatchError(f"The weights do not fit the network, starting at '{weight.name}'.")
        weight.set_data(ms.Tensor(weights[weight.name], weight.dtype))
