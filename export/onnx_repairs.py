"""Repairs to the ONNX that MindSpore writes, so that it is right in every runtime and shape."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import GraphProto, TensorProto, helper, numpy_helper

from edge_app.bundles.importing.graphs import drop_unused, set_nodes
from train.checkpoint import Weights

_HALF_LIMIT = float(np.finfo(np.float16).max)


def rounded_to_half(weights: Weights) -> Weights:
    """Matrices and kernels as they will be once stored in float16. Vectors stay exact."""
    return {
        name: array.astype(np.float16).astype(np.float32)
        if array.ndim > 1 and abs(array).max() < _HALF_LIMIT
        else array
        for name, array in weights.items()
    }


def repair(model: onnx.ModelProto, *, any_size: bool) -> None:
    """Repair `model` in place. With `any_size`, its input's height and width are left open."""
    graph = model.graph
    _resize_by_scale(model)
    _spell_out_sum_of_squares(graph)
    _store_as_half(graph)
    drop_unused(graph)
    if any_size:
        for side, name in zip(graph.input[0].type.tensor_type.shape.dim[1:3], ("height", "width")):
            side.dim_param = name
        for output in graph.output:
            for side, name in zip(output.type.tensor_type.shape.dim[2:], ("rows", "columns")):
                side.dim_param = f"{name}_{output.name}"
    onnx.checker.check_model(model)


def _resize_by_scale(model: onnx.ModelProto) -> None:
    """Give Resize scales, which suit any input, and its mode, without which Lite goes wrong."""
    shapes = {
        value.name: [side.dim_value for side in value.type.tensor_type.shape.dim]
        for value in onnx.shape_inference.infer_shapes(model).graph.value_info
    }
    for node in model.graph.node:
        if node.op_type == "Resize":
            scales = np.divide(shapes[node.output[0]], shapes[node.input[0]], dtype=np.float32)
            model.graph.initializer.append(
                numpy_helper.from_array(scales, f"{node.output[0]}/scales")
            )
            node.input[2:] = [f"{node.output[0]}/scales"]
            if all(attribute.name != "mode" for attribute in node.attribute):
                node.attribute.append(helper.make_attribute("mode", "nearest"))


def _spell_out_sum_of_squares(graph: GraphProto) -> None:
    """Lite 2.0's ReduceSumSquare, which LayerNorm exports to, overwrites its own input."""
    nodes = []
    for node in graph.node:
        if node.op_type == "ReduceSumSquare":
            squares = f"{node.output[0]}/squares"
            nodes.append(helper.make_node("Mul", [node.input[0]] * 2, [squares], squares))
            node.op_type, node.input[0] = "ReduceSum", squares
        nodes.append(node)
    set_nodes(graph, nodes)


def _store_as_half(graph: GraphProto) -> None:
    """Halve the file. Weights keep their names, which is how `train` reads them back."""
    widened = {}
    for tensor in graph.initializer:
        array = numpy_helper.to_array(tensor)
        if array.dtype != np.float32 or array.ndim < 2 or abs(array).max() >= _HALF_LIMIT:
            continue
        if np.array_equal(array.astype(np.float16), array):
            tensor.CopyFrom(numpy_helper.from_array(array.astype(np.float16), tensor.name))
            widened[tensor.name] = f"{tensor.name}/float32"
    for node in graph.node:
        node.input[:] = [widened.get(name, name) for name in node.input]
    casts = [
        helper.make_node("Cast", [a], [b], b, to=TensorProto.FLOAT) for a, b in widened.items()
    ]
    set_nodes(graph, [*casts, *graph.node])
