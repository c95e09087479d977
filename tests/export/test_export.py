from pathlib import Path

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
from export.half_precision import largest_value
from tests.stand_ins.acl_path.half_precision import half_session
from tests.support.app import ROOT, run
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


def test_a_cascade_is_exported_again_from_its_bundle_with_the_same_settings(lite):
    use_device("CPU")
    bundles.export_bundle(load_trained("mask"), Path("again"), read_image(SAMPLE_PICTURE))
    specs = [open_bundle(name).spec for name in ("mask", "again")]
    first, again = (spec.model_dump(exclude={"sha256"}) for spec in specs)
    assert again == first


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
    whole = open_bundle(name)
    for bundle in filter(None, (whole, whole.second_stage)):
        batch, _ = prepare(read_image(SAMPLE_PICTURE), bundle.spec.input, resize_and_pad)
        rounded = half_session(bundle.model_path).run(None, {"pixels": batch})
        exact = OnnxRuntime(bundle).infer(batch)
        assert check_agreement(rounded, exact, HALF_PRECISION_TOLERANCE / 2, name) > 1e-5
        assert largest_value(bundle.model_path, batch)[0] < 30_000


def test_a_model_that_would_overflow_float16_is_refused():
    use_device("CPU")
    checkpoint = load_trained(str(ROOT / "tests/released/bundle"))
    checkpoint.weights["focus.bn.gamma"] *= 1e5
    with pytest.raises(WatchError, match="overflow the NPU's float16"):
        bundles.export_bundle(checkpoint, Path("bundle"), read_image(SAMPLE_PICTURE))
