"""Small ONNX graphs in the forms that Ultralytics and YOLOX export.

Each sees a red square as its class 0, in the cell of stride 32 that holds it. Its box is that cell.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE, STRIDES = 64, (8, 16, 32)
CELLS = sum((SIDE // stride) ** 2 for stride in STRIDES)
ANCHORS = np.array([(32, 32), (50, 9), (9, 50)])


class Graph:
    def __init__(self, dtype=np.float32):
        self.dtype, self.nodes, self.weights = dtype, [], []

    def constant(self, values):
        array = np.asarray(values)
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array.astype(np.int64)
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def __call__(self, operator, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.nodes)}_{number}" for number in range(outputs)]
        if operator in ("Conv", "MaxPool"):  # PyTorch spells out every default.
            kernel = np.shape(inputs[1])[2:] if operator == "Conv" else (1, 1)
            attributes = {
                "kernel_shape": kernel,
                "dilations": [1, 1],
                "pads": [0] * 4,
                "strides": [1, 1],
                **attributes,
            }
        inputs = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, inputs, names, names[0], **attributes))
        return names[0] if outputs == 1 else names

    def redness(self, red, white, stride):
        """1 where a cell is wholly red, and 0 or less for any grey."""
        kernel = np.full((1, 3, stride, stride), -1 / white / stride**2)
        kernel[:, red] *= -1
        cells = self("Conv", "images", kernel, strides=[stride] * 2)
        return self("MaxPool", cells)

    def head(self, features, gains, biases):
        return self(
            "Conv", features, np.reshape(gains, (-1, 1, 1, 1)) * 1.0, np.ravel(biases) * 1.0
        )

    def save(self, path, outputs, metadata=()):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        graph = helper.make_graph(
            self.nodes,
            "net",
            [helper.make_tensor_value_info("images", kind, [1, 3, SIDE, SIDE])],
            [helper.make_tensor_value_info(name, kind, None) for name in outputs],
            self.weights,
        )
        model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
        helper.set_model_props(model, {key: str(value) for key, value in dict(metadata).items()})
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        return path


def grid(stride):
    return np.indices((SIDE // stride,) * 2).reshape(2, -1)[::-1] * 1.0


def anchor_free(path, names, *, bins=16, end_to_end=False, quantised=False, extra=0, **keys):
    g, classes = Graph(keys.pop("dtype", np.float32)), len(names) if names else 80
    boxes, scores, extras = [], [], []
    half_a_cell = [0.5] if bins == 1 else [9, 9, *[-9] * (bins - 2)]
    for stride in STRIDES:
        features = g.redness(0, 1, stride)
        if quantised:
            levels, scale, zero = g("DynamicQuantizeLinear", features, outputs=3)
            features = g("DequantizeLinear", levels, scale, zero)
        gains = np.eye(classes)[0] * 12 * (stride == 32)
        for parts, made in (
            (boxes, g.head(features, np.zeros(4 * bins), half_a_cell * 4)),
            (scores, g.head(features, gains, [-9] * classes)),
            (extras, extra and g.head(features, np.zeros(extra), np.zeros(extra))),
        ):
            parts.append(made and g("Reshape", made, [1, -1, (SIDE // stride) ** 2]))
    reach = g("Concat", *boxes, axis=2)
    if bins > 1:
        logits = g("Transpose", g("Reshape", reach, [1, 4, bins, CELLS]), perm=[0, 2, 1, 3])
        mean = g("Conv", g("Softmax", logits, axis=1), np.arange(bins * 1.0).reshape(1, -1, 1, 1))
        reach = g("Reshape", mean, [1, 4, CELLS])
    centres = np.hstack([grid(stride) + 0.5 for stride in STRIDES])
    strides = np.hstack([grid(stride)[0] * 0 + stride for stride in STRIDES])
    before, after = g("Split", reach, axis=1, outputs=2)
    low, high = g("Sub", centres, before), g("Add", centres, after)
    sides = (low, high) if end_to_end else (g("Mul", g("Add", low, high), 0.5), g("Sub", high, low))
    box = g("Mul", g("Concat", *sides, axis=1), strides)
    score = g("Sigmoid", g("Concat", *scores, axis=2))
    if end_to_end:
        best = g("ReduceMax", score, axes=[1])
        kind = g("Cast", g("ArgMax", score, axis=1), to=TensorProto.FLOAT)
        top = g("Reshape", g("TopK", best, [20], outputs=2)[1], [20])
        output = g(
            "Transpose",
            g("Gather", g("Concat", box, best, kind, axis=1), top, axis=2),
            perm=[0, 2, 1],
        )
    else:
        output = g("Concat", box, score, *([g("Concat", *extras, axis=2)] if extra else []), axis=1)
    metadata = {"names": dict(enumerate(names)), "imgsz": [SIDE, SIDE], **keys} if names else {}
    return g.save(path, [output], metadata)


def yolov5(path, names, *, dtype=np.float32, prototypes=False):
    g, depth, levels = Graph(dtype), 5 + len(names), []
    for stride in STRIDES:
        gains, biases = np.zeros((2, 3, depth))
        gains[0, 4], biases[:, 4:], biases[:, 5] = 12 * (stride == 32), -9, 9
        features = g.redness(0, 1, stride)
        raw = g("Reshape", g.head(features, gains, biases), [1, 3, depth, -1])
        values = g("Sigmoid", g("Transpose", raw, perm=[0, 1, 3, 2]))
        centre, sides, scores = g("Split", values, [2, 2, depth - 4], axis=3, outputs=3)
        centre = g("Mul", g("Add", g("Mul", centre, 2.0), grid(stride).T - 0.5), stride * 1.0)
        sides = g("Mul", g("Pow", g("Mul", sides, 2.0), 2.0), ANCHORS[:, None] * 1.0)
        levels.append(g("Reshape", g("Concat", centre, sides, scores, axis=3), [1, -1, depth]))
    outputs = [g("Concat", *levels, axis=1), *([features] if prototypes else [])]
    return g.save(path, outputs, {"names": list(names)})


def yolox(path):
    g, levels = Graph(), []
    whole = g("Slice", "images", [0], [SIDE], [2])  # As its Focus layer begins.
    for stride in STRIDES:
        features = g.redness(2, 255, stride)
        g.nodes[-2].input[0] = whole
        box = g.head(features, np.zeros(4), [0.5, 0.5, 0, 0])
        gains = np.eye(81)[0] * 12 * (stride == 32)
        scores = g("Sigmoid", g.head(features, gains, [-9, 9, *[-9] * 79]))
        levels.append(g("Reshape", g("Concat", box, scores, axis=1), [1, 85, -1]))
    return g.save(path, [g("Transpose", g("Concat", *levels, axis=2), perm=[0, 2, 1])])
