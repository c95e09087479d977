"""Against Mosquitto."""

import json
import signal
import subprocess
from pathlib import Path

from tests.support import pictures
from tests.support.app import RunningApp, run, write_config
from tests.support.parts import program, wait_for
from tests.support.servers import Broker, MjpegCamera, Subscriber


def test_states_discovery_an_outage_and_the_last_will():
    name = '=ward/#1+ "门"'
    with (
        Broker() as broker,
        Subscriber(broker.port) as heard,
        MjpegCamera(pictures.masked()) as camera,
    ):
        mqtt = {"host": "127.0.0.1", "port": broker.port, "node": "box"}
        with RunningApp(
            "--config", write_config(camera={"source": camera.url, "name": name}, mqtt=mqtt)
        ) as app:
            wait_for(lambda: any('"watching"' in state for state in heard.on("/state")))
            alert, fault = map(json.loads, heard.on("/config"))
            assert alert["name"] == f"{name} no-mask"
            assert alert["state_topic"].count("/") == 5
            assert (heard.on(alert["state_topic"])[-1], fault["device_class"]) == ("OFF", "problem")

            broker.stop()
            app.wait_for_log("has gone away")
            camera.show(pictures.bare())
            app.wait_for_log("event 1 stored")
            broker.start()
            (event,) = map(json.loads, wait_for(lambda: heard.on("aipro-watch/box/event")))
            assert (event["id"], event["camera"], event["label"]) == (1, name, "face")

            wait_for(lambda: heard.on("/event") and "Connected" in app.log.split("gone away")[1])
            app.stop(signal.SIGKILL)
            wait_for(lambda: heard.on("aipro-watch/box/availability")[-1] == "offline")


def test_tls_with_a_trusted_certificate_and_not_without():
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem"
    )
    subject = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(
        [program("openssl"), *request.split(), *subject.split()], check=True, capture_output=True
    )
    Path("key.pem").chmod(0o644)
    with (
        Broker("certfile ca.pem", "keyfile key.pem") as broker,
        Subscriber(broker.port, "ca.pem") as heard,
    ):
        mqtt = {"host": "localhost", "port": broker.port, "tls": True}
        with RunningApp("--config", write_config(camera="demo", web=0, mqtt=mqtt)) as app:
            app.wait_for_log("failed its TLS check")
        assert not heard.messages
        run("--config", write_config(camera="demo", mqtt={**mqtt, "ca_file": "ca.pem"}))
        wait_for(lambda: heard.on("/event") and heard.on("/availability")[-1] == "offline")
        assert "ON" in heard.on("/alert/no-mask")
