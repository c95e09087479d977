"""A model's folder: model.yaml, the model file, and a reference input with its output."""

from __future__ import annotations

import shlex
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.bundles.decoders import Tensors
from edge_app.bundles.importing import imported_folder
from edge_app.bundles.importing.om import keys_for_om
from edge_app.bundles.spec import ModelSpec
from edge_app.core.errors import WatchError, suggest
from edge_app.core.files import sha256_of
from edge_app.core.geometry import Size, nearest_shape
from edge_app.core.images import Picture
from edge_app.core.schema import parse, read_yaml

BUILT_IN = Path(__file__).parents[1] / "models"
PRESETS = Path(__file__).parent / "presets"
SPEC_FILE = "model.yaml"
SECOND_STAGE_FOLDER = "second-stage"
REFERENCE_FILE = "reference.npz"
_CURE = "Copy the bundle again, or export it again."


@dataclass(frozen=True)
class Bundle:
    folder: Path
    spec: ModelSpec
    checksum: str
    second_stage: Bundle | None = None
    imported_from: Path | None = None

    @property
    def name(self) -> str:
        return self.imported_from.stem if self.imported_from else self.folder.name

    def part_for(self, shape: tuple[int, ...]) -> Bundle:
        """The network that takes an input of this shape, so that one runtime serves both stages."""
        is_crops = self.spec.cascade and shape == self.spec.cascade.tensor_shape
        return self.second_stage if is_crops and self.second_stage else self

    def tensor_shapes(self, size: Size) -> list[tuple[int, ...]]:
        """Every input that pictures of this size lead to."""
        first = self.spec.input.tensor_shape(nearest_shape(size, self.spec.input.shapes))
        return [first, self.spec.cascade.tensor_shape] if self.spec.cascade else [first]

    @property
    def model_path(self) -> Path:
        return self.folder / self.spec.file

    @property
    def is_ready(self) -> bool:
        """Whether its file was converted by someone else, and is loaded as it is."""
        return self.model_path.suffix.lower() in (".mindir", ".om")

    @property
    def reference_path(self) -> Path | None:
        """An input with its right outputs. `export` always writes one; others' models have none."""
        path = self.folder / REFERENCE_FILE
        return path if self.spec.architecture or path.exists() else None


def read_reference(path: Path) -> tuple[Picture, Tensors]:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return arrays["input"], [arrays[f"arr_{n}"] for n in range(len(arrays) - 1)]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise WatchError(f"{path} is missing or damaged. {_CURE}") from error


def write_reference(path: Path, batch: NDArray[Any], outputs: Tensors) -> None:
    np.savez_compressed(path, *outputs, input=batch)


def open_bundle(name_or_path: str | Path) -> Bundle:
    """Open a folder, a detector's file or a built-in model, and check that it is whole."""
    folder = find_bundle(name_or_path)
    if folder is None:
        path = Path(name_or_path).expanduser()
        if path.suffix.lower() in (".pt", ".pth"):
            raise WatchError(
                f"{path} is a PyTorch file. Export it first, as with: yolo export "
                f"model={shlex.quote(str(path))} format=onnx"
            )
        path = next(path.glob("*.om"), path)  # Ultralytics' export is a folder.
        if path.suffix.lower() in (".onnx", ".om") and not path.is_file():
            raise WatchError(f"There is no file {path}.")
        if path.suffix.lower() == ".om":
            return replace(bundle_of(path.parent, keys_for_om(path)), imported_from=path)
        if path.suffix.lower() == ".onnx":
            return replace(open_bundle(imported_folder(path)), imported_from=path)
        if path.is_file():
            raise WatchError(
                f"{name_or_path} needs a {SPEC_FILE} beside it, which gives its file, "
                "preset and labels."
            )
        built_in = sorted(path.parent.name for path in BUILT_IN.glob(f"*/{SPEC_FILE}"))
        raise WatchError(
            f"'{name_or_path}' is neither a folder with a {SPEC_FILE} nor a built-in model. "
            + suggest(str(name_or_path), built_in)
        )
    return bundle_of(folder, read_yaml(folder / SPEC_FILE))


def find_bundle(name_or_path: str | Path) -> Path | None:
    """A file stands for its bundle: the folder that it is in, or `export`'s beside it."""
    path = Path(name_or_path).expanduser()
    folders = [path]
    if path.is_file():
        folders = [path.with_suffix("")]
        beside = path.with_name(SPEC_FILE)
        if path == beside or (
            beside.is_file()
            and _with_preset(read_yaml(beside), beside).get("file", "model.onnx") == path.name
        ):
            folders.insert(0, path.parent)
    elif path.name == str(name_or_path):
        folders.append(BUILT_IN / path)
    return next((folder for folder in folders if (folder / SPEC_FILE).is_file()), None)


def bundle_of(folder: Path, keys: dict[str, Any]) -> Bundle:
    """The bundle that `keys`, as in a model.yaml, describe."""
    spec = parse(ModelSpec, _with_preset(keys, folder / SPEC_FILE), folder / SPEC_FILE)
    path = folder / spec.file
    if not path.is_file():
        raise WatchError(f"{path} is missing. {_CURE}")
    checksum = sha256_of(path)
    if spec.sha256 and spec.sha256.lower() != checksum:
        raise WatchError(f"{path} is damaged: its checksum is not the one in {SPEC_FILE}. {_CURE}")
    if path.name.endswith("_graph.mindir"):
        weights = path.with_name(path.name.removesuffix("graph.mindir") + "variables")
        if not weights.is_dir():
            raise WatchError(f"{path} is half of a model. Put its folder {weights.name} beside it.")
    bundle = Bundle(folder.resolve(), spec, checksum, _second_stage(folder, spec))
    if bundle.reference_path:
        read_reference(bundle.reference_path)
    return bundle


def _second_stage(folder: Path, spec: ModelSpec) -> Bundle | None:
    if not spec.cascade:
        return None
    inner = folder / SECOND_STAGE_FOLDER
    stage = bundle_of(inner, read_yaml(inner / SPEC_FILE))
    shape = stage.spec.input.tensor_shape(stage.spec.input.shapes[0])
    if (shape, len(stage.spec.labels)) != (spec.cascade.tensor_shape, len(spec.labels) + 1):
        raise WatchError(f"{inner} is the second stage of another model. {_CURE}")
    return stage


def _with_preset(keys: dict[str, Any], origin: Path) -> dict[str, Any]:
    """The keys on top of those of the published form that `preset` names."""
    if "preset" not in keys:
        return keys
    own = dict(keys)
    name = str(own.pop("preset"))
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    if name not in presets:
        raise WatchError(f"{origin}: there is no preset '{name}'. {suggest(name, presets)}")
    merged = read_yaml(presets[name])
    for key, value in own.items():
        is_section = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = {**merged[key], **value} if is_section else value
    return merged
