"""A model's folder: model.yaml, the model file, and a reference input with its output."""

from __future__ import annotations

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.errors import WatchError, suggest
from edge_app.files import sha256_of
from edge_app.images import Picture
from edge_app.runtime.base import Tensors
from edge_app.schema import parse, read_yaml
from edge_app.spec import ModelSpec

BUILT_IN = Path(__file__).parent / "models"
SPEC_FILE = "model.yaml"
REFERENCE_FILE = "reference.npz"
_CURE = "Copy the bundle again, or export it again."


@dataclass(frozen=True)
class Bundle:
    folder: Path
    spec: ModelSpec
    checksum: str

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def model_path(self) -> Path:
        return self.folder / self.spec.file

    def reference(self) -> tuple[Picture, Tensors]:
        """An input batch, and the outputs that the trained network gave for it."""
        return read_reference(self.folder / REFERENCE_FILE)


def read_reference(path: Path) -> tuple[Picture, Tensors]:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return arrays["input"], [arrays[f"arr_{n}"] for n in range(len(arrays) - 1)]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise WatchError(f"{path} is missing or damaged. {_CURE}") from error


def write_reference(path: Path, batch: NDArray[Any], outputs: Tensors) -> None:
    np.savez_compressed(path, *outputs, input=batch)


def open_bundle(name_or_folder: str | Path) -> Bundle:
    """Open a folder, or else a built-in model, and check that its model file is whole."""
    folder = Path(name_or_folder).expanduser()
    if folder.name == SPEC_FILE:
        folder = folder.parent
    if not (folder / SPEC_FILE).is_file():
        built_in = sorted(path.parent.name for path in BUILT_IN.glob(f"*/{SPEC_FILE}"))
        if str(name_or_folder) not in built_in:
            raise WatchError(
                f"'{name_or_folder}' is neither a folder with a {SPEC_FILE} nor a built-in model. "
                + suggest(str(name_or_folder), built_in)
            )
        folder = BUILT_IN / name_or_folder
    spec = parse(ModelSpec, read_yaml(folder / SPEC_FILE), folder / SPEC_FILE)
    path = folder / spec.file
    if not path.is_file():
        raise WatchError(f"{path} is missing. {_CURE}")
    checksum = sha256_of(path)
    if spec.sha256 and spec.sha256.lower() != checksum:
        raise WatchError(f"{path} is damaged: its checksum is not the one in {SPEC_FILE}. {_CURE}")
    return Bundle(folder.resolve(), spec, checksum)
