"""The retained messages by which Home Assistant discovers the app's sensors."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from edge_app.alerts.rules import Rule
from edge_app.core.version import __version__
from edge_app.outputs.base import slug


def discovery_messages(
    prefix: str, node_name: str, base: str, rules_by_camera: Mapping[str, list[Rule]]
) -> Iterator[tuple[str, str]]:
    """A sensor for each rule on each camera, and one that is on while it is not `watching`."""
    node = slug(node_name)
    device = {
        "identifiers": [f"aipro-watch-{node}"],
        "name": f"AIpro Watch {node_name}",
        "sw_version": __version__,
    }
    online = {"topic": f"{base}/availability"}
    for camera, rules in rules_by_camera.items():
        topic = f"{base}/camera/{slug(camera)}"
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
            "state_topic": f"{topic}/state",
            "value_template": "{{ 'OFF' if value_json.state == 'watching' else 'ON' }}",
            "device_class": "problem",
            "availability": [online],
        }
        for key, sensor in sensors.items():
            sensor.update(unique_id=f"aipro-watch-{node}-{slug(key)}", device=device)
            yield f"{prefix}/binary_sensor/{node}/{slug(key)}/config", json.dumps(sensor)
