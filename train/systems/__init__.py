"""The models that `train` can build. To add one, subclass System and list it in SYSTEMS."""

from __future__ import annotations

from typing import Any

from edge_app.core.errors import WatchError, suggest
from train.systems.base import System
from train.systems.ringmoe import RingMoeSystem
from train.systems.second_stage import SecondStageSystem
from train.systems.ssd import SsdSystem
from train.systems.unet import UNetSystem
from train.systems.yolo import YoloV5System, YoloV7System

SYSTEMS: dict[str, type[System[Any]]] = {
    "yolov5": YoloV5System,
    "yolov7": YoloV7System,
    "ssd": SsdSystem,
    "second_stage": SecondStageSystem,
    "unet": UNetSystem,
    "ringmoe": RingMoeSystem,
}


def system_named(name: object) -> type[System[Any]]:
    if str(name) not in SYSTEMS:
        raise WatchError(f"The recipe's system is '{name}'. {suggest(str(name), SYSTEMS)}")
    return SYSTEMS[str(name)]
