"""A cascade's second stage, which learns to judge what one detector proposes."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import fields
from typing import Optional

import numpy as np
from mindspore import nn
from pydantic import Field, NonNegativeFloat

from edge_app.bundles.spec import NOTHING, CascadeSpec, ModelSpec
from edge_app.core.detections import Detections
from edge_app.core.errors import WatchError
from edge_app.core.images import read_image
from edge_app.core.schema import Fraction, parse
from edge_app.datasets import read_labelled
from edge_app.evaluation.metrics import EVAL_MIN_SCORE, score_detections
from edge_app.runtime.base import Runtime
from edge_app.tasks.cascade import Cascade
from edge_app.tasks.detect import Detector
from train.checkpoint import Checkpoint, Weights
from train.data.crops import CropAugmentation, CropSampler
from train.data.pictures import split_for_training
from train.losses.classify import SoftTargetLoss
from train.networks.mobilenet import MobileNet, load_published
from train.recipe import Recipe
from train.systems.base import Batch, System, carry_classes_over
from train.trained import BothStages, cascade_of, open_detector

log = logging.getLogger(__name__)

MIN_PROPOSAL_SCORE = 0.005
MIN_EMPTY_PICTURES = 100


class SecondStageRecipe(Recipe):
    ARCHITECTURE = ("side", "context")
    ADDITIONS = ("detector_weight",)

    detector: str = Field(
        "mask", description="The checkpoint or the bundle whose boxes are to be judged."
    )
    pretrained_backbone: Optional[str] = Field(
        None,
        description="A MobileNetV3-Small on Hugging Face, or its folder; "
        "used if there is no pretrained_checkpoint.",
    )
    side: int = Field(96, ge=32, le=224, multiple_of=2, description="Of a crop, in pixels.")
    context: float = Field(1.6, ge=1, description="A crop's side, in mean sides of its box.")
    detector_weight: Fraction = Field(0.5, description="The detector's share in the final score.")
    false_alarm_rate: Optional[Fraction] = Field(
        None,
        description="Sets min_score so that this share of the validation pictures with no object "
        "have a detection to alert on.",
    )
    rename: dict[str, Optional[str]] = Field({}, description="As in the detector's recipe.")
    rotate_degrees: NonNegativeFloat = Field(25, description="The largest turn.")
    flip: bool = Field(True, description="Mirror half of the crops.")
    colour_jitter: NonNegativeFloat = Field(1, description="How far colour and exposure vary.")
    degrade: Fraction = Field(0.15, description="The share of crops that get blur, and noise.")
    poor_video: Fraction = Field(
        0.35, description="The share that get distance, motion blur, night, and compression."
    )
    hidden_surroundings: Fraction = Field(
        0.2, description="The share in which what lies round the box is partly painted over."
    )


class SecondStageSystem(System[SecondStageRecipe]):
    """An epoch has as many samples as there are crops. It is validated as the whole cascade."""

    recipe_type = SecondStageRecipe
    metric_names = ("loss",)

    def __init__(self, recipe: SecondStageRecipe, start: Checkpoint | None) -> None:
        super().__init__(recipe, start)
        self._detector, self._detector_runtime = open_detector(recipe.detector)
        labels = self._detector.labels
        data = read_labelled(recipe.data_dir, rename=recipe.rename)
        self.report = data.report
        training, self.held_out = split_for_training(data.numbered_as(labels), None, recipe)

        keys = {
            "task": "classify",
            "labels": [*labels, NOTHING],
            "input": {"shapes": [(recipe.side, recipe.side)], "batch": CascadeSpec().batch},
            "output": {"form": "logits"},
        }
        self.spec = parse(ModelSpec, {**keys, **recipe.bundle_keys(), "alert": None}, "recipe")
        settings = CropAugmentation(
            **{key.name: getattr(recipe, key.name) for key in fields(CropAugmentation)}
        )
        propose = Detector(self._detector, self._detector_runtime, MIN_PROPOSAL_SCORE)
        self._sampler = CropSampler(training, len(labels), propose, settings, data.report)
        self.training_pictures = len(self._sampler)

    @staticmethod
    def build_network(recipe: SecondStageRecipe, spec: ModelSpec) -> nn.Cell:
        return MobileNet(len(spec.labels))

    def first_weights(self, fresh: Weights) -> Weights:
        if self.start:
            return carry_classes_over(self.start, fresh, self.spec.labels)
        source = self.recipe.pretrained_backbone
        return load_published(source, fresh) if source else fresh

    def objective(self, network: nn.Cell) -> nn.Cell:
        return SoftTargetLoss(network)

    def batch(self, random: np.random.Generator, number: int) -> Batch:
        crops, kinds = zip(
            *(self._sampler.sample(random) for _ in range(self.recipe.per_batch_size))
        )
        classes, smoothing = len(self.spec.labels), self.recipe.smoothing
        targets = (
            np.eye(classes, dtype=np.float32)[list(kinds)] * (1 - smoothing) + smoothing / classes
        )
        return np.stack(crops), targets

    def validate(self, runtime: Runtime) -> dict[str, float]:
        stage = cascade_of(self.recipe.model_dump())
        spec = self._detector.model_copy(update={"cascade": stage})
        cascade = Cascade(spec, BothStages(self._detector_runtime, runtime, stage), EVAL_MIN_SCORE)
        found = [cascade(read_image(image.path)) for image in self.held_out]
        if self.recipe.false_alarm_rate is not None:
            self.spec = self.spec.model_copy(update={"min_score": self._threshold(found)})
        found = [seen.with_runners_up(EVAL_MIN_SCORE) for seen in found]
        return score_detections(self.held_out, found, spec.labels, self.spec.min_score).metrics

    def _threshold(self, found: Sequence[Detections]) -> float:
        labels = self._detector.alert.labels if self._detector.alert else self._detector.labels
        worst = [
            seen.confidence[np.isin(seen.labels, labels)].max(initial=0)
            for image, seen in zip(self.held_out, found)
            if not len(image.xyxy)
        ]
        if len(worst) < MIN_EMPTY_PICTURES:
            raise WatchError(
                f"false_alarm_rate needs {MIN_EMPTY_PICTURES} validation pictures with no object, "
                f"and there are {len(worst)}."
            )
        allowed = min(int(len(worst) * (self.recipe.false_alarm_rate or 0)), len(worst) - 1)
        threshold = min(round(float(sorted(worst, reverse=True)[allowed]) + 0.006, 2), 1)
        log.info("At most %d of %d empty pictures alert at %g.", allowed, len(worst), threshold)
        return threshold
