"""AIpro Watch: object detection and alerts on cameras, for the Orange Pi AIpro and any Linux PC.

from edge_app import Model, watch

with Model("mask") as model:
    print(model("door.jpg").labels)
for event in watch(camera=0):
    print(event.time, event.rule)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from edge_app.core.errors import WatchError
from edge_app.core.version import __version__ as __version__
from edge_app.watch import watch

if TYPE_CHECKING:
    from edge_app.core.detections import Detections
    from edge_app.model import Model
    from edge_app.outputs.messages import Event
    from edge_app.tasks.classify import Classification
    from edge_app.tasks.segment import Segmentation

__all__ = ["Classification", "Detections", "Event", "Model", "Segmentation", "WatchError", "watch"]

# These need NumPy and OpenCV, which --help should not wait for.
_HOMES = {
    "Classification": "tasks.classify",
    "Detections": "core.detections",
    "Event": "outputs.messages",
    "Model": "model",
    "Segmentation": "tasks.segment",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'edge_app' has no attribute '{name}'")
        return getattr(import_module(f"edge_app.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
