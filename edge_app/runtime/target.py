"""Where Lite runs a model: on the CPU, or on an Ascend NPU."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Optional

from pydantic import Field, NonNegativeInt

from edge_app.board import npu
from edge_app.core.schema import Fraction, Settings
from edge_app.runtime.base import CPU_TOLERANCE

HALF_PRECISION_TOLERANCE = 0.15
"""Float16 moves a logit by a few hundredths. A wrong conversion moves it by whole units."""
FOREIGN_TOLERANCE = 0.025
"""Rounding grows through the attention blocks of YOLO11 and YOLO26, to as much as 0.02."""


class AscendSettings(Settings):
    device_id: NonNegativeInt = Field(0, description="Which NPU.")
    precision_mode: Literal[
        "enforce_fp16", "preferred_optimal", "preferred_fp32", "enforce_fp32", "enforce_origin"
    ] = Field("enforce_fp16", description="Lite's setting of that name.")
    provider: Literal["", "ge"] = Field(
        "", description="ge runs the model through CANN's graph engine."
    )


class EngineSettings(Settings):
    """The keys that the configuration and Model share."""

    runtime: Literal["auto", "ascend", "lite-cpu", "onnx"] = Field(
        "auto", description="What runs the models."
    )
    preprocess: Literal["auto", "dvpp", "cpu"] = Field(
        "auto", description="What decodes and resizes."
    )
    ascend: AscendSettings = Field(default_factory=AscendSettings, description="The NPU.")
    min_score: Optional[Fraction] = Field(None, description="The lowest confidence that is kept.")


@dataclass(frozen=True)
class Target:
    ascend: AscendSettings | None = None
    threads: int = 1
    is_foreign: bool = False
    """Whether the network is someone else's."""

    @property
    def name(self) -> str:
        return "ascend" if self.ascend else "lite-cpu"

    @property
    def tolerance(self) -> float:
        on_cpu = FOREIGN_TOLERANCE if self.is_foreign else CPU_TOLERANCE
        return HALF_PRECISION_TOLERANCE if self.ascend else on_cpu

    @property
    def patience_seconds(self) -> float:
        """For a conversion or a load. On a board either one may compile every operator."""
        return 3 * 3600 if self.ascend else 600

    @cached_property
    def cache_key(self) -> str:
        """All that a converted file depends on, besides the model and Lite's version."""
        if not self.ascend:
            return "cpu"
        chip = npu.query_chip()
        parts = (
            f"ascend{chip.name if chip else ''}",
            f"cann{npu.cann_version()}",
            self.ascend.precision_mode,
            self.ascend.provider,
        )
        return "-".join(filter(None, parts))

    @property
    def worker_options(self) -> dict[str, Any]:
        return {"ascend": self.ascend and self.ascend.model_dump()}
