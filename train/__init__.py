"""Trains the models on a host computer, in MindSpore."""

import os
from importlib.util import find_spec

from edge_app.core.errors import WatchError

# Read when MindSpore loads. Its warnings would drown the progress bar.
os.environ.setdefault("GLOG_v", "3")


def require_mindspore() -> None:
    if not find_spec("mindspore"):
        raise WatchError('This needs MindSpore. In the checkout, run: pip install ".[host]"')
