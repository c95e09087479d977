"""From a model's tensors to typed results."""

from __future__ import annotations

from edge_app.bundles.spec import ModelSpec
from edge_app.tasks.base import Task
from edge_app.tasks.cascade import Cascade
from edge_app.tasks.classify import Classifier
from edge_app.tasks.detect import Detector
from edge_app.tasks.segment import Segmenter

TASKS: dict[str, type[Task]] = {"detect": Detector, "classify": Classifier, "segment": Segmenter}


def task_type(spec: ModelSpec) -> type[Task]:
    return Cascade if spec.cascade else TASKS[spec.task]
