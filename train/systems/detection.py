"""What every detector shares: labelled boxes, mosaics of them, and validation by the app's code."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any, Literal, Optional, TypeVar

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from edge_app.bundles.spec import InputShapes, InputSpec, ModelSpec
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Size
from edge_app.core.images import MAX_PIXELS, read_image
from edge_app.core.schema import Fraction, parse
from edge_app.datasets import read_labelled
from edge_app.evaluation.metrics import EVAL_MIN_SCORE, score_detections
from edge_app.runtime.base import Runtime
from edge_app.tasks.detect import Detector
from train.checkpoint import Checkpoint, Weights
from train.data.false_alarms import find_false_alarms
from train.data.mosaic import Augmentation, MosaicSampler, Sample
from train.data.pictures import PictureStore, split_for_training
from train.recipe import Recipe
from train.systems.base import Batch, System, carry_classes_over

DEFAULT_SHAPES = ((576, 320), (576, 384), (576, 448), (512, 512), (448, 576), (384, 576))
"""For 16:9, 3:2, 4:3, square and upright pictures, all at about one scale."""


class DetectionRecipe(Recipe):
    PLACE = (*Recipe.PLACE, "second_stage")

    input_shapes: InputShapes = Field(
        [Size(*shape) for shape in DEFAULT_SHAPES],
        description="The widths and heights that the bundle offers.",
    )
    eval_shape: Optional[PositiveInt] = Field(
        None, description="One square input, in place of input_shapes."
    )
    fit: Literal["letterbox", "tiles"] = Field(
        "letterbox", description="letterbox shrinks a picture; tiles inspects it at full size."
    )
    overlap_pixels: NonNegativeInt = Field(128, description="What neighbouring tiles share.")
    nms_iou: Fraction = Field(0.45, description="Boxes that overlap more are one object.")
    rename: dict[str, Optional[str]] = Field(
        {}, description="Such as {with_mask: mask, other: null}: one name merges, and null drops."
    )
    min_box_side: NonNegativeFloat = Field(
        0, description="Narrower boxes, in the picture's pixels, are neither learnt nor scored."
    )
    crop_size: int = Field(384, ge=64, multiple_of=32, description="The side of a training sample.")
    mosaic: Fraction = Field(0.85, description="The share of samples that are cut into tiles.")
    min_tile_side: int = Field(64, ge=32, description="No tile of a mosaic is narrower.")
    mixup: Fraction = Field(0, description="The share of mosaics that are blended with another.")
    plain_views: Fraction = Field(
        0, description="The share of samples that are one crop, not aimed at an object."
    )
    scale_jitter: NonNegativeFloat = Field(
        0.5, description="Scale varies by up to 1 + this, either way."
    )
    rotate_degrees: NonNegativeFloat = Field(15, description="The largest turn.")
    quarter_turns: bool = Field(False, description="For objects that have no right way up.")
    flip: bool = Field(True, description="Mirror half of the tiles.")
    colour_jitter: NonNegativeFloat = Field(1, description="How far colour and exposure vary.")
    degrade: Fraction = Field(0.1, description="The share of tiles that get blur, and noise.")
    poor_video: Fraction = Field(
        0, description="The share of tiles that get motion blur, night, and compression."
    )
    background_share: Fraction = Field(
        0.12, description="The share of tiles not aimed at an object."
    )
    false_alarms_of: Optional[str] = Field(
        None, description="A bundle whose false alarms on the training pictures are to be taught."
    )
    false_alarm_share: Fraction = Field(0.35, description="The share of tiles aimed at those.")
    second_stage: Optional[str] = Field(
        None, description="true, or a recipe, adds a classifier that judges a crop round each box."
    )

    @property
    def shapes(self) -> list[Size]:
        return [Size(self.eval_shape, self.eval_shape)] if self.eval_shape else self.input_shapes


D = TypeVar("D", bound=DetectionRecipe)


class DetectionSystem(System[D]):
    """A subclass sets `targets`, which turns samples into what its loss takes."""

    targets: Callable[[Sequence[Sample]], Batch]

    def __init__(self, recipe: D, start: Checkpoint | None) -> None:
        super().__init__(recipe, start)
        data = read_labelled(recipe.data_dir, rename=recipe.rename)
        data = replace(data, images=[i.ignoring_under(recipe.min_box_side) for i in data.images])
        if recipe.retain and start and data.fits(start.spec.labels):
            data = data.numbered_as(start.spec.labels)  # It keeps the classes that the data lacks.
        self.report = data.report
        fitting = recipe.model_dump(include={"fit", "overlap_pixels"})
        self.input = parse(InputSpec, {"shapes": recipe.shapes, **fitting}, "recipe")
        max_side = MAX_PIXELS if recipe.fit == "tiles" else max(map(max, recipe.shapes)) * 3 // 2
        store = PictureStore(max_side, recipe.cache_gb)
        self.training, self.held_out = split_for_training(data, store, recipe)
        if all(image.ignored.all() for image in self.training):
            raise WatchError(
                f"{recipe.data_dir} has no boxes to train on outside its validation split."
            )
        self.training_pictures = len(self.training)

        output = {**self.output_keys(), "nms_iou": recipe.nms_iou}
        keys = {"task": "detect", "labels": data.labels, "input": self.input, "output": output}
        self.spec = parse(ModelSpec, {**keys, **recipe.bundle_keys()}, "recipe")
        settings = Augmentation(
            **{key.name: getattr(recipe, key.name) for key in fields(Augmentation)}
        )
        source = recipe.false_alarms_of
        false_alarms = find_false_alarms(source, self.training) if source else []
        self._sampler = MosaicSampler(self.training, store, self.input, settings, false_alarms)

    @abstractmethod
    def output_keys(self) -> dict[str, Any]:
        """The form, strides and anchors of model.yaml."""

    def first_weights(self, fresh: Weights) -> Weights:
        """The five rows before an anchor's classes, its box and its objectness, are kept too."""
        if not self.start:
            return fresh
        return carry_classes_over(self.start, fresh, self.spec.labels, leading_rows=5)

    def batch(self, random: np.random.Generator, number: int) -> Batch:
        samples = [self._sampler.sample(random) for _ in range(self.recipe.per_batch_size)]
        return (np.stack([sample.picture for sample in samples]), *self.targets(samples))

    def validate(self, runtime: Runtime) -> dict[str, float]:
        detect = Detector(self.spec, runtime, EVAL_MIN_SCORE)
        found = [
            detect(read_image(image.path)).with_runners_up(EVAL_MIN_SCORE)
            for image in self.held_out
        ]
        return score_detections(self.held_out, found, self.spec.labels, self.spec.min_score).metrics
