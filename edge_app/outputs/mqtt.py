"""MQTT: each camera's state, each event, a last will, and Home Assistant's discovery."""

from __future__ import annotations

import json
import socket
from collections.abc import Iterator, Mapping

from edge_app.alerts.rules import Rule
from edge_app.config import MqttSettings
from edge_app.history.reading import Record
from edge_app.outputs.base import Output, slug
from edge_app.outputs.home_assistant import discovery_messages
from edge_app.outputs.messages import CameraStatus, Status
from edge_app.outputs.mqtt_link import BrokerLink


class Mqtt(Output):
    """States are retained, and sent again whenever the broker comes back."""

    name = "mqtt"

    def __init__(self, settings: MqttSettings, rules: Mapping[str, list[Rule]]) -> None:
        self._rules = {
            camera: [r for r in mine if r.fires(self.name)] for camera, mine in rules.items()
        }
        node = settings.node or socket.gethostname()
        self._base = f"{settings.prefix}/{slug(node)}"
        self.address = f"{settings.host}:{settings.port}/{self._base}"
        retained, owned = {}, [f"{self._base}/camera/#"]
        if prefix := settings.discovery_prefix:
            retained = dict(discovery_messages(prefix, node, self._base, self._rules))
            owned.append(f"{prefix}/+/{slug(node)}/+/config")
        for camera in rules:
            retained.update(self._messages(CameraStatus(camera, "starting"), ""))
        self._link = BrokerLink(settings, f"{self._base}/availability", retained, owned)

    def problems(self) -> Iterator[tuple[str, str]]:
        yield self.name, self._link.problem

    def on_status(self, status: Status) -> None:
        for camera in status.cameras:
            self._link.retain(dict(self._messages(camera, status.degraded)))

    def on_tick(self) -> None:
        self._link.check()

    def deliver(self, record: Record) -> None:
        self._link.publish(f"{self._base}/event", json.dumps(record))

    def disconnect(self) -> None:
        """Leave every alert off, as the pins are."""
        ended = (self._messages(CameraStatus(camera, "ended"), "") for camera in self._rules)
        self._link.close({topic: payload for messages in ended for topic, payload in messages})

    def _messages(self, camera: CameraStatus, degraded: str) -> Iterator[tuple[str, str]]:
        topic = f"{self._base}/camera/{slug(camera.name)}"
        alerts = [rule.name for rule in camera.alerts if rule.fires(self.name)]
        state = {
            "camera": camera.name,
            "state": camera.state,
            "reason": camera.reason,
            "degraded": degraded,
            "alerts": alerts,
        }
        yield f"{topic}/state", json.dumps(state)
        is_looking = camera.state in ("watching", "degraded")
        yield f"{topic}/availability", "online" if is_looking else "offline"
        for rule in self._rules[camera.name]:
            yield f"{topic}/alert/{slug(rule.name)}", "ON" if rule.name in alerts else "OFF"
