"""Swin V1 and V2 weights from Hugging Face, read without PyTorch."""

from __future__ import annotations

import math
import re

import numpy as np

from edge_app.core.errors import WatchError
from train.checkpoint import Weights
from train.networks.hub import read_published

_RENAMES = {
    r"^swin(v2)?\.": "",
    r"embeddings\.patch_embeddings\.projection": "embed",
    r"embeddings\.norm": "embed_norm",
    r"encoder\.layers\.(\d+)\.downsample": r"merges.\1",
    r"reduction": "reduce",
    r"layernorm_before": "attention_norm",
    r"layernorm_after": "mlp_norm",
    r"^layernorm": "head_norm",
    r"^classifier": "head",
    r"attention\.output\.dense": "attention.project",
    r"intermediate\.dense": "mlp.widen",
    r"output\.dense": "mlp.narrow",
    r"\.self\.": ".",
    r"relative_position_bias_table": "bias.table",
    r"continuous_position_bias_mlp\.0": "bias.widen",
    r"continuous_position_bias_mlp\.2": "bias.narrow",
    r"logit_scale": "log_scale",
    r"norm\.weight": "norm.gamma",
    r"norm\.bias": "norm.beta",
}


def load_hub_weights(source: str, fresh: Weights, depths: list[int]) -> Weights:
    """`fresh`, with every weight that `source` has: a repository's name, a folder or a file.

    The network may have fewer stages or blocks than the source, and another window.
    """
    published = _renamed(read_published(source), depths)
    weights = dict(fresh)
    for name, wanted in fresh.items():
        array = published.get(name)
        if array is not None and name.endswith("bias.table"):
            array = _for_window(array, math.isqrt(len(wanted)))
        if (
            array is not None and name == "embed.weight"
        ):  # From an RGB kernel to rows of BGR patches.
            array = array[:, ::-1].transpose(0, 2, 3, 1).reshape(len(array), -1)
        if array is not None and name.endswith("log_scale"):
            array = array.ravel()
        if array is not None and array.shape == wanted.shape:
            weights[name] = np.ascontiguousarray(array, np.float32)
        elif not re.search(r"^head|\.(lora_|convpass_|groups\.)|key\.bias", name):
            raise WatchError(
                f"{source} has no weight that fits '{name}'. Check swin_size, depths, "
                "norm and attention."
            )
    return weights


def _renamed(published: Weights, depths: list[int]) -> Weights:
    weights = {}
    for name, array in published.items():
        if block := re.search(r"encoder\.layers\.(\d+)\.blocks\.(\d+)", name):
            stage, number = int(block[1]), int(block[2])
            if stage >= len(depths) or number >= depths[stage]:
                continue
            name = name.replace(block[0], f"blocks.{sum(depths[:stage]) + number}")
        for pattern, replacement in _RENAMES.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = array
    return weights


def _for_window(table: np.ndarray, side: int) -> np.ndarray:
    """A smaller window keeps the offsets that it still has; a larger one repeats the farthest."""
    old_side = math.isqrt(len(table))
    nearest = np.clip(np.arange(side) + (old_side - side) // 2, 0, old_side - 1)
    return table.reshape(old_side, old_side, -1)[nearest][:, nearest].reshape(side * side, -1)
