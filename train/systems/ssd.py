"""SSD300 on labelled boxes."""

from __future__ import annotations

from typing import Annotated, Any

from mindspore import nn
from pydantic import Field, PositiveFloat, model_validator

from edge_app.bundles.spec import InputShapes, ModelSpec
from edge_app.core.geometry import Size
from edge_app.core.schema import Fraction
from train.checkpoint import Checkpoint
from train.losses.multibox import Matcher, MultiboxLoss, prior_boxes
from train.networks.ssd import MAP_SIDES, SIDE, STRIDES, Ssd, prior_shapes
from train.recipe import Commas
from train.systems.detection import DetectionRecipe, DetectionSystem


class SsdRecipe(DetectionRecipe):
    ARCHITECTURE = ("width", "prior_sides")

    width: int = Field(32, ge=2, description="The first stage's channels; 32 is the full size.")
    prior_sides: Annotated[list[PositiveFloat], Commas] = Field(
        [30, 60, 111, 162, 213, 264, 315],
        min_length=7,
        max_length=7,
        description="The side of each map's smallest prior, and then an upper bound.",
    )
    match_iou: Fraction = Field(0.5, description="A prior that overlaps this much learns the box.")
    input_shapes: InputShapes = Field([Size(SIDE, SIDE)], description="Always 300x300.")
    crop_size: int = Field(SIDE, description="Always 300.")

    @model_validator(mode="after")
    def _check_side(self) -> SsdRecipe:
        if self.shapes != [Size(SIDE, SIDE)] or self.crop_size != SIDE:
            raise ValueError(
                f"SSD300 takes only {SIDE}x{SIDE}. Leave input_shapes, eval_shape and crop_size."
            )
        return self


class SsdSystem(DetectionSystem[SsdRecipe]):
    recipe_type = SsdRecipe
    metric_names = ("loss", "box", "class")

    def __init__(self, recipe: SsdRecipe, start: Checkpoint | None) -> None:
        super().__init__(recipe, start)
        self.targets = Matcher(prior_boxes(self.spec.output, MAP_SIDES), recipe.match_iou)

    def output_keys(self) -> dict[str, Any]:
        return {"form": "ssd", "strides": STRIDES, "anchors": prior_shapes(self.recipe.prior_sides)}

    @staticmethod
    def build_network(recipe: SsdRecipe, spec: ModelSpec) -> nn.Cell:
        return Ssd(len(spec.labels), width=recipe.width)

    def objective(self, network: nn.Cell) -> nn.Cell:
        return MultiboxLoss(network, len(self.spec.labels), smoothing=self.recipe.smoothing)
