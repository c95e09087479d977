import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app import config as settings
from edge_app.alerts.rules import Rule
from edge_app.config import load_config
from edge_app.core.errors import WatchError
from edge_app.core.schema import Settings
from edge_app.sources.stream import without_secrets
from edge_app.watch.plan import make_plan
from tests.support.app import ROOT


def load(text, **flags):
    Path("c.yaml").write_bytes(text.encode())
    return load_config(Path("c.yaml"), flags)


def test_flags_win_and_short_forms_expand():
    config = load(
        "\ufeffcamera: 0\r\n\r\ngpio: [16, {pin: 18, mode: healthy}]\r\nmin_score: 0.5\r\n",
        min_score=0.7,
    )
    assert ([c.source for c in config.camera], [p.pin for p in config.gpio], config.min_score) == (
        ["0"],
        ["16", "18"],
        0.7,
    )


def test_the_web_flag_keeps_the_files_password():
    assert load("web: {password: long-enough}", web="0.0.0.0:80").web.password == "long-enough"


def test_values_are_read_as_they_are_written():
    assert load("runtime: ONNX").runtime == "onnx"
    config = load(
        "camera: {source: 0, name: no}\nweb: {password: 01234567}\nmqtt: {host: h, password: 1.10}"
    )
    assert (config.camera[0].name, config.web.password, config.mqtt.password) == (
        "no",
        "01234567",
        "1.10",
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("camra: 0", "unknown key 'camra'. Did you mean 'camera'?"),
        (
            "rules: [{name: a, labels: face, hold: 2}]",
            "rules[0]: unknown key 'hold'. Did you mean 'hold_seconds'?",
        ),
        (
            "rules: [{name: a, labels: Face}]",
            "Rule 'a': labels: there is no 'Face'. Did you mean 'face'?",
        ),
        ("rules: [{name: a, labels: face, cameras: dem}]", "Did you mean 'demo'?"),
        ("rules: [{name: a, labels: face, outputs: mqt}]", "Did you mean 'mqtt'?"),
        ("rules: [{name: a, labels: face, hours: 8-5}]", "such as 08:00-18:00"),
        (
            "rules: [{name: a, labels: face, zone: [[0, 0], [640, 0], [9, 9]]}]",
            "rules[0].zone[1][0]",
        ),
        ("rules: [{name: a, labels: face, zone: [[0, 0], [1, 1]]}]", "three or more corners"),
        ("rules: [{name: a, labels: face}, {name: a, labels: mask}]", "Two rules are called 'a'"),
        ("show: true\nshow: false", "line 2: not valid YAML: the key 'show' appears twice"),
        ("gpio:\n\t- 16", "line 2: not valid YAML"),
        ("- camera", "must hold lines of the form"),
        ("min_score: 40", "min_score"),
        ("web: 0.0.0.0:8080", "needs a password"),
        ("web: http", "[HOST:]PORT"),
        ("gpio: 6", "Pin 6 is ground"),
        ("model: msk", "Did you mean 'mask'?"),
        ("mqtt: {host: h, prefix: 'a/#'}", "mqtt.prefix"),
        ("webhook: 'file:///etc/passwd'", "http://"),
    ],
)
def test_mistakes_are_named(text, words):
    with pytest.raises(WatchError, match=re.escape(words)):
        make_plan(load(text, **({} if "camra" in text else {"camera": "demo"})))


@given(st.text(min_size=1).map(lambda text: f"S3CRET{text}S3CRET"))
def test_no_password_survives_in_a_cameras_name(secret):
    for address in (
        f"rtsp://admin:{secret}@cam/live",
        f"http://cam/video?pwd={secret}",
        f"rtsp://cam/user=a&password={secret}",
    ):
        assert "S3CRET" not in without_secrets(address)


def test_the_source_is_never_overwritten():
    Path("a.mp4").touch()
    with pytest.raises(WatchError, match="would overwrite the source"):
        make_plan(load("camera: a.mp4\nsave: ./a.mp4"))


def test_the_manual_names_every_key_and_its_examples_load():
    manual = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    kinds = [
        kind
        for kind in vars(settings).values()
        if isinstance(kind, type) and issubclass(kind, Settings)
    ]
    assert not [
        key for kind in (*kinds, Rule) for key in kind.model_fields if f"`{key}`" not in manual
    ]
    examples = re.findall(r"```yaml\n# watch.yaml\n(.*?)```", manual, re.DOTALL)
    assert len(examples) >= 3
    for example in examples:
        make_plan(load(example))
    make_plan(load_config(ROOT / "deploy" / "config.yaml", {}))
    files = sorted((ROOT / "docs" / "examples").iterdir())
    assert [len(load_config(path, {}).rules) for path in files] == [1, 1]
