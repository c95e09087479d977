"""A camera's keys in the configuration."""

from __future__ import annotations

import re
from typing import Optional

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from edge_app.core.geometry import Size
from edge_app.core.schema import Secret, Settings
from edge_app.sources.address import is_address, parse_address


class CameraSettings(Settings):
    source: Secret = Field(description="What --camera takes.")
    name: Optional[str] = Field(
        None, min_length=1, description="The source, or an address's host and a hash, if unset."
    )
    width: PositiveInt = Field(1280, description="Asked of a USB camera.")
    height: PositiveInt = Field(720, description="Asked of a USB camera.")
    frames_per_second: PositiveFloat = Field(30, description="Asked of a USB camera.")
    fingerprint: Optional[str] = Field(
        None, description="The SHA-256 of a TLS certificate to trust."
    )
    start_seconds: PositiveFloat = Field(
        30, description="How long a network camera may take to its first picture."
    )
    analysed_per_second: PositiveFloat = Field(
        10, description="How many frames a second are analysed while someone is in view."
    )
    min_analysed_per_second: NonNegativeFloat = Field(
        2, description="A live camera that cannot be analysed this often is degraded; 0 never."
    )
    frozen_seconds: NonNegativeFloat = Field(
        15,
        description="A live picture that stays exactly the same for this long is a fault; 0 never.",
    )
    check_lens: bool = Field(True, description="Whether a picture with no detail is a fault.")

    @property
    def title(self) -> str:
        text = self.source.get_secret_value()
        return self.name or (str(parse_address(text)) if is_address(text) else text)

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)

    @field_validator("fingerprint")
    @classmethod
    def _check_fingerprint(cls, text: str | None) -> str | None:
        digits = text and text.replace(":", "").lower()
        if digits and not re.fullmatch("[0-9a-f]{64}", digits):
            raise ValueError("it must be 64 hexadecimal digits, as the fault's message gives them")
        return digits
