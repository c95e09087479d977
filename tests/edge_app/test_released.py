"""What users stored with the first release."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from edge_app.config import load_config
from edge_app.watch.plan import make_plan
from tests.support.app import ROOT, results, run, write_config
from tests.support.datasets import squares
from tests.support.servers import Webhook

RELEASED = ROOT / "tests" / "released"


def test_its_bundle_alerts(lite):
    squares("data", count=3)
    lines = results("--camera", "data", "--model", RELEASED / "bundle")
    assert [(line["runtime"], line["alerts"]) for line in lines[1:]] == [
        ("lite-cpu", ["red"]),
        ("lite-cpu", []),
    ]


def test_its_history_opens_whole_and_its_outbox_is_delivered():
    Path("state").mkdir()
    shutil.copy(RELEASED / "events.sqlite", "state")
    report = "events", "--report", "--format", "json"
    before = json.loads(run(*report).stdout)
    with Webhook() as hook:
        events = {"keep_days": 99999}
        run(
            "--config", write_config(camera="demo", runtime="onnx", events=events, webhook=hook.url)
        )
    assert [(event["id"], event["camera"]) for event in hook.accepted] == [(2, "门"), (3, "demo")]
    stored = json.loads(run("events", "--format", "json").stdout)
    assert [(event["id"], event["snapshot"]) for event in stored] == [
        (3, True),
        (2, True),
        (1, True),
    ]
    counts = json.loads(
        run("events", "--counts", "--until", "2027-01-03", "--format", "json").stdout
    )
    assert [row["count"] for row in counts] == [1] * 4
    assert json.loads(run(*report).stdout)[: len(before)] == before
    assert [sum(row[key] for row in before) for key in ("seen", "events")] == [4, 2]
    with closing(sqlite3.connect("state/events.sqlite")) as database:  # It can be rolled back to.
        assert database.execute("PRAGMA user_version").fetchone() == (1,)


@pytest.mark.parametrize("text", (RELEASED / "manual.yaml").read_text().split("---\n"))
def test_its_manuals_examples_load(text):
    Path("watch.yaml").write_text(text)
    assert make_plan(load_config(Path("watch.yaml"), {})).rulebook.rules
