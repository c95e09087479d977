"""Writing a bundle. It takes its place only after MindSpore, ONNX Runtime and Lite agree."""

from __future__ import annotations

import logging
import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import mindspore as ms
import onnx
import yaml
from mindspore import nn

from edge_app.bundles.bundle import (
    REFERENCE_FILE,
    SECOND_STAGE_FOLDER,
    SPEC_FILE,
    Bundle,
    open_bundle,
    write_reference,
)
from edge_app.bundles.spec import ModelSpec
from edge_app.core.errors import WatchError
from edge_app.core.files import atomic_path, sha256_of
from edge_app.core.geometry import Size
from edge_app.core.images import Picture
from edge_app.preprocess.tensor import as_batch
from edge_app.runtime.base import CPU_TOLERANCE, Runtime, check_agreement
from edge_app.runtime.compiled import CompiledRuntime
from edge_app.runtime.lite_install import find_lite
from edge_app.runtime.onnx import open_checked
from edge_app.runtime.processes import LiteProcess
from edge_app.runtime.target import Target
from export.half_precision import check_fits_half
from export.onnx_repairs import repair, rounded_to_half
from train.checkpoint import Checkpoint
from train.device import MindSporeRuntime
from train.systems import system_named
from train.trained import as_cascade

log = logging.getLogger(__name__)

REFERENCE_SIZE = Size(160, 192)


def export_bundle(checkpoint: Checkpoint, folder: Path, picture: Picture) -> nn.Cell:
    """Write the bundle, checked on `picture`, and give the network that it holds."""
    if (
        folder.exists()
        and not (folder / SPEC_FILE).exists()
        and (folder.is_file() or any(folder.iterdir()))
    ):
        raise WatchError(f"{folder} exists and is not a bundle. Choose another --file_name.")
    if checkpoint.recipe["system"] == "second_stage":
        raise WatchError(
            "That is only a second stage. Name its detector, and this as --second_stage."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        if stage := checkpoint.second_stage:
            _export_network(stage, draft / SECOND_STAGE_FOLDER, picture)
            checkpoint = replace(checkpoint, spec=as_cascade(checkpoint.spec, stage))
        network = _export_network(checkpoint, draft, picture)
        files = [path for path in draft.rglob("*") if path.is_file()]
        for path in sorted(files, key=lambda path: path == draft / SPEC_FILE):
            with atomic_path(folder / path.relative_to(draft)) as final:
                shutil.move(path, final)
    if not stage:
        shutil.rmtree(folder / SECOND_STAGE_FOLDER, ignore_errors=True)
    return network


def _export_network(checkpoint: Checkpoint, folder: Path, picture: Picture) -> nn.Cell:
    system = system_named(checkpoint.recipe["system"])
    checkpoint = system.for_export(checkpoint)
    network = system.restore(replace(checkpoint, weights=rounded_to_half(checkpoint.weights)))
    folder.mkdir(parents=True, exist_ok=True)
    _write(network, checkpoint.spec, folder, picture)
    _verify(open_bundle(folder), MindSporeRuntime(network), picture)
    return network


def _write(network: nn.Cell, spec: ModelSpec, folder: Path, picture: Picture) -> None:
    any_size = bool(spec.output.layout.side_multiple)
    batch = as_batch(picture, REFERENCE_SIZE if any_size else spec.input.shapes[0], spec.input)
    write_reference(folder / REFERENCE_FILE, batch, MindSporeRuntime(network).infer(batch))

    path = folder / spec.file
    ms.onnx.export(network, ms.Tensor(batch), file_name=str(path))
    model = onnx.load(path)
    repair(model, any_size=any_size)
    path.unlink()  # MindSpore leaves it read-only.
    onnx.save(model, path)

    keys = spec.model_dump(mode="json", exclude_none=True)
    for part in ("input", "output"):
        keys[part] = getattr(spec, part).model_dump(mode="json", exclude_defaults=True)
    keys["sha256"] = sha256_of(path)
    text = yaml.safe_dump(
        keys, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
    (folder / SPEC_FILE).write_text(text, encoding="utf-8")


def _verify(bundle: Bundle, original: Runtime, picture: Picture) -> None:
    """ONNX Runtime is checked at every shape. Lite is, at the first; the app checks the rest."""
    batches = [as_batch(picture, shape, bundle.spec.input) for shape in bundle.spec.input.shapes]

    def compare(runtime: Runtime, batches: list[Picture]) -> None:
        who = f"MindSpore and {runtime.description}"
        with closing(runtime):
            worst = max(
                check_agreement(runtime.infer(b), original.infer(b), CPU_TOLERANCE, who)
                for b in batches
            )
        log.info("%s agree to within %.1g.", who.split(",")[0], worst)

    check_fits_half(bundle.model_path, batches[0])
    compare(open_checked(bundle), batches)
    if python := find_lite():
        compare(CompiledRuntime(bundle, partial(LiteProcess, python), Target()), batches[:1])
    else:
        log.warning("MindSpore Lite is not installed, so it was not checked.")
