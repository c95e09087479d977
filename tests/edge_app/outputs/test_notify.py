"""Notifications, through the real Apprise to stand-ins for the services."""

import datetime as dt
import re
from contextlib import closing, suppress
from pathlib import Path

import pytest

from edge_app.config import NotifySettings
from edge_app.core.errors import WatchError
from edge_app.outputs.notify.notifier import Notifier
from edge_app.outputs.notify.sentences import describe
from edge_app.outputs.notify.service import Service
from tests.support import pictures
from tests.support.app import RunningApp, run, write_config
from tests.support.notified import TOKEN, Services
from tests.support.parts import FakeClock, wait_for
from tests.support.servers import MjpegCamera


@pytest.fixture
def services(monkeypatch):
    with closing(Services(monkeypatch)) as services:
        yield services


def event(number):
    time = dt.datetime(2027, 1, 31, 8) + dt.timedelta(seconds=number)
    return {
        "id": number + 1,
        "time": time.isoformat(),
        "camera": "门",
        "rule": "r",
        "label": "face",
    }


def test_each_service_gets_each_event_in_order_across_refusals_and_a_restart(services):
    services.refusing = set(services.urls)
    keys = {"notify": list(services.urls.values()), "language": "zh", "runtime": "onnx", "web": 0}
    logs = ""
    with MjpegCamera(pictures.bare()) as camera:
        for name in ("first", "<b>second"):
            rules = {"name": name, "labels": "face"}
            config = write_config(camera={"source": camera.url, "name": "门"}, rules=rules, **keys)
            with RunningApp("--config", config) as app:
                app.wait_for_log("stored")
                if services.refusing:
                    wait_for(lambda: app.api("status")["degraded"].count("did not take") == 6)
                else:
                    wait_for(lambda: all("second" in str(services.texts[s]) for s in services.urls))
            services.refusing, logs = set(), logs + app.log
    for name in services.urls:
        assert re.findall("first|second", "".join(services.texts[name])) == ["first", "second"]
        assert "门" in services.texts[name][0]
    assert "&lt;b&gt;second" in services.texts["telegram"][-1]
    assert {name for name, got in services.pictures.items() if got} == {
        "ntfy",
        "telegram",
        "wecom",
        "mail",
    }
    assert ("130101" in logs, TOKEN.lower() in logs.lower()) == (True, False)


def test_rules_choose_by_name_a_mute_is_quiet_and_a_lost_camera_is_told_of(services):
    notify = [
        {"url": services.urls["ntfy"], "name": "护士", "lost_seconds": 0},
        {"url": services.urls["feishu"], "lost_seconds": 0.5},
    ]
    with MjpegCamera(pictures.masked()) as camera:
        source = {"source": camera.url, "name": "door", "frozen_seconds": 0}
        rules = {"name": "bare", "labels": "face", "outputs": "护士"}
        config = write_config(camera=source, rules=rules, notify=notify, web=0, runtime="onnx")
        with RunningApp("--config", config) as app:
            app.change("POST", "mute", {"seconds": 600})
            camera.show(pictures.bare())
            app.wait_for_log("stored")
            app.change("POST", "mute", {"seconds": 0})
            camera.show(pictures.bare() * 0)
            wait_for(lambda: services.texts["feishu"])
        camera.show(pictures.bare())
        with RunningApp("--config", config) as app:
            wait_for(lambda: services.texts["ntfy"] and len(services.texts["feishu"]) == 2)
            assert len(app.api("events")) == 2
    told = [text.split(",")[0] for name in ("ntfy", "feishu") for text in services.texts[name]]
    assert told == [
        "bare: face seen at door",
        "Camera door is not watching",
        "Camera door is watching again",
    ]


@pytest.mark.parametrize(
    ("url", "seconds", "limit"),
    [
        ("wecombot://key", 60, 10),
        ("dingtalk://key", 60, 20),
        ("feishu://key", 60, 100),
        ("ntfy://topic", 86400, 250),
    ],
)
def test_a_flood_stays_within_the_limit_and_every_event_is_told(url, seconds, limit, monkeypatch):
    service, clock, sent, waiting = Service(NotifySettings(url=url), 1), FakeClock(), [], []
    monkeypatch.setattr(service, "send", lambda text, _: sent.append(text))
    notifier = Notifier(service, "en", lambda _: None, clock)
    for number in range(600):
        clock.seconds = number * seconds / 600
        waiting.append(event(number))
        del waiting[: notifier.deliver(waiting)]
    notifier.finish()
    del waiting[: (waiting and notifier.deliver(waiting)) or 0]
    told = sum(int(text.split()[0]) if text[0].isdigit() else 1 for text in sent)
    assert (len(sent) <= limit, told, waiting) == (True, 600, [])


def test_a_long_summary_is_by_rule_and_camera():
    assert describe([event(n) for n in range(900)], "en").splitlines() == [
        "900 events, from 2027-01-31 08:00:00 to 2027-01-31 08:14:59:",
        "r at 门: 900",
    ]


def test_a_server_that_takes_no_pictures_still_gets_the_words(services):
    services.takes_pictures = False
    service = Service(NotifySettings(url=services.urls["ntfy"]), 1)
    notifier = Notifier(service, "en", lambda _: pictures.jpeg(pictures.bare()))
    for _ in range(3):
        with suppress(WatchError):
            notifier.deliver([event(0)])
    assert services.texts["ntfy"] == ["r: face seen at 门, 2027-01-31 08:00:00."]


def test_doctor_sends_a_test_and_a_bad_address_is_not_shown(services):
    services.refusing = {"wecom"}
    config = write_config(notify=[services.urls["ntfy"], services.urls["wecom"]])
    said = run("doctor", "--notify", "--config", config, status=1).stdout
    assert ("ntfy took it" in said, "45009" in said, TOKEN in said) == (True, True, False)
    assert services.texts["ntfy"][0].startswith("This is a test")
    said = run("--config", write_config(camera="demo", notify=f"nosuch://{TOKEN}"), status=2).stderr
    assert ("address 1 is not" in said, TOKEN in said, Path("state").exists()) == (
        True,
        False,
        False,
    )
