import re
import shutil
from pathlib import Path

import pytest

from edge_app import config as settings
from edge_app.alerts.rules import Rule
from edge_app.bundles.bundle import BUILT_IN
from edge_app.config import load_config
from edge_app.core.errors import WatchError
from edge_app.core.schema import Settings, revealed
from edge_app.runtime.target import AscendSettings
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
    assert ([c.title for c in config.camera], [p.pin for p in config.gpio], config.min_score) == (
        ["0"],
        ["16", "18"],
        0.7,
    )


def test_the_web_flag_keeps_the_files_password():
    assert (
        load("web: {password: long-enough}", web="0.0.0.0:80").web.password.get_secret_value()
        == "long-enough"
    )


def test_values_are_read_as_they_are_written():
    assert load("runtime: ONNX").runtime == "onnx"
    config = load(
        "camera: {source: 0, name: no}\nweb: {password: 01234567}\nmqtt: {host: h, password: 1.10}"
    )
    assert (config.camera[0].name, *map(revealed, (config.web.password, config.mqtt.password))) == (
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
        ("save: true", "save: it takes the name of a file"),
        ("mqtt: on", "give its host"),
        ("rules: [{name: a, labels: face, models: msk}]", "Did you mean 'mask'?"),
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


@pytest.mark.parametrize("word", ["false", "Off", "no", "none", '""', "", "null"])
def test_every_way_of_saying_off_is_off(word):
    keys = ("save", "results", "mqtt", "web", "webhook", "gpio")
    config = load("".join(f"{key}: {word}\n" for key in keys))
    assert not any(getattr(config, key) for key in keys)
    assert load(f"mqtt:\n  host: h\n  discovery_prefix: {word}").mqtt.discovery_prefix is None


def test_an_empty_key_has_its_default_and_a_tilde_is_home():
    config = load("events:\n  snapshots:\n  keep_days:\n  folder: ~/门\nruntime:\nsave: ~/a.mp4")
    assert (config.events.snapshots, config.events.keep_days) == ("pixelated", 30)
    assert (config.events.folder, config.save) == (Path.home() / "门", Path.home() / "a.mp4")
    assert load("events: {snapshots: off}").events.snapshots == "none"
    assert load("save: ./false").save == Path("false")


@pytest.mark.parametrize(
    "text",
    [
        "camera: rtsp:/admin:S3CRET@cam/live",
        "camera: rtps://cam/S3CRET",
        "camera: admin:S3CRET@cam/live",
        "camera: 10.0.0.9/S3CRET/video",
        "camera: rtsp://admin:S3CRET",
        "camera: [rtsp://a:S3CRET@cam/S3CRET, rtsp://b:S3CRET@cam/S3CRET]",
        "camera: {source: rtsp://admin:a,S3CRET@cam/live}",
        "camera: {rtsp://admin:S3CRET@cam/live}",
        "camera: demo\nrules: [{name: a, labels: face, cameras: 'rtsp://a:S3CRET@b/S3CRET'}]",
        "mqtt: {host: h, password: *S3CRET}",
        "mqtt: {host: h, password: !S3CRET }",
        "mqtt: {host: h, password: ab,S3CRET}",
        "web: {password: S3CRET}",
        "web: http://admin:S3CRET@0.0.0.0:80",
        "webhook: htp://hook/S3CRET",
    ],
)
def test_no_error_quotes_a_secret(text):
    with pytest.raises(WatchError) as refusal:
        make_plan(load(text))
    assert "S3CRET" not in str(refusal.value)


def test_a_configuration_prints_no_secret():
    config = load(
        "camera: rtsp://a:S3CRET@b/c\nweb: {password: S3CRETS3CRET}\nmqtt: {host: h, password: "
        "S3CRET}\nwebhook: {url: 'http://h/S3CRET', headers: {Authorization: S3CRET}}"
    )
    assert "S3CRET" not in repr(config) + config.model_dump_json()


def test_a_rule_may_name_a_camera_by_its_address():
    plan = make_plan(
        load(
            "camera: ['rtsp://a:b@nvr/1?key=k', 'rtsp://a:b@nvr/2']\n"
            "rules: [{name: a, labels: face, cameras: 'rtsp://nvr/1'}]"
        )
    )
    assert [len(plan.rulebook.for_camera(name).rules) for name in plan.sources] == [1, 0]


def test_each_models_default_rule_is_its_own():
    shutil.copytree(BUILT_IN / "mask", "spare")
    rules = make_plan(load("camera: demo\nmodel: [mask, spare]")).rulebook.rules
    assert [(r.name, r.models) for r in rules] == [
        ("no-mask", ["mask"]),
        ("no-mask-spare", ["spare"]),
    ]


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
        key
        for kind in (*kinds, Rule, AscendSettings)
        for key in kind.model_fields
        if f"`{key}`" not in manual
    ]
    examples = re.findall(r"```yaml\n# watch.yaml\n(.*?)```", manual, re.DOTALL)
    assert len(examples) >= 3
    for example in examples:
        make_plan(load(example))
    make_plan(load_config(ROOT / "deploy" / "config.yaml", {}))
    for path in (ROOT / "docs" / "examples").iterdir():
        assert (config := load_config(path, {})).rules or config.lines
