"""Both ways to the NPU, against stand-ins for Lite on a board, atc and pyACL."""

import json
import os
import sys
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from edge_app import Model, WatchError
from edge_app.board import npu
from edge_app.bundles.bundle import open_bundle
from edge_app.commands import doctor
from edge_app.commands.checks import examine
from edge_app.config import Config
from edge_app.core.errors import ModelError
from edge_app.runtime import auto
from edge_app.runtime.choose import open_runtime
from edge_app.runtime.processes import LiteProcess
from edge_app.runtime.target import AscendSettings
from tests.support import exports, pictures
from tests.support.app import ROOT, STAND_INS, is_gone, write_config
from tests.support.parts import wait_for

BATCH = np.full((1, 64, 96, 3), 99, np.uint8)


@pytest.fixture(autouse=True)
def board(monkeypatch, tmp_path):
    (tmp_path / "davinci0").touch()
    install_cann("7.6.0.1.220:8.0.0")
    monkeypatch.setenv("PATH", f"{STAND_INS / 'bin'}:/usr/bin:/bin")
    monkeypatch.setenv("STAND_IN_DEAD", str(tmp_path / "dead"))
    monkeypatch.setenv("STAND_IN_BUSY", str(tmp_path / "busy"))
    monkeypatch.setattr(auto, "FIRST_RETRY_SECONDS", 0.2)
    monkeypatch.setattr(npu, "DEVICES", tmp_path)
    monkeypatch.setenv("ASCEND_TOOLKIT_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("AIPRO_WATCH_LITE_PYTHON", sys.executable)
    for name in ("ascend_path", "acl_path"):
        monkeypatch.setenv("PYTHONPATH", str(STAND_INS / name), prepend=os.pathsep)


def install_cann(version):
    Path("version.cfg").write_text(f"# version: 1.0\ncompiler_running_version=[{version}]\n")


def opened(name, *, unattended=False, **settings):
    bundle, ascend = open_bundle(ROOT / "tests/released/bundle"), AscendSettings(**settings)
    return closing(open_runtime(bundle, name, ascend, max_workers=1, unattended=unattended))


def name_after_a_frame(runtime):
    runtime.infer(BATCH)
    return runtime.name


def test_auto_takes_lite_on_the_npu_and_converts_for_its_settings():
    with opened("auto", precision_mode="preferred_optimal", provider="ge") as runtime:
        assert (name_after_a_frame(runtime), runtime.degraded) == ("ascend", "")
    (mindir,) = Path("aipro-watch").glob("*.mindir")
    assert mindir.stem.endswith("lite2.6.0-Ascend310B4-cann7.6.0.1.220-preferred_optimal")


@pytest.mark.parametrize("kind", ["ascend", "om"])
def test_both_stages_of_the_built_in_model_run_on_either_way(kind):
    with Model("mask", runtime=kind, preprocess="cpu") as model:
        assert sorted(model(pictures.bare()).labels) == ["face", "mask"]


@pytest.mark.parametrize(
    ("lite", "atc", "expected", "cause"),
    [
        ("old CANN", "", "om", "cannot convert with CANN 7.1.0.5.220"),
        ("compiler", "", "om", "failed in 'convert': died of SIGSEGV"),
        ("crash", "", "om", "died of SIGSEGV: aclmdlLoadFromMem failed"),
        ("wrong", "needs-nd", "om", "disagree by"),
        ("old CANN", "killed", "lite-cpu", "lack of memory"),
        ("old CANN", "refuses", "lite-cpu", "EZ3003: No supported Ops kernel"),
        ("wrong", "wrong", "lite-cpu", "The om runtime and the reference disagree"),
    ],
)
def test_auto_ends_on_the_best_runtime_left_and_names_the_cause(
    monkeypatch, caplog, lite, atc, expected, cause
):
    monkeypatch.setenv("STAND_IN_FAULT", lite)
    monkeypatch.setenv("STAND_IN_ATC", atc)
    if lite == "old CANN":
        install_cann("7.1.0.5.220:7.0.0")
    with opened("auto") as runtime:
        assert name_after_a_frame(runtime) == expected
        assert (cause in caplog.text, cause in runtime.degraded) == (True, expected != "om")
    assert not [path for path in Path("aipro-watch").glob("*.mindir") if "Ascend" in path.name]
    if atc == "refuses":
        assert "a second line" in Path("aipro-watch/logs/cann-convert.log").read_text()


def test_a_crash_in_a_compiler_that_has_forked_is_noticed_and_leaves_nothing(monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "compiler")
    job = {"source": "", "stem": os.path.abspath("draft"), "shapes": {}, "timeout_seconds": 2}
    with closing(LiteProcess(Path(sys.executable))) as worker:
        worker.version()
        with pytest.raises(ModelError, match="died of SIGSEGV"):
            worker.call("convert", ascend=AscendSettings().model_dump(), **job)

    def is_in_its_group(process):
        with suppress(ProcessLookupError):
            return os.getpgid(process.pid) == worker.pid and not is_gone(process)

    wait_for(lambda: not any(map(is_in_its_group, psutil.process_iter())))


def test_a_failed_conversion_is_not_repeated_unattended_until_someone_asks(monkeypatch):
    install_cann("7.1.0.5.220:7.0.0")
    monkeypatch.setenv("STAND_IN_ATC", "refuses")
    with opened("auto") as runtime:
        runtime.infer(BATCH)
    monkeypatch.delenv("STAND_IN_ATC")
    for unattended, expected in ((True, "lite-cpu"), (False, "om"), (True, "om")):
        with opened("auto", unattended=unattended) as runtime:
            assert name_after_a_frame(runtime) == expected


def test_a_camera_is_watched_on_the_cpu_while_its_model_is_compiled():
    install_cann("7.1.0.5.220:7.0.0")
    Path("busy").touch()
    with opened("auto", unattended=True) as runtime:
        assert (name_after_a_frame(runtime), runtime.preparing) == ("lite-cpu", False)
        assert "being compiled" in runtime.degraded
        Path("busy").unlink()
        wait_for(lambda: name_after_a_frame(runtime) == "om")
        assert not runtime.degraded


def test_a_driver_that_comes_late_is_taken_up():
    Path("davinci0").unlink()
    with opened("auto", unattended=True) as runtime:
        assert name_after_a_frame(runtime) == "lite-cpu"
        assert "There is no Ascend NPU" in runtime.degraded
        Path("davinci0").touch()
        wait_for(lambda: name_after_a_frame(runtime) == "ascend")


@pytest.mark.parametrize(("version", "kind"), [("7.6.0:8.0.0", "ascend"), ("7.0.0:7.0.RC1", "om")])
def test_an_npu_that_fails_loses_no_frame_and_is_taken_up_again_uncompiled(version, kind):
    install_cann(version)
    with opened("auto") as runtime:
        before = runtime.infer(BATCH)
        (checksum,) = Path("aipro-watch").glob("*.sha256")
        built_at = checksum.stat().st_mtime_ns
        Path("dead").touch()
        np.testing.assert_allclose(runtime.infer(BATCH)[0], before[0], atol=0.1)
        assert (runtime.name, bool(runtime.degraded)) == ("lite-cpu", True)
        Path("dead").unlink()
        wait_for(lambda: name_after_a_frame(runtime) == kind)
        assert (runtime.degraded, checksum.stat().st_mtime_ns) == ("", built_at)


def test_a_ready_om_file_runs_by_its_metadata_or_says_what_it_lacks():
    source = exports.anchor_free(Path("best.onnx").absolute(), ["red", "other"])
    described = {"source": str(source), "input": "images", "shape": [1, 3, 64, 64], "error": 0}
    Path("export").mkdir()
    Path("export/best.om").write_text(json.dumps(described))
    with pytest.raises(WatchError, match="preset: ultralytics"):
        Model("export/best.om")
    Path("export/metadata.yaml").write_text(
        "task: detect\nimgsz: [64, 64]\nnames: {0: red, 1: other}"
    )
    picture = np.zeros((64, 64, 3), np.uint8)
    picture[:32, :32, 2] = 255
    for name in ("export", "export/best.om"):
        with Model(name, preprocess="cpu") as model:
            assert (model(picture).labels, model.runtime.name) == (["red"], "om")


def test_the_report_tries_each_way_and_holds_no_secret(monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "compiler")
    config = write_config(
        camera="rtsp://admin:S3CRET@127.0.0.1:9/S3CRET",
        model=str(ROOT / "tests/released/bundle"),
        webhook="http://127.0.0.1:9/S3CRET",
    )
    doctor.run({"config": config, "report": Path("report.zip")})
    with zipfile.ZipFile("report.zip") as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert sorted(files) == ["logs/lite-convert.log", "report.json"]
    assert "S3CRET" not in "".join(files.values())
    report = json.loads(files["report.json"])
    tried = report["runtimes"]["bundle"]
    assert "SIGSEGV" in tried["ascend"]["failure"]
    assert 0 < tried["om"]["worst_error"] < 0.15
    assert [check["status"] for check in report["checks"] if check["check"] == "dvpp"] == ["ok"] * 2
    assert report["video_decoding"].startswith("Decoding on the NPU. Its picture is off by")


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
