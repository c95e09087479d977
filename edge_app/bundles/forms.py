"""The forms that a model's outputs can have. To add one, write its decoder and list it here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from edge_app.bundles import decoders
from edge_app.core.detections import Detections


@dataclass(frozen=True)
class Form:
    task: str = "detect"
    decode: Callable[[decoders.Tensors, decoders.Head, float], Detections] | None = None
    needs: tuple[str, ...] = ()
    """The keys of model.yaml's `output` that its decoder reads."""
    side_multiple: int | None = None
    """Such a network can take any input whose sides are multiples of this. Others have one size."""


FORMS = {
    "yolov5": Form(decode=decoders.decode_yolov5, needs=("strides", "anchors"), side_multiple=32),
    "ssd": Form(decode=decoders.decode_ssd, needs=("strides", "anchors")),
    "anchor-free": Form(decode=decoders.decode_anchor_free, needs=("strides",), side_multiple=32),
    "yolox": Form(decode=decoders.decode_yolox, needs=("strides",), side_multiple=32),
    "mindyolo": Form(decode=decoders.decode_rows, side_multiple=32),
    "columns": Form(decode=decoders.decode_columns),
    "end-to-end": Form(decode=decoders.decode_end_to_end),
    "modelzoo": Form(decode=decoders.decode_modelzoo, side_multiple=32),
    "logits": Form("classify"),
    "pixel-logits": Form("segment", side_multiple=16),
}
