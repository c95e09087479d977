"""Single model files for other people's tools: MindSpore's own MINDIR and AIR, and ONNX."""

from __future__ import annotations

import shutil
from pathlib import Path

import mindspore as ms
from mindspore import nn

from edge_app.bundles.bundle import Bundle
from edge_app.core.files import atomic_path
from edge_app.core.images import Picture
from edge_app.preprocess.tensor import as_batch
from edge_app.runtime.base import CPU_TOLERANCE, check_agreement
from train.device import MindSporeRuntime


def export_file(network: nn.Cell, bundle: Bundle, file_format: str, picture: Picture) -> Path:
    """Write one file beside the bundle. MINDIR and AIR take the bundle's first input shape."""
    path = bundle.folder.with_name(f"{bundle.name}.{file_format.lower()}")
    batch = as_batch(picture, bundle.spec.input.shapes[0], bundle.spec.input)
    with atomic_path(path) as draft:
        if file_format == "ONNX":
            shutil.copyfile(bundle.model_path, draft)
        else:
            ms.export(network, ms.Tensor(batch), file_name=str(draft), file_format=file_format)
        if file_format == "MINDIR":
            reloaded = MindSporeRuntime(nn.GraphCell(ms.load(str(draft))))
            expected = MindSporeRuntime(network).infer(batch)
            check_agreement(
                reloaded.infer(batch), expected, CPU_TOLERANCE, "The network and its MINDIR"
            )
    return path
