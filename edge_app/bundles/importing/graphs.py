"""Edits to an ONNX graph, which make one from PyTorch fit for MindSpore Lite and for an NPU."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from edge_app.core.geometry import Size

QUANTISED_OPERATORS = {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"}


class GraphError(Exception):
    """Its text says what kind of model it is."""


def copy_of(model: ModelProto) -> ModelProto:
    return ModelProto.FromString(model.SerializeToString())


def operators(model: ModelProto) -> set[str]:
    return {node.op_type for node in model.graph.node}


def image_inputs(graph: GraphProto) -> list[onnx.ValueInfoProto]:
    """Old exporters list the weights among the inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def stated_shape(value: onnx.ValueInfoProto) -> list[int]:
    """0 stands for a side that is left open."""
    return [max(side.dim_value, 0) for side in value.type.tensor_type.shape.dim]


def run(model: ModelProto, batch: NDArray[Any]) -> list[NDArray[Any]]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        return list(session.run(None, {session.get_inputs()[0].name: batch}))
    except Exception as error:  # Its errors share no base class.
        raise GraphError(f"a model that ONNX Runtime cannot run ({error})") from error


def repair(model: ModelProto) -> None:
    _widen_to_float32(model.graph)
    for node in model.graph.node:
        if node.op_type == "MaxPool":  # Lite refuses the attribute, even where it does nothing.
            _drop_attribute(node, "dilations", lambda attribute: set(attribute.ints) == {1})
    del model.graph.value_info[:]


def take_pixels(model: ModelProto, batch: int, size: Size, divisor: float) -> None:
    """Have it take uint8 [batch, height, width, 3], which is a quarter of the bytes to move."""
    graph = model.graph
    planes = image_inputs(graph)[0].name
    nodes = [
        helper.make_node("Cast", ["pixels"], ["pixels/float"], "pixels/cast", to=TensorProto.FLOAT),
        helper.make_node(
            "Div", ["pixels/float", "pixels/divisor"], ["pixels/scaled"], "pixels/div"
        ),
        helper.make_node(
            "Transpose", ["pixels/scaled"], [planes], "pixels/turn", perm=[0, 3, 1, 2]
        ),
    ]
    graph.initializer.append(
        numpy_helper.from_array(np.array(divisor, np.float32), "pixels/divisor")
    )
    del graph.input[:]
    shape = batch, size.height, size.width, 3
    graph.input.append(helper.make_tensor_value_info("pixels", TensorProto.UINT8, shape))
    model.ir_version = max(model.ir_version, 4)  # From which weights need not be inputs.
    set_nodes(graph, [*nodes, *graph.node])


def head_outputs(graph: GraphProto) -> list[str]:
    """What the last convolutions give, in the order in which the first output uses them."""
    makers = {name: node for node in graph.node for name in node.output}
    seen = set()

    def is_dfl(node: NodeProto) -> bool:
        source = makers.get(node.input[0])
        while source and source.op_type in ("Transpose", "Reshape"):
            source = makers.get(source.input[0])
        return bool(source and source.op_type == "Softmax")

    def walk(name: str) -> Iterator[str]:
        node = makers.get(name)
        if name in seen or node is None or node.op_type == "Shape":
            return
        seen.add(name)
        if node.op_type == "Conv" and not is_dfl(node):
            yield name
        else:
            for source in node.input:
                yield from walk(source)

    return list(walk(graph.output[0].name))


def cut_at(model: ModelProto, outputs: Sequence[str]) -> None:
    del model.graph.output[:]
    model.graph.output.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs
    )
    drop_unused(model.graph)


def drop_unused(graph: GraphProto) -> None:
    """Keep what the outputs need, with each node after those that feed it."""
    makers = {name: number for number, node in enumerate(graph.node) for name in node.output}
    needed = {output.name for output in graph.output}
    sources: dict[int, list[int]] = {}
    waiting = [makers[name] for name in needed]
    while waiting:
        if (number := waiting.pop()) not in sources:
            needed.update(graph.node[number].input)
            sources[number] = [makers[name] for name in graph.node[number].input if name in makers]
            waiting += sources[number]
    is_sorted = all(source < number for number in sources for source in sources[number])
    order = sorted(sources) if is_sorted else TopologicalSorter(sources).static_order()
    set_nodes(graph, [graph.node[number] for number in order])
    for number in reversed(range(len(graph.initializer))):
        if graph.initializer[number].name not in needed:
            del graph.initializer[number]


def set_nodes(graph: GraphProto, nodes: Iterable[NodeProto]) -> None:
    copies = [NodeProto.FromString(node.SerializeToString()) for node in nodes]
    del graph.node[:]
    graph.node.extend(copies)


def _widen_to_float32(graph: GraphProto) -> None:
    attributes = [(node, attribute) for node in graph.node for attribute in node.attribute]
    for tensor in (*graph.initializer, *(attribute.t for _, attribute in attributes)):
        if tensor.data_type == TensorProto.FLOAT16:
            wide = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    for node, attribute in attributes:
        if node.op_type == "Cast" and attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
    for value in (*graph.input, *graph.output):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT


def _drop_attribute(node: NodeProto, name: str, is_idle: Callable[[Any], bool]) -> None:
    for attribute in list(node.attribute):
        if attribute.name == name and is_idle(attribute):
            node.attribute.remove(attribute)
