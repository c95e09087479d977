"""Published weights, from Hugging Face or a folder, read without PyTorch."""

from __future__ import annotations

from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.numpy import load_file

from edge_app.core.errors import WatchError
from train.checkpoint import Weights

WEIGHTS_FILE = "model.safetensors"


def read_published(source: str) -> Weights:
    """`source` is a repository's name, a folder or a file."""
    path = Path(source) / WEIGHTS_FILE if Path(source).is_dir() else Path(source)
    try:
        return dict(load_file(path if path.exists() else hf_hub_download(source, WEIGHTS_FILE)))
    except (OSError, ValueError, SafetensorError) as error:
        raise WatchError(
            f"Cannot read {WEIGHTS_FILE} from {source}: {str(error).splitlines()[0]}"
        ) from error
