"""The manual's example files, with made-up detections."""

import datetime as dt

import pytest

from edge_app.alerts.engine import AlertEngine
from edge_app.alerts.states import Look, Thresholds
from edge_app.config import load_config
from edge_app.outputs.notify import open_services
from edge_app.watch.rule_checks import RuleChecker
from tests.support.app import ROOT
from tests.support.replay import DETECTOR, SIZE, seen

MONDAY_9, MONDAY_23, SUNDAY_9 = (dt.datetime(2027, 1, *at) for at in ((4, 9), (4, 23), (3, 9)))
COCO = ["person", "car", "dog", "cat"]


def standing(*classes):
    return lambda t: [(class_id, 300, 60 if class_id == 0 else 20) for class_id in classes]


@pytest.mark.parametrize(
    ("name", "labels", "script", "clock", "expected"),
    [
        ("clinic-door", ["face", "mask"], standing(0), MONDAY_9, ["no-mask", "still-no-mask"]),
        ("clinic-door", ["face", "mask"], standing(0), SUNDAY_9, []),
        ("helmet-zone", ["person", "helmet"], standing(0), MONDAY_9, ["no-helmet"]),
        ("helmet-zone", ["person", "helmet"], standing(0, 1), MONDAY_9, []),
        ("intruder-at-night", COCO, standing(0), MONDAY_23, ["intruder"]),
        ("intruder-at-night", COCO, standing(0), SUNDAY_9, ["weekend"]),
        ("intruder-at-night", COCO, standing(0), MONDAY_9, []),
        ("intruder-at-night", COCO, standing(3), MONDAY_23, []),
        ("footfall", COCO, lambda t: [(0, 100 + 15 * t)], MONDAY_9, ["entrance"]),
        ("person-in-zone", COCO, standing(0), MONDAY_9, ["person-in-zone"]),
    ],
)
def test_example(name, labels, script, clock, expected):
    config = load_config(ROOT / "docs" / "examples" / f"{name}.yaml", {})
    spec = DETECTOR.model_copy(update={"labels": labels})
    checker = RuleChecker(config, {"model": spec})
    rulebook = checker.rulebook(config.rules, config.lines)
    assert (checker.complaints(rulebook), len(open_services(config))) == ([], len(config.notify))
    engine, happened = AlertEngine({"model": (spec, Thresholds.of(spec, None))}, rulebook), []
    for tenth in range(250):
        look = Look(seen(*script(tenth / 10), labels=labels), SIZE, tenth / 10)
        tallies = engine.update({"model": look}, tenth / 10, clock).tallies
        happened += [tally.name for tally in tallies if tally.kind in ("event", "in")]
    assert happened == expected
