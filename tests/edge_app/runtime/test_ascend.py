"""The Ascend target, against a stand-in for Lite on a board."""

import os
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge_app.board import npu
from edge_app.bundles.bundle import open_bundle
from edge_app.commands.checks import examine
from edge_app.config import Config
from edge_app.core.errors import ModelError
from edge_app.runtime.choose import open_runtime
from edge_app.runtime.target import AscendSettings
from tests.support.app import STAND_INS

BATCH = np.full((1, 320, 576, 3), 99, np.uint8)


@pytest.fixture(autouse=True)
def board(monkeypatch, tmp_path):
    (tmp_path / "davinci0").touch()
    (tmp_path / "version.cfg").write_text("runtime_running_version=[7.6.0.1.220:8.0.0]")
    monkeypatch.setattr(npu, "DEVICES", tmp_path)
    monkeypatch.setenv("ASCEND_TOOLKIT_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("AIPRO_WATCH_LITE_PYTHON", sys.executable)
    for name in ("ascend_path", "acl_path"):
        monkeypatch.setenv("PYTHONPATH", str(STAND_INS / name), prepend=os.pathsep)


def opened(name, **settings):
    return closing(
        open_runtime(open_bundle("mask"), name, AscendSettings(**settings), max_workers=1)
    )


def test_auto_takes_the_npu_and_converts_for_its_settings():
    with opened("auto", precision_mode="preferred_optimal", provider="ge") as runtime:
        runtime.infer(BATCH)
        assert (runtime.name, runtime.degraded) == ("ascend", "")
    (mindir,) = Path("aipro-watch").glob("*.mindir")
    assert mindir.stem.endswith("lite2.6.0-ascend-cann7.6.0.1.220-preferred_optimal-ge")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("crash", "died of SIGSEGV: aclmdlLoadFromMem failed"), ("wrong", "disagree by")],
)
def test_a_bad_npu_is_an_error_by_name_and_degrades_auto(monkeypatch, fault, cause):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    with opened("ascend") as runtime, pytest.raises(ModelError, match=cause):
        runtime.infer(BATCH)
    assert not list(Path("aipro-watch").iterdir())
    with opened("auto") as runtime:
        runtime.infer(BATCH)
        assert runtime.name == "lite-cpu"
        assert cause in runtime.degraded


def test_an_npu_that_dies_at_work_loses_no_frame(monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "dies")
    with opened("auto") as runtime:
        before = runtime.infer(BATCH)
        Path("npu-is-dead").touch()
        np.testing.assert_allclose(runtime.infer(BATCH)[0], before[0], atol=0.02)
        assert "SIGBUS" in runtime.degraded


def test_doctor_on_a_board_without_canns_environment(monkeypatch):
    monkeypatch.delenv("ASCEND_TOOLKIT_HOME")
    findings = {finding.check: finding for finding in examine(Config())}
    assert [findings[check].status for check in ("cann", "lite", "dvpp", "model")] == [
        "failed",
        "ok",
        "ok",
        "failed",
    ]
    assert all(finding.cure for finding in findings.values() if finding.status == "failed")
