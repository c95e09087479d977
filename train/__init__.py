"""Trains the models on a host computer, in MindSpore."""

import os
from importlib.util import find_spec

from edge_app.errors import WatchError

# Both are read once, when MindSpore loads. On AVX-512 processors MindSpore 2.9 and 2.10 pick
# oneDNN's reference convolution, which is some 28 times slower than the AVX2 one.
os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")
os.environ.setdefault("GLOG_v", "3")


def require_mindspore() -> None:
    if not find_spec("mindspore"):
        raise WatchError('This needs MindSpore. In the checkout, run: pip install ".[host]"')
