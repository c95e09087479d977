"""What a model is converted for: Lite on the CPU, Lite on an Ascend NPU, or pyACL on one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, Optional

from pydantic import Field, NonNegativeInt

from edge_app.board import npu
from edge_app.bundles.decoders import Tensors
from edge_app.core.schema import Fraction, Settings
from edge_app.runtime.base import CPU_TOLERANCE, check_agreement

HALF_PRECISION_TOLERANCE, HALF_PRECISION_PERCENTILE = 0.15, 99.9
"""Float16 moves a logit by a few hundredths. A wrong conversion moves it by whole units."""
WORST_HALF_PRECISION_ERROR = 0.6
"""The worst of many thousands of values is given more room."""
FOREIGN_TOLERANCE = 0.025
"""Rounding grows through the attention blocks of YOLO11 and YOLO26, to as much as 0.02."""


class AscendSettings(Settings):
    device_id: NonNegativeInt = Field(0, description="Which NPU.")
    precision_mode: Literal[
        "enforce_fp16", "preferred_optimal", "preferred_fp32", "enforce_fp32", "enforce_origin"
    ] = Field("enforce_fp16", description="Lite's setting of that name.")
    provider: Literal["", "ge"] = Field(
        "", description="ge runs a ready MINDIR file through CANN's graph engine."
    )


class EngineSettings(Settings):
    """The keys that the configuration and Model share."""

    runtime: Literal["auto", "ascend", "om", "lite-cpu", "onnx"] = Field(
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
    uses_om: bool = False
    remembers_failures: bool = False
    """Whether a conversion that has failed before is left untried."""

    @property
    def name(self) -> str:
        return "om" if self.uses_om else "ascend" if self.ascend else "lite-cpu"

    @property
    def suffix(self) -> str:
        return ".om" if self.uses_om else ".mindir"

    @property
    def variants(self) -> list[dict[str, str]]:
        """The converter's settings to try in turn. No document says what atc needs for NHWC."""
        return [{}, {"input_format": "ND"}] if self.uses_om else [{}]

    def describe(self, version: str) -> str:
        """`version` is what the worker gave: Lite's own, or the name of pyACL's chip."""
        if self.uses_om:
            return f"pyACL, as .om on the NPU ({version})"
        return f"MindSpore Lite {version}, as MINDIR on the {'NPU' if self.ascend else 'CPU'}"

    def check(self, found: Tensors, expected: Tensors) -> None:
        who = f"The {self.name} runtime and the reference"
        if self.ascend:
            check_agreement(found, expected, WORST_HALF_PRECISION_ERROR, who)
            percentile = HALF_PRECISION_PERCENTILE
            check_agreement(found, expected, HALF_PRECISION_TOLERANCE, who, percentile=percentile)
        else:
            check_agreement(
                found, expected, FOREIGN_TOLERANCE if self.is_foreign else CPU_TOLERANCE, who
            )

    @property
    def patience_seconds(self) -> float:
        """For a conversion or a load. On a board either one may compile every operator."""
        return 3 * 3600 if self.ascend else 600

    def cache_key(self, version: str) -> str:
        """All that a converted file depends on, besides the model."""
        if not self.ascend:
            return f"lite{version}-cpu"
        parts = (
            f"om-{version}" if self.uses_om else f"lite{version}-{npu.soc_name()}",
            f"cann{npu.cann_version()}",
            self.ascend.precision_mode,
            self.ascend.provider,
        )
        return "-".join(filter(None, parts))

    @property
    def worker_options(self) -> dict[str, Any]:
        return {"ascend": self.ascend and self.ascend.model_dump()}
