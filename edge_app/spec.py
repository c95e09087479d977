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
    """The model's one input: uint8 BGR pixels as [1, height, width, 3]."""

    name: str = Field("pixels", description="The input's name in the ONNX file.")
    shapes: InputShapes = Field(description="Widths and heights; a source takes the nearest.")
    crop_share: float = Field(
        1, gt=0, le=1, description="A classifier sees this share of the shorter side."
    )


class OutputSpec(Settings):
    """How to read the model's outputs."""

    form: Literal["yolov5", "logits"] = Field(
        description="A raw map for each stride, or a row of logits."
    )
    strides: list[PositiveInt] = Field([], description="Input pixels a cell, for each map.")
    anchors: list[list[tuple[PositiveFloat, PositiveFloat]]] = Field(
        [], description="Widths and heights in input pixels, for each map."
    )
    nms_iou: Fraction = Field(0.45, description="Boxes that overlap more are one object.")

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
        if isinstance(given, dict) and given.get("format_version", 1) != FORMAT_VERSION:
            raise ValueError(
                f"format_version is {given['format_version']!r}, and this release reads "
                f"{FORMAT_VERSION}. Upgrade AIpro Watch."
            )
        return given

    @model_validator(mode="after")
    def _check_labels(self) -> ModelSpec:
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("a label is listed twice")
        for label in self.alert.labels if self.alert else ():
            if label not in self.labels:
                raise ValueError(
                    f"there is no label '{label}' to alert on. {suggest(label, self.labels)}"
                )
        return self
