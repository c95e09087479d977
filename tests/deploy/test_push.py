"""The parts of a push that need no board. The rest is in tests/virtual_board."""

import hashlib
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deploy import app_parts, on_board, releases, settings, wheels
from deploy.errors import PushError
from edge_app.bundles.bundle import open_bundle
from edge_app.core.schema import read_yaml
from tests.support.app import ROOT
from tests.support.parts import free_port, program

BOARD = wheels.Platform("3.9.2", "aarch64", 35)
CONFIG = """\
# The door.
camera:
- 0

# A spare.
- {source: 1,
   name: back}
gpio: [
  16,
]
# Keep this.
web:
  listen: 0.0.0.0:80
  password: 'it''s # secret'
show: false"""


def with_keys(text, keys):
    return settings.with_keys(text, keys, {})[0]


def as_the_app_reads(text):
    Path("read.yaml").write_text(text, encoding="utf-8")
    return read_yaml(Path("read.yaml"))


@given(
    st.dictionaries(
        st.sampled_from(["camera", "gpio", "model"]),
        st.lists(st.text(st.characters(categories="LNPS"))) | st.none(),
    )
)
def test_flags_change_their_keys_and_nothing_else(keys):
    text = with_keys(CONFIG, keys)
    assert as_the_app_reads(text) == {**as_the_app_reads(CONFIG), **keys}
    assert "# The door." in text
    assert "# Keep this." in text


@pytest.mark.parametrize(
    ("line", "password"),
    [
        ("password: 'it''s # secret'", "it's # secret"),
        ("password: correct horse battery", "correct horse battery"),
        ("password: 00123456", "00123456"),
        ("# password: revoked-long-ago", None),
    ],
)
def test_a_new_web_address_keeps_the_password_as_it_is(line, password):
    once = with_keys(f"web:\n  listen: 80\n  {line}\n", {"web": "0.0.0.0:81", "show": True})
    keys = as_the_app_reads(with_keys(once, {"web": "82"}))
    assert (keys["web"]["listen"], keys["web"].get("password"), keys["show"]) == (
        "82",
        password,
        "true",
    )


def test_earlier_flags_fill_only_the_keys_that_a_new_file_lacks():
    text, kept = settings.with_keys("# gpio: 7\ncamera: 1", {}, {"camera": ["0"], "gpio": ["16"]})
    assert (as_the_app_reads(text), kept) == ({"camera": "1", "gpio": ["16"]}, {"gpio": ["16"]})
    with pytest.raises(PushError, match=r"^The configuration is not valid YAML, at line 1\.$"):
        with_keys("password: *secret", {})


def test_the_lite_wheel_is_kept_only_if_its_checksum_is_right(monkeypatch, tmp_path):
    Path("lite39.whl").write_bytes(b"wheel")
    monkeypatch.setattr(wheels, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(wheels, "LITE_URL", f"{tmp_path.as_uri()}/lite{{0}}.whl")
    with pytest.raises(PushError, match="published checksum"):
        wheels.fetch_lite(BOARD)
    assert not list(wheels.CACHE.iterdir())
    monkeypatch.setitem(wheels.LITE_CHECKSUMS, "39", hashlib.sha256(b"wheel").hexdigest())
    assert wheels.fetch_lite(BOARD).read_bytes() == b"wheel"


def test_only_the_changed_part_of_the_app_gets_a_new_name(monkeypatch, tmp_path):
    before = {part.name for part in app_parts.pack_app(tmp_path)}
    copy = shutil.copytree(ROOT / "edge_app", tmp_path / "copy" / "edge_app")
    (copy / "new.py").touch()
    monkeypatch.setattr(app_parts, "ROOT", copy.parent)
    parts = app_parts.pack_app(tmp_path)
    (changed,) = (part for part in parts if part.name not in before)
    assert changed.stat().st_size < 2e6
    for part in parts:
        with zipfile.ZipFile(part) as archive:
            archive.extractall("board")
    unpacked = Path("board", "edge_app")
    assert (unpacked / "new.py").exists()
    assert (unpacked / "outputs" / "web" / "static" / "index.html").exists()
    assert open_bundle(str(unpacked / "models" / "scene")).spec.task == "classify"


def test_a_board_with_an_npu_must_use_it():
    on_board._require_npu(True, ["ascend", "om"], {"allow_cpu": False})
    on_board._require_npu(True, ["onnx"], {"allow_cpu": True})
    with pytest.raises(PushError, match="--allow-cpu"):
        on_board._require_npu(True, ["ascend", "lite-cpu"], {"allow_cpu": False})


def test_boards_that_cannot_be_reached_are_summed_up():
    program("ssh")
    command = [
        "bash",
        ROOT / "deploy" / "push.sh",
        "a@127.0.0.1",
        "b@127.0.0.1",
        "-p",
        str(free_port()),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("ssh could not connect")) == (1, 2)
    done = subprocess.run([*command, "--model", "msk"], capture_output=True, text=True)
    assert (done.returncode, "neither a built-in model" in done.stderr) == (2, True)


def test_the_launcher_looks_for_no_code_in_the_current_folder(tmp_path):
    """CANN's set_env.sh ends these with an empty entry, and root runs the launcher."""
    Path("env/bin").mkdir(parents=True)
    Path("env/bin/python").write_text('#!/bin/sh\necho "$PYTHONPATH $LD_LIBRARY_PATH $PATH"')
    Path("env/bin/python").chmod(0o755)
    shutil.copy(ROOT / "deploy" / "launch.sh", "launch")
    inherited = {"PYTHONPATH": "/cann:", "LD_LIBRARY_PATH": ":.", "PATH": "/usr/bin::/bin"}
    said = subprocess.check_output(["bash", "launch"], env=inherited, text=True)
    assert said.split() == [f"{tmp_path}/app:/cann", "/usr/bin:/bin"]


def test_models_that_a_release_does_not_use_are_removed(tmp_path):
    for name in ("old/model.yaml", "used/model.yaml", "old.onnx", "used.onnx"):
        Path("etc/models", name).parent.mkdir(parents=True, exist_ok=True)
        Path("etc/models", name).touch()
    releases.drop_unused_models(tmp_path, ["etc/models/used", "etc/models/used.onnx", "/built/in"])
    assert sorted(path.name for path in Path("etc/models").iterdir()) == ["used", "used.onnx"]
