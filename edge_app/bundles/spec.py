"""What model.yaml says about a model."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Optional

from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from edge_app.bundles.decoders import Head
from edge_app.bundles.forms import FORMS, Form
from edge_app.core.errors import suggest
from edge_app.core.geometry import Placement, Size, placement_for
from edge_app.core.schema import Fraction, Message, Names, Settings

FORMAT_VERSIONS = (1, 2)
"""The second adds `cascade`, and is written only for a bundle that has one."""
UNKNOWN = "unknown"
"""What stands in place of a label that the model is not sure of."""
NOTHING = "(nothing)"
"""A second stage's last label."""
MAX_INPUT_SIDE = 4096
MAX_SEGMENT_CLASSES = 255


def _check_shape(shape: Size) -> Size:
    if not all(0 < side <= MAX_INPUT_SIDE and side % 2 == 0 for side in shape):
        raise ValueError(f"width and height must be even, and at most {MAX_INPUT_SIDE}")
    return shape


InputShapes = Annotated[list[Annotated[Size, AfterValidator(_check_shape)]], Field(min_length=1)]


class InputSpec(Settings):
    """The model's one input. The defaults describe what `export` writes."""

    shapes: InputShapes = Field(description="Widths and heights; a source takes the nearest.")
    fit: Literal[
        "letterbox", "letterbox-centre", "letterbox-corner", "stretch", "crop", "tiles"
    ] = Field("letterbox", description="How a picture fills a shape; tiles never resizes it.")
    overlap_pixels: int = Field(128, ge=0, description="With tiles, what neighbours share.")
    crop_share: float = Field(
        1, gt=0, le=1, description="With crop, the share of the shorter side that is kept."
    )
    layout: Literal["nhwc", "nchw", "focus"] = Field(
        "nhwc", description="focus is nchw with each 2x2 stacked into channels."
    )
    dtype: Literal["uint8", "float16", "float32"] = Field(
        "uint8", description="The type of the numbers."
    )
    colour: Literal["bgr", "rgb"] = Field("bgr", description="The order of the channels.")
    mean: Optional[tuple[float, float, float]] = Field(
        None, description="Taken from the levels 0 to 255."
    )
    std: Optional[tuple[PositiveFloat, PositiveFloat, PositiveFloat]] = Field(
        None, description="Divides what is left."
    )
    batch: int = Field(1, ge=1, le=64, description="The fixed batch size.")

    def tensor_shape(self, size: Size) -> tuple[int, ...]:
        width, height = size
        shapes = {
            "nhwc": (height, width, 3),
            "nchw": (3, height, width),
            "focus": (12, height // 2, width // 2),
        }
        return self.batch, *shapes[self.layout]

    def scale_for(self, size: Size) -> float:
        """The factor by which a detector's picture is resized."""
        if self.fit == "tiles":
            return 1.0
        return self.placement(size).paste.height / size.height

    def placement(self, size: Size) -> Placement:
        return placement_for(size, tuple(self.shapes), self.fit, self.crop_share)

    def size_of_tensor(self, shape: tuple[int, ...]) -> Size:
        return next(size for size in self.shapes if self.tensor_shape(size) == shape)

    @model_validator(mode="after")
    def _check_type(self) -> InputSpec:
        if self.dtype == "uint8" and (self.mean or self.std):
            raise ValueError("mean and std need a dtype of float16 or float32")
        if self.fit == "tiles" and self.overlap_pixels * 2 > min(map(min, self.shapes)):
            raise ValueError("overlap_pixels must be at most half of a tile's shorter side")
        return self


class OutputSpec(Settings):
    """How to read the model's outputs."""

    form: str = Field(description="How the outputs are laid out.")
    strides: list[PositiveInt] = Field([], description="Input pixels a cell, for each map.")
    anchors: list[list[tuple[PositiveFloat, PositiveFloat]]] = Field(
        [], description="Widths and heights in input pixels, for each map."
    )
    nms_iou: Fraction = Field(0.45, description="Boxes that overlap more are one object.")
    nms_by_class: bool = Field(
        False, description="Whether objects of different classes may overlap."
    )
    box_voting: Optional[bool] = Field(
        None, description="Average the boxes that NMS merges; on for a form with anchors if unset."
    )

    @property
    def layout(self) -> Form:
        return FORMS[self.form]

    @field_validator("form")
    @classmethod
    def _check_form(cls, form: str) -> str:
        if form.lower() not in FORMS:
            raise ValueError(f"there is no form '{form}'. {suggest(form, FORMS)}")
        return form.lower()

    @model_validator(mode="after")
    def _check_needs(self) -> OutputSpec:
        counts = {len(getattr(self, key)) for key in self.layout.needs}
        if 0 in counts or len(counts) > 1:
            needs = " and ".join(self.layout.needs)
            raise ValueError(f"the {self.form} form needs {needs}, with an entry for each map")
        return self


class CascadeSpec(Settings):
    """How a detector's boxes are put to its second stage, which is a bundle inside its own."""

    side: PositiveInt = Field(56, description="Of a crop, in pixels.")
    context: PositiveFloat = Field(1.6, description="A crop's side, in mean sides of its box.")
    batch: int = Field(4, ge=1, le=64, description="Crops in one call of the second stage.")
    propose_score: Fraction = Field(0.04, description="What a box needs to be judged.")
    max_crops: PositiveInt = Field(24, description="The most boxes that are judged in a frame.")
    detector_weight: Fraction = Field(0.5, description="The detector's share in the final score.")

    @property
    def tensor_shape(self) -> tuple[int, ...]:
        return self.batch, self.side, self.side, 3


class DefaultAlert(Settings):
    """The rule that applies when the configuration has none."""

    name: str
    labels: Names = Field(min_length=1)
    message: Optional[Message] = Field(None, description="What the door sign says.")


class ModelSpec(Settings):
    format_version: int = Field(1, description="The version of this format.")
    task: Literal["detect", "classify", "segment"]
    labels: list[str] = Field(min_length=1, description="Class names, in the model's order.")
    background: Optional[str] = Field(
        None, description="A segmenter's label that is neither tinted nor scored."
    )
    unlabelled: Optional[int] = Field(
        None, description="The value that a segmenter's masks give to pixels with no class."
    )
    file: str = Field("model.onnx", description="The model file, beside model.yaml.")
    sha256: Optional[str] = Field(None, description="The checksum of that file.")
    input: InputSpec
    output: OutputSpec
    cascade: Optional[CascadeSpec] = None
    min_score: Fraction = Field(0.4, description="The default for --min-score.")
    min_side: float = Field(
        12, ge=0, description="Objects narrower than this, as the model sees them, are unknown."
    )
    per_second: Optional[PositiveFloat] = Field(
        None, description="How often it looks; at every frame if unset."
    )
    quantised: Optional[bool] = Field(None, description="Whether it computes in integers.")
    alert: Optional[DefaultAlert] = None
    accuracy: dict[str, float] = Field({}, description="As measured when it was trained.")
    credits: list[str] = Field([], description="Whose data it learnt from, and on what terms.")
    architecture: dict[str, Any] = Field({}, description="Recipe keys that rebuild the network.")

    def head(self, size: Size) -> Head:
        return Head(self.labels, size, self.output.strides, self.output.anchors)

    def min_side_in(self, size: Size) -> float:
        """`min_side` in the pixels of such a picture. A second stage sees them all."""
        return self.min_side if self.cascade else self.min_side / self.input.scale_for(size)

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, given: Any) -> Any:
        version = given.get("format_version", 1) if isinstance(given, dict) else 1
        if str(version) not in map(str, FORMAT_VERSIONS):
            raise ValueError(
                f"format_version is {version!r}, and this release reads up to "
                f"{FORMAT_VERSIONS[-1]}. Upgrade AIpro Watch."
            )
        return given

    @model_validator(mode="after")
    def _check_form(self) -> ModelSpec:
        if self.task != self.output.layout.task:
            raise ValueError(
                f"the output form {self.output.form} does not suit the task {self.task}"
            )
        if self.input.fit == "tiles" and self.task != "detect":
            raise ValueError("only a detector can look at a picture in tiles")
        if self.cascade and self.task != "detect":
            raise ValueError("only a detector can have a second stage")
        if self.input.fit == "crop" and self.task == "segment":
            raise ValueError("a segmenter must see the whole picture, so it cannot crop")
        multiple = self.output.layout.side_multiple or 1
        if any(side % multiple for shape in self.input.shapes for side in shape):
            raise ValueError(f"the input's width and height must be multiples of {multiple}")
        return self

    @model_validator(mode="after")
    def _check_labels(self) -> ModelSpec:
        if self.task == "segment" and len(self.labels) > MAX_SEGMENT_CLASSES:
            raise ValueError(f"a segmenter can have at most {MAX_SEGMENT_CLASSES} labels")
        if self.background is not None and self.background not in self.labels:
            raise ValueError(
                f"background is '{self.background}', which is no label. "
                + suggest(self.background, self.labels)
            )
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("a label is listed twice")
        for label in self.alert.labels if self.alert else ():
            if label not in self.labels:
                raise ValueError(
                    f"there is no label '{label}' to alert on. {suggest(label, self.labels)}"
                )
        return self
