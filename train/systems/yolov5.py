"""YOLOv5 on labelled boxes."""

from __future__ import annotations

from dataclasses import fields
from typing import Annotated, Literal, Optional

import numpy as np
from mindspore import nn
from pydantic import Field, NonNegativeFloat, PositiveInt

from edge_app.errors import WatchError
from edge_app.images import read_image
from edge_app.labels import read_labelled
from edge_app.preprocess.geometry import Size, box_sides, scale_in_use
from edge_app.runtime.base import Runtime
from edge_app.schema import Fraction, parse
from edge_app.scoring import EVAL_MIN_SCORE, score_detections
from edge_app.spec import InputShapes, ModelSpec
from edge_app.tasks.detect import Detector
from train.checkpoint import Checkpoint, Weights
from train.data.mosaic import Augmentation, MosaicSampler
from train.data.pictures import PictureStore, split_for_training
from train.losses.yolo import Assigner, YoloLoss, fit_anchors
from train.networks.yolov5 import ANCHORS_PER_CELL, STRIDES, YoloV5
from train.recipe import Commas, Recipe
from train.systems.base import Batch, System

WIDTH_AND_DEPTH = {
    "yolov5n": (16, 1),
    "yolov5s": (32, 1),
    "yolov5m": (48, 2),
    "yolov5l": (64, 3),
    "yolov5x": (80, 4),
}
Widths = Annotated[list[Annotated[int, Field(ge=2)]], Commas]


class YoloV5Recipe(Recipe):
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
    activation: Literal["silu", "relu"] = Field("silu", description="silu, or the faster relu.")
    input_shapes: InputShapes = Field(
        [Size(640, 384), Size(576, 448), Size(512, 512), Size(448, 576), Size(384, 640)],
        description="The widths and heights that the bundle offers.",
    )
    eval_shape: Optional[PositiveInt] = Field(
        None, description="One square input, in place of input_shapes."
    )
    nms_iou: Fraction = Field(0.45, description="Boxes that overlap more are one object.")
    rename: dict[str, Optional[str]] = Field(
        {}, description="Such as {with_mask: mask, other: null}: one name merges, and null drops."
    )
    crop_size: int = Field(384, ge=64, multiple_of=32, description="The side of a training sample.")
    mosaic: Fraction = Field(0.85, description="The share of samples that are cut into tiles.")
    scale_jitter: NonNegativeFloat = Field(
        0.5, description="Scale varies by up to 1 + this, either way."
    )
    rotate_degrees: NonNegativeFloat = Field(15, description="The largest turn.")
    flip: bool = Field(True, description="Mirror half of the tiles.")
    colour_jitter: NonNegativeFloat = Field(1, description="How far colour and exposure vary.")
    degrade: Fraction = Field(0.1, description="The share of tiles that get blur, and noise.")
    background_share: Fraction = Field(
        0.12, description="The share of tiles not aimed at an object."
    )
    box_gain: NonNegativeFloat = Field(2.5, description="The box loss, relative to objectness.")
    class_gain: NonNegativeFloat = Field(0.6, description="The class loss, relative to objectness.")

    @property
    def shapes(self) -> list[Size]:
        return [Size(self.eval_shape, self.eval_shape)] if self.eval_shape else self.input_shapes


class YoloV5System(System[YoloV5Recipe]):
    recipe_type = YoloV5Recipe
    figure_names = ("loss", "box", "objectness", "class")

    def __init__(self, recipe: YoloV5Recipe, start: Checkpoint | None) -> None:
        super().__init__(recipe, start)
        data = read_labelled(recipe.data_dir, rename=recipe.rename)
        self.report = data.report
        store = PictureStore(round(max(map(max, recipe.shapes)) * 1.5), recipe.cache_gb)
        self._training, self._held_out = split_for_training(data, store, recipe)
        if all(image.ignored.all() for image in self._training):
            raise WatchError(
                f"{recipe.data_dir} has no boxes to train on outside its validation split."
            )
        self.training_pictures = len(self._training)

        anchors = start.spec.output.anchors if start else self._fitted_anchors()
        keys = {
            "task": "detect",
            "labels": data.labels,
            "input": {"shapes": recipe.shapes},
            "output": {
                "form": "yolov5",
                "strides": STRIDES,
                "anchors": anchors,
                "nms_iou": recipe.nms_iou,
            },
        }
        self.spec = parse(ModelSpec, {**keys, **recipe.bundle_keys()}, "recipe")
        settings = Augmentation(
            **{key.name: getattr(recipe, key.name) for key in fields(Augmentation)}
        )
        self._sampler = MosaicSampler(self._training, store, recipe.shapes, settings)
        self._assigner = Assigner(self.spec.output, recipe.crop_size)

    def _fitted_anchors(self) -> list[list[list[float]]]:
        sides = [
            box_sides(image.xyxy[~image.ignored]) * scale_in_use(image.size, self.recipe.shapes)
            for image in self._training
        ]
        anchors = fit_anchors(np.concatenate(sides), len(STRIDES) * ANCHORS_PER_CELL)
        return anchors.reshape(len(STRIDES), -1, 2).tolist()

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

    def first_weights(self, fresh: Weights) -> Weights:
        """Where the classes differ, the heads keep their boxes, objectness and shared classes."""
        if not self.start:
            return fresh
        old_labels = self.start.spec.labels
        pairs = [(row, row) for row in range(5)] + [
            (5 + number, 5 + old_labels.index(label))
            for number, label in enumerate(self.spec.labels)
            if label in old_labels
        ]
        new_rows, old_rows = map(list, zip(*pairs))
        weights = dict(self.start.weights)
        for name in (name for name in fresh if name.startswith("head")):
            new, old = (
                head.reshape(ANCHORS_PER_CELL, len(head) // ANCHORS_PER_CELL, -1)
                for head in (fresh[name], weights[name])
            )
            new[:, new_rows] = old[:, old_rows]
            weights[name] = new.reshape(fresh[name].shape)
        return weights

    def objective(self, network: nn.Cell) -> nn.Cell:
        return YoloLoss(
            network,
            len(self.spec.labels),
            box_gain=self.recipe.box_gain,
            class_gain=self.recipe.class_gain,
            smoothing=self.recipe.smoothing,
        )

    def batch(self, random: np.random.Generator, number: int) -> Batch:
        samples = [self._sampler.sample(random) for _ in range(self.recipe.per_batch_size)]
        return (np.stack([sample.picture for sample in samples]), *self._assigner(samples))

    def validate(self, runtime: Runtime) -> dict[str, float]:
        detect = Detector(self.spec, runtime, EVAL_MIN_SCORE)
        found = [detect(read_image(image.path)) for image in self._held_out]
        return score_detections(
            self._held_out, found, self.spec.labels, self.spec.min_score
        ).figures
