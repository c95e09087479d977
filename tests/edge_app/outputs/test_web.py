"""The server, over real sockets."""

import ast
import base64
import json
import socket
import sqlite3
import ssl
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from edge_app.config import Config, WebSettings
from edge_app.core.errors import WatchError
from edge_app.outputs.controls import Mute
from edge_app.outputs.registry import open_outputs
from edge_app.outputs.web import Web
from edge_app.outputs.web.chinese import PHRASES
from edge_app.outputs.web.live import LiveView
from edge_app.watch.assembly import assemble
from edge_app.watch.plan import make_plan
from edge_app.watch.rule_editor import RuleEditor
from tests.support import pictures
from tests.support.app import ROOT, RunningApp, fetch, write_config
from tests.support.parts import wait_for
from tests.support.servers import MjpegCamera, Webhook, self_signed


def serve(listen="0", **keys):
    plan = make_plan(Config(camera={"source": "demo", "name": "door"}))
    live, editor = (
        LiveView(["door"], plan.rulebook, Mute()),
        RuleEditor(plan.checker, plan.rulebook),
    )
    return closing(Web(WebSettings(listen=listen, **keys), live, editor, None, Path("state")))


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
            serve(str(web.port))


PASSWORD = "口令:long-enough"


def test_a_password_guards_all_but_health_and_guessing_is_limited(caplog):
    with serve(password=PASSWORD) as web:
        url = f"http://127.0.0.1:{web.port}/"
        for path in ("metrics", "api/events", "api/cameras/0/picture.jpg", "static/../api/status"):
            assert fetch(url + path)[0] in (401, 403, 404)
        assert fetch(url + "api/mute", data=b'{"seconds": 9}')[0] == 401
        assert fetch(url + "healthz")[0] == 503
        session = open_session(url)

        def statuses(*guesses):
            return [fetch(url + "api/status", headers=login(guess))[0] for guess in guesses]

        assert statuses(*["old"] * 9, 1, 2, 3, PASSWORD) == [401] * 12 + [200]
        assert statuses(1, 2, 3, 4, 5, 6, PASSWORD) == [401] * 5 + [429] * 2
        assert fetch(url + "api/status", headers=session)[0] == 200
    assert caplog.text.count("A login from 127.0.0.1 had the wrong password") == 9


def open_session(url, **keys):
    body = json.dumps({"password": PASSWORD, **keys}).encode()
    with urllib.request.urlopen(url + "api/session", body) as answer:
        assert "HttpOnly" in answer.headers["Set-Cookie"]
        return {"Cookie": answer.headers["Set-Cookie"].split(";")[0]}


def test_a_session_outlasts_a_restart_but_not_a_logout_or_a_new_password():
    with serve(password=PASSWORD) as web:
        url = f"http://127.0.0.1:{web.port}/"
        kept, ended = open_session(url), open_session(url)
        fetch(url + "api/session", method="DELETE", headers=ended)
    for password, expected in ((PASSWORD, [200, 401]), ("another one", [401, 401])):
        with serve(password=password) as web:
            url = f"http://127.0.0.1:{web.port}/api/status"
            assert [fetch(url, headers=session)[0] for session in (kept, ended)] == expected


def test_a_signs_session_sees_its_own_sign_and_nothing_else():
    with serve(password=PASSWORD) as web:
        url = f"http://127.0.0.1:{web.port}/"
        sign = open_session(url, sign=0)
        paths = "sign?camera=door", "sign.jpg?camera=door", "sign?camera=x", "status", "rules"
        assert [fetch(f"{url}api/{p}", headers=sign)[0] for p in paths] == [200, 200, 403, 403, 403]
        assert fetch(url + "api/mute", data=b'{"seconds": 9}', headers=sign)[0] == 403
        for body in (b"{}", b'{"sign": "other"}'):
            assert fetch(url + "api/session", data=body, headers=sign)[0] == 401


def test_a_write_from_another_origin_is_refused_even_on_loopback():
    with serve() as web:
        here = f"http://127.0.0.1:{web.port}"

        def status(body=b'{"seconds": 600}', **headers):
            return fetch(f"{here}/api/mute", data=body, headers=headers)[0]

        others = "http://site.example", "null", "http://127.0.0.1:1", f"{here}.example"
        assert {status(Origin=origin) for origin in others} == {403}
        assert status(**{"Sec-Fetch-Site": "same-site"}) == 403
        bad = b"", b"[]", b'{"seconds": -1}', b'{"seconds": 1e9}', b'{"seconds": NaN}', b"[" * 99999
        assert {status(body) for body in bad} == {400}
        assert json.loads(fetch(f"{here}/api/status")[1])["muted_seconds"] == 0
        assert (status(Origin=here), status()) == (200, 200)
        assert 590 < json.loads(fetch(f"{here}/api/status")[1])["muted_seconds"] <= 600


def test_tls_from_a_certificate_file():
    self_signed("key.pem", "cert.pem")
    with serve(certificate_file="cert.pem", key_file="key.pem") as web:
        trust = ssl.create_default_context(cafile="cert.pem")
        with urllib.request.urlopen(f"https://localhost:{web.port}/", context=trust) as answer:
            assert b"AIpro Watch" in answer.read()
    with pytest.raises(WatchError, match="must be PEM files"):
        serve(certificate_file="key.pem")


def test_each_phrase_that_is_put_into_chinese_is_one_that_the_app_says():
    files = (path for path in (ROOT / "edge_app").rglob("*.py") if path.name != "chinese.py")
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_bytes())))
    said = "\0".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    assert [phrase for phrase in PHRASES if phrase not in said] == []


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
            link.sendall(b"PUT / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n")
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


def test_the_history_can_be_read_as_soon_as_the_page_answers(monkeypatch):
    answers = []

    def open_and_ask(*arguments):
        web = Web(*arguments)
        answers.append(fetch(f"http://127.0.0.1:{web.port}/api/events"))
        return web

    monkeypatch.setattr("edge_app.outputs.web.Web", open_and_ask)
    plan = make_plan(Config(camera="demo", runtime="onnx", web=0, events=True))
    with assemble(plan, open_outputs):
        assert answers == [(200, b"[]")]


def test_counters_are_there_from_the_start():
    with serve() as web:
        text = fetch(f"http://127.0.0.1:{web.port}/metrics")[1].decode()
    assert 'aipro_events_total{camera="door",rule="no-mask"} 0.0' in text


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
