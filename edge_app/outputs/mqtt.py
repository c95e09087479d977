"""MQTT: states, events, today's counts, the last snapshot, the mute, and Home Assistant."""

from __future__ import annotations

import datetime as dt
import json
import logging
import math
import socket
from collections.abc import Iterator, Sequence
from contextlib import suppress

from edge_app.alerts.rulebook import Rulebook
from edge_app.config import MqttSettings
from edge_app.core.errors import WatchError
from edge_app.core.schema import parse
from edge_app.history.reading import Reader, Record
from edge_app.history.reports import today_of
from edge_app.history.store import Store
from edge_app.outputs.base import Output, slug
from edge_app.outputs.controls import Mute, MuteRequest
from edge_app.outputs.home_assistant import discovery_messages
from edge_app.outputs.messages import CameraStatus, Status
from edge_app.outputs.mqtt_link import BrokerLink, Payload

log = logging.getLogger(__name__)

MUTE_SWITCH_SECONDS = {"ON": 600, "OFF": 0}


class Mqtt(Output):
    """States are retained, and sent again whenever the broker comes back.

    Counts and snapshots come from `store`, so there are none with the history off.
    """

    name = "mqtt"

    def __init__(
        self,
        settings: MqttSettings,
        cameras: Sequence[str],
        rulebook: Rulebook,
        mute: Mute,
        store: Store | None = None,
    ) -> None:
        self._settings = settings
        self._mute = mute
        self._store = store
        self._node = settings.node or socket.gethostname()
        self._base = f"{settings.prefix}/{slug(self._node)}"
        self.address = f"{settings.host}:{settings.port}/{self._base}"
        self._status = Status(tuple(CameraStatus(camera, "starting") for camera in cameras))
        self._stored: dict[str, Payload] = {}
        self._stored_as_of: object = None
        self._take(rulebook)
        owned = [f"{self._base}/camera/#"]
        if settings.discovery_prefix:
            owned.append(f"{settings.discovery_prefix}/+/{slug(self._node)}/+/config")
        commands = {f"{self._base}/mute/set": self._obey_mute}
        self._link = BrokerLink(
            settings, f"{self._base}/availability", self._topics(), owned, commands
        )

    def problems(self) -> Iterator[tuple[str, str]]:
        yield self.name, self._link.problem

    def on_rules(self, rulebook: Rulebook) -> None:
        self._take(rulebook)
        self._read_store()
        self._link.retain(self._topics())

    def on_status(self, status: Status) -> None:
        self._status = status
        self._link.retain(self._topics())

    def on_tick(self) -> None:
        self._link.check()
        self._read_store()
        self._link.retain(self._topics())

    def deliver(self, record: Record) -> None:
        self._link.publish(f"{self._base}/event", json.dumps(record))

    def disconnect(self) -> None:
        """Leave every alert off, as the pins are."""
        self._read_store()
        self._status = Status(tuple(CameraStatus(camera, "ended") for camera in self._rulebooks))
        self._link.close(self._topics())

    def _take(self, rulebook: Rulebook) -> None:
        fired = Rulebook([rule for rule in rulebook.rules if rule.fires(self.name)], rulebook.lines)
        self._rulebooks = {c.name: fired.for_camera(c.name) for c in self._status.cameras}
        self._stored_as_of, self._discovery = None, {}
        if prefix := self._settings.discovery_prefix:
            messages = discovery_messages(
                *(prefix, self._node, self._base, self._rulebooks),
                has_counts=bool(self._store),
                has_snapshots=bool(self._store and self._settings.snapshots),
            )
            self._discovery = dict(messages)

    def _obey_mute(self, command: str) -> None:
        seconds = MUTE_SWITCH_SECONDS.get(command.strip().upper(), command)
        try:
            self._mute.set(parse(MuteRequest, {"seconds": seconds}, "mute"))
        except WatchError as error:
            log.warning("A command from MQTT was refused. %s", error)

    def _topics(self) -> dict[str, Payload]:
        """All that is to be retained."""
        seconds, status = self._mute.seconds_left, self._status
        return {
            **self._discovery,
            **dict(pair for camera in status.cameras for pair in self._state(camera, status)),
            **self._stored,
            f"{self._base}/mute": "ON" if seconds else "OFF",
            f"{self._base}/mute/minutes": str(math.ceil(seconds / 60)),
        }

    def _state(self, camera: CameraStatus, status: Status) -> Iterator[tuple[str, str]]:
        topic = f"{self._base}/camera/{slug(camera.name)}"
        alerts = [rule.name for rule in camera.alerts if rule.fires(self.name)]
        state = {
            "camera": camera.name,
            "state": camera.state,
            "reason": camera.reason,
            "degraded": status.degraded,
            "alerts": alerts,
        }
        yield f"{topic}/state", json.dumps(state)
        is_looking = camera.state in ("watching", "degraded")
        yield f"{topic}/availability", "online" if is_looking else "offline"
        for rule in self._rulebooks[camera.name].rules:
            yield f"{topic}/alert/{slug(rule.name)}", "ON" if rule.name in alerts else "OFF"

    def _read_store(self) -> None:
        as_of = self._store and (self._store.changes, dt.date.today())
        if self._store and as_of != self._stored_as_of:
            history = self._store.reader()
            with suppress(WatchError):  # The history shows that itself.
                self._stored = dict(
                    pair for camera in self._rulebooks for pair in self._recorded(history, camera)
                )
                self._stored_as_of = as_of

    def _recorded(self, history: Reader, camera: str) -> Iterator[tuple[str, Payload]]:
        topic, today = f"{self._base}/camera/{slug(camera)}", today_of(history, camera)
        yield f"{topic}/today", json.dumps(today)
        for line in self._rulebooks[camera].lines:
            counts = today["lines"].get(line.name, {"in": 0, "out": 0})
            yield f"{topic}/line/{slug(line.name)}", json.dumps(counts)
        rules = [rule.name for rule in self._rulebooks[camera].rules]
        if self._settings.snapshots and (jpeg := history.last_snapshot(camera, rules)):
            yield f"{topic}/snapshot", jpeg
