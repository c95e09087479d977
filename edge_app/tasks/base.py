"""What every task is made from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from edge_app.bundles.spec import ModelSpec
from edge_app.core.images import Content
from edge_app.preprocess import cpu
from edge_app.runtime.base import Runtime


@dataclass
class Task(ABC):
    """Turns a picture of any size into a typed prediction. Several threads may call it at once."""

    spec: ModelSpec
    runtime: Runtime
    min_score: float = 0
    resize: cpu.Resizer = cpu.resize_and_pad

    @abstractmethod
    def __call__(self, content: Content) -> Any: ...

    def follow(self, content: Content, seconds: float, memory: Any) -> tuple[Any, Any]:
        """The same for a video's frame, with what an earlier call gave to be remembered."""
        return self(content), None
