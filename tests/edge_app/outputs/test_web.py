"""The server, over real sockets."""

import base64
import json
import socket
import sqlite3
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from edge_app.alerts.rules import Rule
from edge_app.config import WebSettings
from edge_app.core.errors import WatchError
from edge_app.outputs.web import Web
from tests.support import pictures
from tests.support.app import RunningApp, fetch, write_config
from tests.support.parts import wait_for
from tests.support.servers import MjpegCamera, Webhook

RULES = {"door": [Rule(name="rule", labels="face")]}


def serve(**keys):
    return closing(Web(WebSettings(listen="0", **keys), RULES, None))


def login(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


def test_without_a_password_only_localhost_is_answered():
    with serve() as web:
        url = f"http://127.0.0.1:{web.port}/api/status"
        hosts = (
            "localhost:80",
            "127.0.0.1",
            "[::1]:80",
            "rebound.example",
            "localhost.example",
            "127.0.0.1.example",
        )
        assert [fetch(url, headers={"Host": host})[0] for host in hosts] == [
            200,
            200,
            200,
            403,
            403,
            403,
        ]
        with pytest.raises(WatchError, match="Cannot serve the page"):
            Web(WebSettings(listen=str(web.port)), RULES, None)


def test_a_password_guards_all_but_health_and_guessing_is_limited():
    with serve(password="口令:long-enough") as web:
        url = f"http://127.0.0.1:{web.port}/"
        for path in ("", "metrics", "api/events", "api/cameras/0/picture.jpg", "static/page.js"):
            assert fetch(url + path)[0] == 401
        assert fetch(url + "healthz")[0] == 503
        assert fetch(url, headers=login("口令:long-enough"))[0] == 200
        assert [fetch(url, headers=login(guess))[0] for guess in range(6)] == [401] * 5 + [429]
        assert fetch(url, headers=login("口令:long-enough"))[0] == 429


def test_requests_past_the_limits_are_refused_at_once():
    with serve() as web:
        url = f"http://127.0.0.1:{web.port}/"
        for path, status in (
            ("api/events?limit=1001", 400),
            ("api/events?since=soon", 400),
            ("api/cameras/1/picture.jpg", 404),
            ("?" + "a" * 9000, 400),
        ):
            assert fetch(url + path)[0] == status
        with socket.create_connection(("127.0.0.1", web.port), timeout=5) as link:
            link.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n")
            assert b" 413 " in link.recv(99)


def test_a_live_camera_reaches_the_api_and_the_metrics():
    name = '="<b>/door'
    with MjpegCamera(pictures.bare()) as camera:
        config = write_config(camera={"source": camera.url, "name": name}, web=0)
        with RunningApp("--config", config) as app:

            def metrics():
                families = text_string_to_metric_families(fetch(app.url + "metrics")[1].decode())
                return {sample.name: sample for family in families for sample in family.samples}

            (event,) = wait_for(lambda: app.api("events"))
            assert (event["camera"], event["rule"], event["snapshot"]) == (name, "no-mask", True)
            assert fetch(app.url + "api/events/1/snapshot.jpg")[1].startswith(b"\xff\xd8")
            assert app.api("events?rule=%27%20OR%201--") == []
            assert ',"\'=""<b>/door",' in fetch(app.url + "api/events.csv")[1].decode()
            wait_for(
                lambda: (
                    [(c["label"], c["count"]) for c in app.api("counts")]
                    == [("face", 1), ("mask", 1)]
                )
            )
            assert json.loads(fetch(app.url + "healthz")[1]) == {"healthy": True, "degraded": False}

            assert metrics()["aipro_alert_active"][1:3] == ({"camera": name, "rule": "no-mask"}, 1)
            assert metrics()["aipro_pictures_encoded_total"].value == 0
            assert fetch(app.url + "api/cameras/0/picture.jpg")[1].startswith(b"\xff\xd8")
            assert metrics()["aipro_pictures_encoded_total"].value == 1


def test_counters_are_there_from_the_start():
    with serve() as web:
        text = fetch(f"http://127.0.0.1:{web.port}/metrics")[1].decode()
    assert 'aipro_events_total{camera="door",rule="rule"} 0.0' in text


def test_someone_reading_the_database_holds_up_neither_the_server_nor_an_event():
    with MjpegCamera(pictures.masked()) as camera, Webhook() as hook:
        config = write_config(camera=camera.url, web=0, webhook=hook.url)
        with RunningApp("--config", config) as app:
            wait_for(lambda: app.states() == ["watching"])
            with closing(sqlite3.connect("state/events.sqlite")) as reader:
                reader.executescript("BEGIN; SELECT * FROM events")
                camera.show(pictures.bare())
                wait_for(lambda: hook.accepted)
                wait_for(lambda: "locked" in app.api("status")["degraded"])
                assert app.api("counts")
            wait_for(lambda: app.api("events") and not app.api("status")["degraded"])
