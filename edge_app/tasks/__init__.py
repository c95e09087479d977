"""From a model's tensors to typed results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from edge_app.images import Content
from edge_app.preprocess.cpu import Place
from edge_app.runtime.base import Runtime
from edge_app.spec import ModelSpec
from edge_app.tasks.classify import Classifier
from edge_app.tasks.detect import Detector
from edge_app.tasks.segment import Segmenter

TASKS: dict[str, Callable[[ModelSpec, Runtime, float, Place], Callable[[Content], Any]]] = {
    "detect": Detector,
    "classify": Classifier,
    "segment": Segmenter,
}
