"""U-Net on pictures with masks."""

from __future__ import annotations

from dataclasses import fields
from typing import Annotated, Literal, Optional

import numpy as np
from mindspore import nn
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from edge_app.bundles.spec import InputShapes, ModelSpec
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Size, nearest_shape, size_of
from edge_app.core.images import Picture, read_image
from edge_app.core.schema import Fraction, Names, parse
from edge_app.datasets.masks import MaskedImage, read_masked
from edge_app.evaluation.metrics import pixel_confusion, score_segments
from edge_app.runtime.base import Runtime
from edge_app.tasks.segment import Segmenter, resized_map
from train.checkpoint import Checkpoint, Weights
from train.data.masked import JointAugmentation, drop_blocks
from train.data.pictures import PictureStore, split_for_training
from train.losses.segment import SegmentLoss
from train.networks.unet import UNet, block_shapes
from train.recipe import Commas, Recipe
from train.systems.base import Batch, System, carry_classes_over

LossName = Literal[
    "cross_entropy", "weighted_cross_entropy", "dice", "iou", "sensitivity_specificity", "crf"
]


class UNetRecipe(Recipe):
    ARCHITECTURE = ("width", "attention")

    labels: Annotated[Names, Commas] = Field(
        min_length=2, description="The classes of the mask values 0, 1, 2 and so on."
    )
    background: Optional[str] = Field(
        None, description="The label that Dice, IoU and the overlay leave out."
    )
    unlabelled: Optional[int] = Field(
        None, ge=0, le=255, description="A mask value with no class. 255 always is one."
    )
    width: int = Field(64, ge=2, description="The first block's channels; 64 is the full size.")
    attention: bool = Field(True, description="Spatial attention after the encoder.")
    drop_share: float = Field(0.1, ge=0, lt=1, description="How much of a map DropBlock drops.")
    drop_side: PositiveInt = Field(7, description="The side of a dropped block.")
    input_shapes: InputShapes = Field(
        [Size(480, 352)], description="The widths and heights that the bundle offers."
    )

    losses: dict[LossName, PositiveFloat] = Field(
        {"cross_entropy": 1},
        min_length=1,
        description="The weight of each of cross_entropy, weighted_cross_entropy, dice, iou, "
        "sensitivity_specificity and crf.",
    )
    balance: Fraction = Field(
        0.5, description="A class's weight is its share of the pixels, to minus this power."
    )
    sensitivity_share: Fraction = Field(0.5, description="Sensitivity's part, against specificity.")

    crop_size: int = Field(256, ge=32, multiple_of=16, description="The side of a training sample.")
    scale_jitter: NonNegativeFloat = Field(0.3, description="Scale grows by up to this share.")
    rotate_degrees: NonNegativeFloat = Field(8, description="The largest turn.")
    perspective: float = Field(
        0.1, ge=0, le=0.5, description="How much larger one side of a sample may be drawn."
    )
    flip: bool = Field(True, description="Mirror half of the samples.")
    colour_jitter: NonNegativeFloat = Field(0.7, description="How far colour and exposure vary.")
    degrade: Fraction = Field(0.1, description="The share of samples that get blur, and noise.")


class UNetSystem(System[UNetRecipe]):
    recipe_type = UNetRecipe

    def __init__(self, recipe: UNetRecipe, start: Checkpoint | None) -> None:
        super().__init__(recipe, start)
        keys = {
            "task": "segment",
            **recipe.model_dump(include={"labels", "background", "unlabelled"}),
            "input": {"shapes": recipe.input_shapes, "fit": "stretch"},
            "output": {"form": "pixel-logits"},
        }
        self.spec = parse(ModelSpec, {**keys, **recipe.bundle_keys()}, "recipe")
        self.metric_names = ("loss", *recipe.losses)

        data = read_masked(recipe.data_dir, recipe.labels)
        self.report = data.report
        self._store = PictureStore(2 * max(map(max, recipe.input_shapes)), recipe.cache_gb)
        self._training, self.held_out = split_for_training(data, self._store, recipe)
        self.training_pictures = len(self._training)
        self._masks = [
            resized_map(self._mask(image), size_of(self._store[image.path]))
            for image in self._training
        ]
        for image in self.held_out:  # A wrong value must not wait for the first validation.
            self._mask(image)
        self._class_weights = self._weigh_classes()
        self._augment = JointAugmentation(
            **{key.name: getattr(recipe, key.name) for key in fields(JointAugmentation)}
        )

    def _mask(self, image: MaskedImage) -> Picture:
        return image.read_mask(len(self.spec.labels), self.spec.unlabelled)

    def _weigh_classes(self) -> list[float]:
        labels = self.spec.labels
        pixels = np.sum([np.bincount(m.ravel(), minlength=256) for m in self._masks], axis=0)
        if absent := [
            f"{number} ({name})" for number, name in enumerate(labels) if not pixels[number]
        ]:
            raise WatchError(
                f"No training mask holds the value {', '.join(absent)}. A mask's values must be "
                "the numbers of the labels, from 0."
            )
        return list(pixels[: len(labels)] ** -self.recipe.balance)

    @staticmethod
    def build_network(recipe: UNetRecipe, spec: ModelSpec) -> nn.Cell:
        return UNet(len(spec.labels), width=recipe.width, attention=recipe.attention)

    def first_weights(self, fresh: Weights) -> Weights:
        return carry_classes_over(self.start, fresh, self.spec.labels) if self.start else fresh

    def objective(self, network: nn.Cell) -> nn.Cell:
        return SegmentLoss(
            network,
            {str(name): factor for name, factor in self.recipe.losses.items()},
            class_weights=self._class_weights,
            scored=[label != self.spec.background for label in self.spec.labels],
            sensitivity_share=self.recipe.sensitivity_share,
        )

    def batch(self, random: np.random.Generator, number: int) -> Batch:
        recipe = self.recipe
        samples = []
        for row in random.integers(len(self._training), size=recipe.per_batch_size):
            picture = self._store[self._training[row].path]
            size = nearest_shape(size_of(picture), recipe.input_shapes)
            samples.append(self._augment(picture, self._masks[row], size, random))
        shapes = block_shapes(recipe.width, recipe.crop_size, recipe.crop_size)
        keep = [
            drop_blocks((len(samples), *shape), recipe.drop_share, recipe.drop_side, random)
            for shape in (shapes if recipe.drop_share else ())
        ]
        return (*map(np.stack, zip(*samples)), *keep)

    def validate(self, runtime: Runtime) -> dict[str, float]:
        segment, classes = Segmenter(self.spec, runtime), len(self.spec.labels)
        confusions = [
            pixel_confusion(self._mask(image), segment(read_image(image.path)).class_map, classes)
            for image in self.held_out
        ]
        return score_segments(np.sum(confusions, axis=0), self.spec).metrics
