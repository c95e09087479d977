"""Real MindSpore Lite."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge_app.bundles.bundle import BUILT_IN, open_bundle, read_reference, write_reference
from edge_app.core.errors import ModelError, WatchError
from edge_app.runtime.base import check_agreement
from edge_app.runtime.cache import MAX_CACHED_FILES
from edge_app.runtime.choose import open_runtime
from edge_app.runtime.compiled import CompiledRuntime
from edge_app.runtime.lite_install import install_lite
from edge_app.runtime.processes import LiteProcess
from edge_app.runtime.target import AscendSettings, Target
from tests.support import pictures

BATCH = np.ascontiguousarray(pictures.bare()[None, :320, :576])


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "aipro-watch"


def infer(name, bundle="mask"):
    with closing(open_runtime(open_bundle(bundle), name, max_workers=1)) as runtime:
        first = runtime.infer(BATCH)
        runtime.infer(BATCH // 2)  # It must not overwrite the first answer.
        return first


def test_lite_agrees_with_onnx_runtime_and_mends_a_damaged_cache(lite, cache):
    expected = infer("onnx")
    assert check_agreement(infer("lite-cpu"), expected, 1e-3, "") < 1e-3
    (mindir,) = cache.glob("*.mindir")
    mindir.write_bytes(mindir.read_bytes()[:5000])
    assert check_agreement(infer("lite-cpu"), expected, 1e-3, "") < 1e-3
    assert len(list(cache.iterdir())) == 2


def test_the_cache_drops_the_files_that_were_used_longest_ago(lite, cache):
    cache.mkdir()
    for number in range(MAX_CACHED_FILES + 1):
        for path in (cache / f"old{number}.mindir", cache / f"old{number}.npz"):
            path.touch()
            os.utime(path, (number, number))
    infer("lite-cpu")
    assert len(list(cache.iterdir())) == 2 * MAX_CACHED_FILES
    assert [(cache / f"old{n}.mindir").exists() for n in range(3)] == [False, False, True]
    (mindir,) = cache.glob("*lite*.mindir")
    os.utime(mindir, (0, 0))
    infer("lite-cpu")
    assert mindir.stat().st_mtime > 0


def test_a_bundle_that_misses_its_reference_is_never_cached(lite, cache):
    path = shutil.copytree(BUILT_IN / "mask", Path("bundle")) / "reference.npz"
    batch, outputs = read_reference(path)
    write_reference(path, batch, [output + 0.01 for output in outputs])
    with pytest.raises(WatchError, match="disagree by"):
        infer("auto", "bundle")
    assert not list(cache.glob("*.mindir"))


def test_real_lite_with_no_npu_gives_its_native_cause(lite, cache):
    runtime = CompiledRuntime(
        open_bundle("mask"), lambda: LiteProcess(lite), Target(AscendSettings())
    )
    with (
        closing(runtime),
        pytest.raises(ModelError, match=r"(?i)failed in 'convert'.*(ascend|acl)"),
    ):
        runtime.infer(BATCH)


def test_nan_never_agrees():
    with pytest.raises(ModelError):
        check_agreement([np.zeros(1), np.array([np.nan])], [np.zeros(1)] * 2, 1, "They")


def test_a_wheel_that_will_not_install_leaves_the_old_lite(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    marker = tmp_path / "aipro-watch" / "lite" / "complete"
    marker.parent.mkdir(parents=True)
    marker.touch()
    wheel = Path("mindspore_lite-9-cp399-cp399-any.whl")
    wheel.touch()
    with pytest.raises(WatchError, match=r"needs Python 3\.99"):
        install_lite(wheel)
    assert marker.exists()
