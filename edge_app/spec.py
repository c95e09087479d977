"""What model.yaml says about a model."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Optional

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from edge_app.errors import suggest
from edge_app.preprocess.geometry import Size
from edge_app.schema import Fraction, Names, Settings

FORMAT_VERSION = 1
MAX_INPUT_SIDE = 4096


def _check_shape(shape: Size) -> Size:
    if not all(0 < side <= MAX_INPUT_SIDE and side % 32 == 0 for side in shape):
        raise ValueError(f"width and height must be multiples of 32, up to {MAX_INPUT_SIDE}")
    return shape


InputShapes = Annotated[list[Annotated[Size, AfterValidator(_check_shape)]], Field(min_length=1)]


class InputSpec(Settings):
    """The model's one input. The defaults describe what `export` writes."""

    shapes: InputShapes = Field(description="Widths and heights; a source takes the nearest.")
    fit: Literal["letterbox", "stretch", "crop"] = Field(
        "letterbox", description="How a picture fills a shape."
    )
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

    def size_of_tensor(self, shape: tuple[int, ...]) -> Size:
        return next(size for size in self.shapes if self.tensor_shape(size) == shape)

    @model_validator(mode="after")
    def _check_type(self) -> InputSpec:
        if self.dtype == "uint8" and (self.mean or self.std):
            raise ValueError("mean and std need a dtype of float16 or float32")
        return self


class OutputSpec(Settings):
    """How to read the model's outputs."""

    form: Literal["yolov5", "modelzoo", "mindyolo", "logits"] = Field(
        description="How the outputs are laid out."
    )
    strides: list[PositiveInt] = Field([], description="Input pixels a cell, for each map.")
    anchors: list[list[tuple[PositiveFloat, PositiveFloat]]] = Field(
        [], description="Widths and heights in input pixels, for each map."
    )
    nms_iou: Fraction = Field(0.45, description="Boxes that overlap more are one object.")
    nms_by_class: bool = Field(
        False, description="Whether objects of different classes may overlap."
    )

    @model_validator(mode="after")
    def _check_anchors(self) -> OutputSpec:
        if self.form == "yolov5" and not 0 < len(self.strides) == len(self.anchors):
            raise ValueError("the yolov5 form needs strides, and one list of anchors for each")
        return self


class DefaultAlert(Settings):
    """The rule that applies when the configuration has none."""

    name: str
    labels: Names = Field(min_length=1)


class ModelSpec(Settings):
    format_version: int = Field(FORMAT_VERSION, description="The version of this format.")
    task: Literal["detect", "classify"]
    labels: list[str] = Field(min_length=1, description="Class names, in the model's order.")
    file: str = Field("model.onnx", description="The model file, beside model.yaml.")
    sha256: Optional[str] = Field(None, description="The checksum of that file.")
    input: InputSpec
    output: OutputSpec
    min_score: Fraction = Field(0.4, description="The default for --min-score.")
    min_side: float = Field(
        12, ge=0, description="Objects narrower than this, in input pixels, are unknown."
    )
    per_second: Optional[PositiveFloat] = Field(
        None, description="How often it looks; at every frame if unset."
    )
    alert: Optional[DefaultAlert] = None
    accuracy: dict[str, float] = Field({}, description="As measured when it was trained.")
    credits: list[str] = Field([], description="Whose data it learnt from, and on what terms.")
    architecture: dict[str, Any] = Field({}, description="Recipe keys that rebuild the network.")

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, given: Any) -> Any:
        if isinstance(given, dict) and str(given.get("format_version", 1)) != str(FORMAT_VERSION):
            raise ValueError(
                f"format_version is {given['format_version']!r}, and this release reads "
                f"{FORMAT_VERSION}. Upgrade AIpro Watch."
            )
        return given

    @model_validator(mode="after")
    def _check_labels(self) -> ModelSpec:
        if (self.task == "classify") != (self.output.form == "logits"):
            raise ValueError(
                f"the output form {self.output.form} does not suit the task {self.task}"
            )
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("a label is listed twice")
        for label in self.alert.labels if self.alert else ():
            if label not in self.labels:
                raise ValueError(
                    f"there is no label '{label}' to alert on. {suggest(label, self.labels)}"
                )
        return self
