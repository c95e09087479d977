"""The configuration. Each command-line flag is a key of the same name."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Optional

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from edge_app.alerts.rules import Rule
from edge_app.schema import Fraction, Settings, as_list, parse, read_yaml
from edge_app.sources.stream import without_secrets


def _each_short_for(key: str) -> BeforeValidator:
    """Accept one item or a list, where a bare value stands for a map with just `key`."""

    def expand(given: object) -> list[object]:
        items = [] if given is None else as_list(given)
        return [item if isinstance(item, (dict, Settings)) else {key: item} for item in items]

    return BeforeValidator(expand)


class CameraSettings(Settings):
    source: str = Field(repr=False, description="What --camera takes.")
    name: Optional[str] = Field(
        None, min_length=1, description="The source, less any password, if unset."
    )
    width: PositiveInt = Field(1280, description="Asked of a USB camera.")
    height: PositiveInt = Field(720, description="Asked of a USB camera.")
    frames_per_second: PositiveFloat = Field(30, description="Asked of a USB camera.")
    frozen_seconds: NonNegativeFloat = Field(
        15,
        description="A live picture that stays exactly the same for this long is a fault; 0 never.",
    )

    @property
    def title(self) -> str:
        return self.name or without_secrets(self.source)


class ModelSettings(Settings):
    bundle: str = Field(description="A built-in model's name, or a bundle's folder.")
    min_score: Optional[Fraction] = Field(
        None, description="As the key of that name, for this model."
    )
    per_second: Optional[PositiveFloat] = Field(
        None, description="The most frames a second that it looks at."
    )


class PinSettings(Settings):
    pin: str = Field(description="The physical number on the header.")
    name: str = Field("gpio", description="What a rule's outputs call it.")
    active_high: bool = Field(
        True, description="False for a relay or buzzer that a low level turns on."
    )


class Config(Settings):
    camera: Annotated[list[CameraSettings], _each_short_for("source")] = Field(
        [], description="The sources."
    )
    model: Annotated[list[ModelSettings], _each_short_for("bundle")] = Field(
        [ModelSettings(bundle="mask")], min_length=1, description="The models."
    )
    runtime: Literal["auto", "ascend", "lite-cpu", "onnx"] = Field(
        "auto", description="What runs the models."
    )
    preprocess: Literal["auto", "dvpp", "cpu"] = Field(
        "auto", description="What decodes and resizes."
    )
    min_score: Optional[Fraction] = Field(None, description="The lowest score kept in results.")
    every_frame: bool = Field(False, description="No dropped frames, motion gating or rate limit.")
    motion: Optional[bool] = Field(
        None, description="Skip frames where nothing moves; on for live cameras if unset."
    )
    rules: Optional[list[Rule]] = Field(None, description="In place of the models' own rules.")
    gpio: Annotated[list[PinSettings], _each_short_for("pin")] = Field(
        [], description="The pins to drive."
    )
    show: Optional[bool] = Field(
        None, description="A window; on where there is a display if unset."
    )
    save: Optional[Path] = Field(
        None, description="An annotated video, picture, or folder of pictures."
    )
    results: Optional[Path] = Field(
        None, description="JSON Lines, one for each frame analysed; - is standard output."
    )


def load_config(path: Path | None, flags: Mapping[str, Any]) -> Config:
    """The file's settings, with `flags` on top."""
    written = read_yaml(path) if path else {}
    parse(Config, written, path)
    return parse(Config, {**written, **flags}, "command line")
