"""Rules that change while the app runs."""

import signal
from functools import partial
from pathlib import Path

import pytest

from edge_app.config import load_config
from edge_app.outputs.controls import InvalidRulesError, StaleRulesError
from edge_app.watch.plan import make_plan
from edge_app.watch.rule_editor import RuleEditor
from tests.support import pictures
from tests.support.app import RunningApp, write_config
from tests.support.parts import wait_for
from tests.support.servers import MjpegCamera

CAMERAS = [{"source": "demo", "name": name} for name in ("门", "hall")]
RULES = [
    {"name": "no-mask", "labels": ["face"], "days": "weekdays", "cooldown_seconds": 9},
    {"name": "night", "labels": ["face", "mask"], "hours": ["22:00-06:00"], "message": "请离开"},
]
CORNER = [[0, 0], [0.05, 0], [0, 0.05]]


def editor_of(camera=CAMERAS, rules=RULES, path="config.yaml"):
    written = write_config(camera=camera, rules=rules).replace(path)
    plan = make_plan(load_config(written, {}))
    return RuleEditor(plan.checker, plan.rulebook)


def test_what_is_read_and_saved_again_is_no_edit():
    editor = editor_of()
    editor.save(before := editor.as_json())
    assert editor.as_json() == before
    assert (before["edited"], before["rules"][1]["hours"]) == ([], ["22:00-06:00"])


def test_an_edit_outlasts_a_restart_and_leaves_the_files_other_rules_to_the_file():
    editor = editor_of()
    document = editor.as_json()
    document["rules"][0]["zone"] = CORNER
    editor.save(document)
    later = editor_of(rules=[RULES[0], {**RULES[1], "count": 2}])
    assert [(bool(r.zone), r.cooldown_seconds, r.count) for r in later.current.rules] == [
        (True, 9, 1),
        (False, 0, 2),
    ]
    assert not editor_of(path="another.yaml").edited
    later.reset(None)
    assert not editor_of().current.rules[0].zone


def test_a_bad_edit_lists_what_is_wrong_and_a_stale_one_is_refused():
    editor = editor_of()
    before = editor.as_json()
    for rules, complaints in (
        ([{"name": "a", "labels": "fase", "cameras": "x"}], ["Did you mean 'face'", "no 'x'"]),
        ([{"name": "", "labels": "face", "zone": CORNER[:2]}], ["needs a value", "three or more"]),
        ([{"name": "a", "labels": "face", "crosses": "gate"}] * 2, ["Two rules", "gate", "gate"]),
    ):
        with pytest.raises(InvalidRulesError, match=".*\n.*".join(complaints)):
            editor.save(rules)
    assert editor.as_json() == before
    editor.save([])
    for change in (partial(editor.save, before), partial(editor.reset, before["revision"])):
        with pytest.raises(StaleRulesError):
            change()
    assert not editor.current.rules


def test_an_edit_that_no_longer_fits_or_is_damaged_gives_way_to_the_file():
    editor_of().save([{**RULES[0], "cameras": "hall"}, RULES[1]])
    renamed = editor_of(camera="demo")
    assert (renamed.current.rules[0].cameras, "no 'hall'" in renamed.problem) == ([], True)
    next(Path("state").glob("rules-*.json")).write_text("{")
    assert (len(editor_of().current.rules), "cannot be read" in editor_of().problem) == (2, True)


def test_a_running_app_follows_the_api_the_mute_and_sighup():
    with MjpegCamera(pictures.bare()) as camera:
        cameras = [{"source": camera.url, "name": name, "frozen_seconds": 0} for name in "ab"]
        keys = {"camera": cameras, "web": 0, "gpio": [16, {"pin": 18, "mode": "healthy"}]}
        with RunningApp("--config", write_config(**keys)) as app:

            def alerts():
                return [camera["alerts"] for camera in app.api("status")["cameras"]]

            wait_for(lambda: alerts() == [["no-mask"]] * 2 and app.is_high())
            app.change("POST", "mute", {"seconds": 2})
            wait_for(lambda: not app.is_high())
            assert app.is_high(18)
            wait_for(app.is_high)

            (rule,) = app.api("rules")["rules"]
            assert app.change("PUT", "rules", [{**rule, "cameras": ["b"]}])[0] == 200
            wait_for(lambda: alerts() == [[], ["no-mask"]])
            assert app.change("PUT", "rules", {"rules": [], "revision": "old"})[0] == 409
            assert app.change("PUT", "rules", [{**rule, "hours": "late"}])[0] == 400
            assert len(app.api("events")) == 2

            write_config(**keys, rules=[rule, {"name": "masked", "labels": "hat"}])
            app.process.send_signal(signal.SIGHUP)
            wait_for(lambda: "no 'hat'" in app.api("status")["degraded"])
            write_config(**keys, rules=[rule, {"name": "masked", "labels": "mask"}])
            app.process.send_signal(signal.SIGHUP)
            wait_for(lambda: alerts() == [["masked"], ["no-mask", "masked"]])
            assert not app.api("status")["degraded"]
