"""YOLOv5 and FSE-YOLOv7, which share their anchors, their targets and their loss."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Optional, TypeVar

import numpy as np
from mindspore import nn
from pydantic import Field, NonNegativeFloat

from edge_app.bundles.spec import ModelSpec
from edge_app.core.geometry import box_sides
from train.checkpoint import Checkpoint
from train.losses.yolo import Assigner, YoloLoss, fit_anchors
from train.networks.blocks import ANCHORS_PER_CELL
from train.networks.yolov5 import YoloV5
from train.networks.yolov7 import YoloV7
from train.recipe import Commas
from train.systems.detection import DetectionRecipe, DetectionSystem

WIDTH_AND_DEPTH = {
    "yolov5n": (16, 1),
    "yolov5s": (32, 1),
    "yolov5m": (48, 2),
    "yolov5l": (64, 3),
    "yolov5x": (80, 4),
}
Widths = Annotated[list[Annotated[int, Field(ge=2)]], Commas]


class YoloRecipe(DetectionRecipe):
    activation: Literal["silu", "relu"] = Field("silu", description="silu, or the faster relu.")
    box_gain: NonNegativeFloat = Field(2.5, description="The box loss, relative to objectness.")
    class_gain: NonNegativeFloat = Field(0.6, description="The class loss, relative to objectness.")

    @property
    def strides(self) -> tuple[int, ...]:
        return 8, 16, 32


class YoloV5Recipe(YoloRecipe):
    ARCHITECTURE = ("yolov5_version", "channels", "neck_channels", "activation")
    SIZE_KEYS = ARCHITECTURE[:3]

    yolov5_version: Literal["yolov5n", "yolov5s", "yolov5m", "yolov5l", "yolov5x"] = Field(
        "yolov5s", description="The size: yolov5n, s, m, l or x."
    )
    channels: Optional[Widths] = Field(
        None,
        min_length=5,
        max_length=5,
        description="Five backbone widths, in place of the size's.",
    )
    neck_channels: Optional[Widths] = Field(
        None,
        min_length=3,
        max_length=3,
        description="Three neck widths; the backbone's last three if unset.",
    )


class YoloV7Recipe(YoloRecipe):
    ARCHITECTURE = ("width", "activation", "tiny_stem", "frelu", "se", "p2")

    width: int = Field(32, ge=2, description="The first layer's channels; 32 is the full size.")
    tiny_stem: bool = Field(False, description="YOLOv7-tiny's one strided layer in place of three.")
    frelu: bool = Field(True, description="FReLU as the backbone's activation.")
    se: bool = Field(True, description="An SE block on each stage's output, before fusion.")
    p2: bool = Field(True, description="A level of stride 4, and a skip from each stage.")

    @property
    def strides(self) -> tuple[int, ...]:
        return (4, *super().strides) if self.p2 else super().strides


Y = TypeVar("Y", bound=YoloRecipe)


class YoloSystem(DetectionSystem[Y]):
    metric_names = ("loss", "box", "objectness", "class")

    def __init__(self, recipe: Y, start: Checkpoint | None) -> None:
        super().__init__(recipe, start)
        self.targets = Assigner(self.spec.output, recipe.crop_size)

    def output_keys(self) -> dict[str, Any]:
        anchors = self.start.spec.output.anchors if self.start else self._fitted_anchors()
        return {"form": "yolov5", "strides": self.recipe.strides, "anchors": anchors}

    def _fitted_anchors(self) -> list[list[list[float]]]:
        sides = [
            box_sides(image.xyxy[~image.ignored]) * self.input.scale_for(image.size)
            for image in self.training
        ]
        levels = len(self.recipe.strides)
        anchors = fit_anchors(np.concatenate(sides), levels * ANCHORS_PER_CELL)
        return anchors.reshape(levels, -1, 2).tolist()

    def objective(self, network: nn.Cell) -> nn.Cell:
        return YoloLoss(
            network,
            len(self.spec.labels),
            box_gain=self.recipe.box_gain,
            class_gain=self.recipe.class_gain,
            smoothing=self.recipe.smoothing,
        )


class YoloV5System(YoloSystem[YoloV5Recipe]):
    recipe_type = YoloV5Recipe

    @staticmethod
    def build_network(recipe: YoloV5Recipe, spec: ModelSpec) -> nn.Cell:
        width, depth = WIDTH_AND_DEPTH[recipe.yolov5_version]
        channels = recipe.channels or [width << stage for stage in range(5)]
        return YoloV5(
            len(spec.labels),
            channels=channels,
            neck_channels=recipe.neck_channels or channels[2:],
            depth=depth,
            activation=recipe.activation,
        )


class YoloV7System(YoloSystem[YoloV7Recipe]):
    recipe_type = YoloV7Recipe

    @staticmethod
    def build_network(recipe: YoloV7Recipe, spec: ModelSpec) -> nn.Cell:
        return YoloV7(len(spec.labels), **recipe.model_dump(include=set(recipe.ARCHITECTURE)))
