"""MQTT: each camera's state, each event, a last will, and Home Assistant's discovery."""

from __future__ import annotations

import json
import logging
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from edge_app import __version__
from edge_app.alerts.results import Status
from edge_app.alerts.rules import Rule
from edge_app.config import MqttSettings
from edge_app.core.errors import WatchError
from edge_app.history.reading import Record
from edge_app.outputs.base import Output, slug

log = logging.getLogger(__name__)

KEEPALIVE_SECONDS = 15
LONGEST_RETRY_SECONDS = 5


class Mqtt(Output):
    """States are retained, and sent again whenever the broker comes back."""

    name = "mqtt"

    def __init__(self, settings: MqttSettings, rules: Mapping[str, list[Rule]]) -> None:
        self._settings = settings
        self._rules = {
            camera: [r for r in mine if r.fires(self.name)] for camera, mine in rules.items()
        }
        self._node_name = settings.node or socket.gethostname()
        self._node = slug(self._node_name)
        self._base = f"{settings.prefix}/{self._node}"
        self._retained = dict(self._discovery()) if settings.discovery_prefix else {}
        self._retained[f"{self._base}/availability"] = "online"
        self._retaining = threading.Lock()
        self._connected = threading.Event()
        self._complaint = ""

        client = self._client = paho.Client(CallbackAPIVersion.VERSION2)
        client.will_set(f"{self._base}/availability", "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, LONGEST_RETRY_SECONDS)
        if settings.username:
            client.username_pw_set(settings.username, settings.password)
        if settings.uses_tls:
            files = (settings.ca_file, settings.certificate_file, settings.key_file)
            try:
                client.tls_set(*(str(path) if path else None for path in files))  # type: ignore[arg-type]
            except (OSError, ValueError) as error:
                raise WatchError(f"mqtt: cannot load the TLS files: {error}.") from error
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_connect_fail = lambda *_: self._complain(
            "cannot be reached, or failed its TLS check"
        )
        client.connect_async(
            settings.host, settings.port or (8883 if settings.uses_tls else 1883), KEEPALIVE_SECONDS
        )
        client.loop_start()

    def on_status(self, status: Status) -> None:
        for camera in status.cameras:
            topic = f"{self._base}/camera/{slug(camera.name)}"
            alerts = [rule for rule in camera.alerts if rule.fires(self.name)]
            state = {
                "camera": camera.name,
                "state": camera.state,
                "reason": camera.reason,
                "degraded": status.degraded,
                "alerts": [rule.name for rule in alerts],
            }
            self._retain(f"{topic}/state", json.dumps(state))
            self._retain(
                f"{topic}/availability", "online" if camera.state == "watching" else "offline"
            )
            for rule in self._rules[camera.name]:
                self._retain(f"{topic}/alert/{slug(rule.name)}", "ON" if rule in alerts else "OFF")

    def deliver(self, record: Record) -> None:
        """Return once the broker has the event. Paho sends it again after a reconnection."""
        self._connected.wait()
        acknowledged = self._client.publish(f"{self._base}/event", json.dumps(record), qos=1)
        try:
            acknowledged.wait_for_publish()
        except (RuntimeError, ValueError) as error:
            raise WatchError(f"The MQTT broker did not take an event: {error}") from error

    def disconnect(self) -> None:
        self._client.on_disconnect = None
        if self._connected.is_set():
            farewell = self._client.publish(
                f"{self._base}/availability", "offline", qos=1, retain=True
            )
            with suppress(RuntimeError, ValueError):
                farewell.wait_for_publish(1)
        self._client.disconnect()

    def _retain(self, topic: str, payload: str) -> None:
        with self._retaining:
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                self._client.publish(topic, payload, retain=True)

    def _on_connect(
        self, client: paho.Client, _: Any, flags: Any, reason: Any, properties: Any
    ) -> None:
        if reason.is_failure:
            self._complain(f"refused the connection ({reason})")
            return
        log.info("Connected to the MQTT broker at %s, under %s.", self._settings.host, self._base)
        self._complaint = ""
        with self._retaining:
            for topic, payload in self._retained.items():
                client.publish(topic, payload, retain=True)
        self._connected.set()

    def _on_disconnect(self, *_: Any) -> None:
        if self._connected.is_set():
            self._complain("has gone away")
        self._connected.clear()

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            self._complaint = complaint
            log.warning("The MQTT broker at %s %s. Trying again.", self._settings.host, complaint)

    def _discovery(self) -> Iterator[tuple[str, str]]:
        """A sensor for each rule on each camera, and one for the camera's faults."""
        device = {
            "identifiers": [f"aipro-watch-{self._node}"],
            "name": f"AIpro Watch {self._node_name}",
            "sw_version": __version__,
        }
        online = {"topic": f"{self._base}/availability"}
        for camera, rules in self._rules.items():
            topic = f"{self._base}/camera/{slug(camera)}"
            sensors: dict[str, dict[str, Any]] = {
                f"{camera}/alert/{rule.name}": {
                    "name": f"{camera} {rule.name}",
                    "state_topic": f"{topic}/alert/{slug(rule.name)}",
                    "device_class": "safety",
                    "availability": [online, {"topic": f"{topic}/availability"}],
                    "availability_mode": "all",
                }
                for rule in rules
            }
            sensors[f"{camera}/fault"] = {
                "name": f"{camera} fault",
                "state_topic": f"{topic}/availability",
                "payload_on": "offline",
                "payload_off": "online",
                "device_class": "problem",
                "availability": [online],
            }
            for key, sensor in sensors.items():
                sensor.update(unique_id=f"aipro-watch-{self._node}-{slug(key)}", device=device)
                yield (
                    f"{self._settings.discovery_prefix}/binary_sensor/{self._node}/{slug(key)}/config",
                    json.dumps(sensor),
                )
