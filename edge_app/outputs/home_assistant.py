"""The retained messages by which Home Assistant discovers the app's entities."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from edge_app.alerts.rulebook import Rulebook
from edge_app.core.version import __version__
from edge_app.outputs.base import slug
from edge_app.outputs.controls import MAX_MUTE_SECONDS

Entity = tuple[str, str, dict[str, Any]]
"""Its platform, a key that is its own on this node, and its settings."""


def discovery_messages(
    prefix: str,
    node_name: str,
    base: str,
    rulebooks: Mapping[str, Rulebook],
    *,
    has_counts: bool,
    has_snapshots: bool,
) -> Iterator[tuple[str, str]]:
    """`rulebooks` are by camera."""
    node = slug(node_name)
    device = {
        "identifiers": [f"aipro-watch-{node}"],
        "name": f"AIpro Watch {node_name}",
        "sw_version": __version__,
    }
    online = {"topic": f"{base}/availability"}
    entities: list[Entity] = []
    for camera, rulebook in rulebooks.items():
        topic = f"{base}/camera/{slug(camera)}"
        entities += _alerts(camera, topic, rulebook, online)
        if has_counts:
            entities += _counts(camera, topic, rulebook)
        if has_snapshots:
            image = {"image_topic": f"{topic}/snapshot", "content_type": "image/jpeg"}
            entities.append(
                ("image", f"{camera}/snapshot", {"name": f"{camera} snapshot", **image})
            )
    for platform, key, entity in (*entities, *_mute(f"{base}/mute")):
        shared = {"availability": [online], "unique_id": f"aipro-watch-{node}-{slug(key)}"}
        payload = json.dumps({**shared, **entity, "device": device})
        yield f"{prefix}/{platform}/{node}/{slug(key)}/config", payload


def _alerts(camera: str, topic: str, rulebook: Rulebook, online: object) -> Iterator[Entity]:
    """One for each rule, and one that is on while the camera is not `watching`."""
    for rule in rulebook.rules:
        alert = {
            "name": f"{camera} {rule.name}",
            "state_topic": f"{topic}/alert/{slug(rule.name)}",
            "device_class": "safety",
            "availability": [online, {"topic": f"{topic}/availability"}],
            "availability_mode": "all",
        }
        yield "binary_sensor", f"{camera}/alert/{rule.name}", alert
    fault = {
        "name": f"{camera} fault",
        "state_topic": f"{topic}/state",
        "value_template": "{{ 'OFF' if value_json.state == 'watching' else 'ON' }}",
        "device_class": "problem",
    }
    yield "binary_sensor", f"{camera}/fault", fault


def _counts(camera: str, topic: str, rulebook: Rulebook) -> Iterator[Entity]:
    """`total_increasing` takes the fall at midnight for a new cycle."""
    sources = {name: (f"{topic}/today", name) for name in ("seen", "events")}
    for line in rulebook.lines:
        for way in ("in", "out"):
            sources[f"{line.name} {way}"] = f"{topic}/line/{slug(line.name)}", way
    for name, (state_topic, field) in sources.items():
        count = {
            "name": f"{camera} {name} today",
            "state_topic": state_topic,
            "value_template": f"{{{{ value_json['{field}'] }}}}",
            "state_class": "total_increasing",
        }
        yield "sensor", f"{camera}/today/{name}", count
    compliance = {
        "name": f"{camera} compliance today",
        "state_topic": f"{topic}/today",
        "value_template": "{{ value_json.compliance_percent }}",  # None shows as unknown.
        "unit_of_measurement": "%",
        "state_class": "measurement",
    }
    yield "sensor", f"{camera}/compliance", compliance


def _mute(topic: str) -> Iterator[Entity]:
    command = {"command_topic": f"{topic}/set"}
    yield "switch", "mute", {"name": "Mute", "state_topic": topic, **command}
    minutes = {
        "name": "Mute minutes",
        "state_topic": f"{topic}/minutes",
        "command_template": "{{ value | int * 60 }}",
        "min": 0,
        "max": MAX_MUTE_SECONDS // 60,
        "mode": "box",
        "unit_of_measurement": "min",
    }
    yield "number", "mute-minutes", {**minutes, **command}
