from pathlib import Path

import onnx
import onnxruntime
import pytest

from edge_app.bundles.bundle import open_bundle
from edge_app.core.errors import ModelError, WatchError
from edge_app.core.images import read_image
from edge_app.preprocess.cpu import resize_and_pad
from edge_app.preprocess.tensor import prepare
from edge_app.runtime.base import check_agreement
from edge_app.runtime.onnx import OnnxRuntime
from edge_app.runtime.target import HALF_PRECISION_TOLERANCE
from edge_app.sources.demo import SAMPLE_PICTURE
from export import bundles
from tests.support.app import run
from train.checkpoint import load_trained
from train.device import use_device


def test_a_model_that_lite_would_get_wrong_is_not_written(lite, monkeypatch):
    def repair_but_for_the_resize_mode(model, **options):
        repair(model, **options)
        for node in (node for node in model.graph.node if node.op_type == "Resize"):
            del node.attribute[-1]

    use_device("CPU")
    repair = bundles.repair
    monkeypatch.setattr(bundles, "repair", repair_but_for_the_resize_mode)
    with pytest.raises(ModelError, match="disagree"):
        bundles.export_bundle(load_trained("mask"), Path("bundle"), read_image(SAMPLE_PICTURE))
    assert not list(Path().iterdir())


def test_a_folder_of_other_things_is_not_overwritten():
    Path("photos").mkdir()
    Path("photos/a.jpg").touch()
    with pytest.raises(WatchError, match="is not a bundle"):
        bundles.export_bundle(load_trained("mask"), Path("photos"), read_image(SAMPLE_PICTURE))


def test_air_needs_ascend():
    assert (
        "Ascend NPU"
        in run(
            "--ckpt_file=mask", "--file_name=a", "--file_format=air", module="export", status=2
        ).stderr
    )


@pytest.mark.parametrize("name", ["mask", "scene"])
def test_the_built_in_models_survive_float16(name):
    """Every result is rounded to float16, as on the NPU. A sum that overflows would show here."""
    bundle = open_bundle(name)
    model = onnx.shape_inference.infer_shapes(onnx.load(bundle.model_path))
    floats = {
        value.name
        for value in model.graph.value_info
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    }
    nodes = []
    for node in model.graph.node:
        nodes.append(onnx.NodeProto.FromString(node.SerializeToString()))
        if (result := node.output[0]) in floats:
            nodes[-1].output[0] = f"{result}/exact"
            nodes.append(
                onnx.helper.make_node(
                    "Cast", [f"{result}/exact"], [f"{result}/half"], to=onnx.TensorProto.FLOAT16
                )
            )
            nodes.append(
                onnx.helper.make_node(
                    "Cast", [f"{result}/half"], [result], to=onnx.TensorProto.FLOAT
                )
            )
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    batch, _ = prepare(read_image(SAMPLE_PICTURE), bundle.spec.input, resize_and_pad)
    rounded = onnxruntime.InferenceSession(model.SerializeToString(), options).run(
        None, {"pixels": batch}
    )
    error = check_agreement(
        rounded, OnnxRuntime(bundle).infer(batch), HALF_PRECISION_TOLERANCE / 2, name
    )
    assert error > 1e-5
