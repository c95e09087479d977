"""Against Mosquitto."""

import json
import signal
import socket
import threading
from contextlib import suppress
from pathlib import Path

from edge_app.alerts.rulebook import Rulebook
from edge_app.alerts.rules import Rule
from edge_app.config import MqttSettings
from edge_app.outputs.controls import Mute
from edge_app.outputs.mqtt import Mqtt
from tests.support import pictures
from tests.support.app import RunningApp, fetch, run, write_config
from tests.support.parts import wait_for
from tests.support.servers import Broker, MjpegCamera, Subscriber, self_signed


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
            alert, fault = (
                json.loads(text) for topic, text in heard.messages if "/binary_sensor/" in topic
            )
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
    self_signed("key.pem", "ca.pem")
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


def retained(broker):
    with Subscriber(broker.port, name="newcomer") as heard:
        heard.catch_up()
        return dict(heard.messages)


def test_a_clean_stop_turns_alerts_off_and_a_rename_leaves_no_old_topics():
    with Broker() as broker, MjpegCamera(pictures.bare()) as camera:
        mqtt = {"host": "127.0.0.1", "port": broker.port, "node": "box"}
        for name in ("old", "new"):
            rules = [{"name": f"{name}-rule", "labels": "face"}]
            config = write_config(
                camera={"source": camera.url, "name": name}, mqtt=mqtt, rules=rules
            )
            with RunningApp("--config", config) as app:
                app.wait_for_log("stored")
        left = retained(broker)
        assert left["aipro-watch/box/camera/new/alert/new-rule"] == "OFF"
        assert left["aipro-watch/box/camera/new/availability"] == "offline"
        assert not [topic for topic in left if "old" in topic]


def test_two_instances_under_one_node_keep_each_others_topics():
    with Broker() as broker:
        settings = MqttSettings(host="127.0.0.1", port=broker.port, node="box")
        outputs = []
        for camera in ("first", "second"):
            outputs.append(
                Mqtt(settings, [camera], Rulebook([Rule(name="rule", labels="face")]), Mute())
            )
            wait_for(lambda: any(camera in topic for topic in retained(broker)))  # noqa: B023
        wait_for(lambda: sum("/alert/" in topic for topic in retained(broker)) == 2)
        for output in outputs:
            output.disconnect()


def test_a_broker_that_refuses_our_topics_is_degraded_and_loses_no_event():
    Path("acl").write_text("topic readwrite elsewhere/#\n")
    with Broker("acl_file acl") as broker, MjpegCamera(pictures.bare()) as camera:
        mqtt = {"host": "127.0.0.1", "port": broker.port}
        with RunningApp("--config", write_config(camera=camera.url, mqtt=mqtt, web=0)) as app:
            app.wait_for_log("stored")
            wait_for(lambda: "Not authorized" in app.api("status")["degraded"])
            assert b'aipro_part_degraded{part="mqtt"} 1' in fetch(app.url + "metrics")[1]
            Path("acl").write_text("topic readwrite #\n")
            with Subscriber(broker.port) as heard:
                broker.process.send_signal(signal.SIGHUP)
                wait_for(lambda: heard.on("/event") and not app.api("status")["degraded"])


def test_a_broker_that_hangs_up_on_mqtt_5_is_spoken_to_in_the_older_version():
    def relay(source, target):
        with suppress(OSError):
            while data := source.recv(4096):
                target.sendall(data)

    def admit_only_the_older(door, port):
        with suppress(OSError):
            while client := door.accept()[0]:
                if b"MQTT\x04" in client.recv(64, socket.MSG_PEEK):
                    inner = socket.create_connection(("127.0.0.1", port))
                    for ends in ((client, inner), (inner, client)):
                        threading.Thread(target=relay, args=ends, daemon=True).start()
                else:
                    client.close()

    with Broker() as broker, socket.create_server(("127.0.0.1", 0)) as door:
        threading.Thread(target=admit_only_the_older, args=(door, broker.port), daemon=True).start()
        output = Mqtt(
            MqttSettings(host="127.0.0.1", port=door.getsockname()[1]), ["door"], Rulebook(), Mute()
        )
        wait_for(lambda: output.on_tick() or "online" in retained(broker).values())
        output.disconnect()


def test_home_assistant_gets_counts_the_snapshot_and_the_mute_and_follows_an_edit():
    with Broker() as broker, MjpegCamera(pictures.masked()) as camera:
        config = write_config(
            camera={"source": camera.url, "name": "门", "frozen_seconds": 0},
            mqtt={"host": "127.0.0.1", "port": broker.port, "node": "box"},
            lines={"name": "gate", "points": [[0.5, 0], [0.5, 1]]},
            web=0,
            gpio=16,
        )
        with Subscriber(broker.port) as heard, RunningApp("--config", config) as app:
            wait_for(lambda: heard.on("/today") and app.states() == ["watching"])
            entities = {e["name"]: e for e in map(json.loads, heard.on("/config"))}
            for command in ("nonsense", "ON"):
                heard.say(entities["Mute"]["command_topic"], command)
            wait_for(lambda: heard.on(entities["Mute minutes"]["state_topic"])[-1] == "10")
            camera.show(pictures.bare())
            today = entities["门 events today"]["state_topic"]
            wait_for(lambda: json.loads(heard.on(today)[-1])["events"] == 1)
            snapshot = entities["门 snapshot"]["image_topic"]
            assert wait_for(lambda: heard.on(snapshot))[-1].startswith("\udcff\udcd8")
            assert heard.on(entities["门 gate in today"]["state_topic"]) == ['{"in": 0, "out": 0}']
            assert 1 not in app.levels()
            heard.say(entities["Mute"]["command_topic"], "0")
            wait_for(app.is_high)

            app.change("DELETE", "events/1")
            wait_for(lambda: snapshot not in retained(broker))
            app.change("PUT", "rules", {"rules": [{"name": "new", "labels": "mask"}], "lines": []})
            wait_for(lambda: heard.on("/alert/new")[-1:] == ["ON"])
            assert not [
                topic for topic in retained(broker) if "no-mask" in topic or "gate" in topic
            ]
