"""Whether a model's values fit float16, which is what the NPU computes in."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx

from edge_app.bundles.importing import graphs
from edge_app.core.errors import WatchError
from edge_app.core.images import Picture

MAX_VALUE = 30_000
"""Float16 ends at 65,504. This leaves room for pictures that were not tried."""


def largest_value(path: Path, batch: Picture) -> tuple[float, str]:
    """The largest that any layer gives for this input, and that layer's operator."""
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    values = [*model.graph.output, *model.graph.value_info]
    names = [v.name for v in values if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT]
    operators = {name: node.op_type for node in model.graph.node for name in node.output}
    names = [name for name in dict.fromkeys(names) if name in operators]
    graphs.cut_at(model, names)
    peaks = [float(abs(np.asarray(output)).max(initial=0)) for output in graphs.run(model, batch)]
    return max(zip(peaks, map(operators.__getitem__, names)))


def check_fits_half(path: Path, batch: Picture) -> None:
    peak, operator = largest_value(path, batch)
    if not peak <= MAX_VALUE:
        raise WatchError(
            f"A {operator} in this model reaches {peak:,.0f}, and over {MAX_VALUE:,} it may "
            "overflow the NPU's float16. Train it with more weight_decay, or a lower lr."
        )
