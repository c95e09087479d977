"""The connection to an MQTT broker, which keeps the broker's retained topics equal to ours."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Union

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from edge_app.config import MqttSettings
from edge_app.core.errors import WatchError
from edge_app.core.schema import revealed
from edge_app.core.waiting import sleep_unless

log = logging.getLogger(__name__)

KEEPALIVE_SECONDS = 15
LONGEST_RETRY_SECONDS = 5
RESEND_SECONDS = 10.0
"""Topics that the broker refused are offered again this often."""
FAREWELL_SECONDS = 1.0
MAX_COMMAND_BYTES = 64

Payload = Union[str, bytes]


class BrokerLink:
    """`availability` is online while it is connected. Any other retained topic that matches one of
    the filters `owned` is left from a renamed rule or camera, and is removed. `commands` has a
    function for each topic that it obeys.

    It speaks MQTT 5, in which a broker says what it refuses, or 3.1.1 to one that does not.
    """

    def __init__(
        self,
        settings: MqttSettings,
        availability: str,
        retained: Mapping[str, Payload],
        owned: Sequence[str],
        commands: Mapping[str, Callable[[str], None]],
    ) -> None:
        self._settings = settings
        self._availability = availability
        self._retained = {**retained, availability: "online"}
        self._owned = owned
        self._commands = commands
        self._retaining = threading.Lock()
        self._connected = threading.Event()
        self._complaint = ""
        self._refusals: dict[int, str] = {}
        """The broker's reason, by message id."""
        self._unanswered: deque[tuple[str, paho.MQTTMessageInfo]] = deque()
        self._refused_topics: dict[str, str] = {}
        self._resent_at = 0.0
        self._has_answered = self._is_shunned = self._is_closed = False
        self._client = self._connect(MQTTProtocolVersion.MQTTv5)

    @property
    def problem(self) -> str:
        complaint = self._complaint or next(
            (f"refuses {topic} ({why})" for topic, why in self._refused_topics.copy().items()), ""
        )
        return complaint and f"The broker at {self._settings.host} {complaint}."

    def retain(self, messages: Mapping[str, Payload]) -> None:
        """These, and no others. An empty payload removes a topic."""
        with self._retaining:
            if self._is_closed:
                return
            before = self._retained
            self._retained = {self._availability: "online", **messages}
            topics = {**before, **self._retained}
            if self._connected.is_set():
                self._send([t for t in topics if before.get(t) != self._retained.get(t)])

    def publish(self, topic: str, payload: str) -> None:
        """Return once the broker has taken it. Paho sends it again after a reconnection."""
        self._connected.wait()
        message = self._client.publish(topic, payload, qos=1)
        try:
            message.wait_for_publish()
        except (RuntimeError, ValueError) as error:
            raise WatchError(f"The broker did not take an event: {error}") from error
        if why := self._refusals.pop(message.mid, ""):
            raise WatchError(f"The broker at {self._settings.host} refuses {topic} ({why}).")

    def check(self) -> None:
        """Take in the broker's answers. Call it about once a second."""
        if self._is_shunned:
            was_new = self._client.protocol == MQTTProtocolVersion.MQTTv5
            self._client.on_disconnect = None
            self._client.disconnect()
            self._client.loop_stop()
            self._is_shunned = False
            self._client = self._connect(
                MQTTProtocolVersion.MQTTv311 if was_new else MQTTProtocolVersion.MQTTv5
            )
        with self._retaining:
            while self._unanswered and _is_settled(self._unanswered[0][1]):
                topic, message = self._unanswered.popleft()
                if why := self._refusals.pop(message.mid, ""):
                    self._refused_topics[topic] = why
                else:
                    self._refused_topics.pop(topic, None)
            if self._connected.is_set() and time.monotonic() - self._resent_at >= RESEND_SECONDS:
                self._resent_at = time.monotonic()
                self._send(list(self._refused_topics))

    def close(self, last_words: Mapping[str, Payload]) -> None:
        self._client.on_disconnect = None
        self.retain(last_words)
        with self._retaining:
            self._retained[self._availability], self._is_closed = "offline", True
            if self._connected.is_set():
                self._send([self._availability])
        if self._connected.is_set() and self._unanswered:
            last = self._unanswered[-1][1]
            sleep_unless(lambda: _is_settled(last), FAREWELL_SECONDS)
        self._client.disconnect()

    def _send(self, topics: Sequence[str]) -> None:
        for topic in topics:
            message = self._client.publish(topic, self._retained.get(topic), qos=1, retain=True)
            self._unanswered.append((topic, message))

    def _connect(self, protocol: MQTTProtocolVersion) -> paho.Client:
        settings = self._settings
        client = paho.Client(CallbackAPIVersion.VERSION2, protocol=protocol)
        client.will_set(self._availability, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, LONGEST_RETRY_SECONDS)
        if settings.username:
            client.username_pw_set(settings.username, revealed(settings.password))
        if settings.uses_tls:
            files = (settings.ca_file, settings.certificate_file, settings.key_file)
            try:
                client.tls_set(*(str(path) if path else None for path in files))  # type: ignore[arg-type]
            except (OSError, ValueError) as error:
                raise WatchError(f"mqtt: cannot load the TLS files: {error}.") from error
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_publish = self._on_publish
        client.on_message = self._on_message
        port = settings.port or (8883 if settings.uses_tls else 1883)
        client.connect_async(settings.host, port, KEEPALIVE_SECONDS)
        self._client = client  # The callbacks need it from the moment that the loop starts.
        client.loop_start()
        return client

    def _on_connect(self, client: paho.Client, _: Any, flags: Any, reason: Any, __: Any) -> None:
        self._has_answered = self._has_answered or reason != "Unsupported protocol version"
        if reason.is_failure:
            self._complaint = f"refused the connection ({reason})"
            return
        log.info("Connected to the MQTT broker at %s.", self._settings.host)
        self._complaint = ""
        with self._retaining:
            self._send(list(self._retained))
            self._connected.set()
        client.subscribe([(topic, 0) for topic in (*self._owned, *self._commands)])

    def _on_connect_fail(self, *_: Any) -> None:
        self._complaint = "cannot be reached, or failed its TLS check"

    def _on_disconnect(self, *_: Any) -> None:
        if self._connected.is_set():
            self._complaint = "has gone away"
        elif not self._has_answered:  # An old broker may just hang up on MQTT 5.
            self._complaint, self._is_shunned = "closed the connection", True
        self._connected.clear()

    def _on_publish(self, client: paho.Client, _: Any, mid: int, reason: Any, __: Any) -> None:
        """Paho holds a lock here that `publish` takes too, so this must take none of ours."""
        if reason.is_failure:
            self._refusals[mid] = str(reason)

    def _on_message(self, client: paho.Client, _: Any, message: paho.MQTTMessage) -> None:
        if obey := self._commands.get(message.topic):
            if not message.retain:  # One that was left on the broker would act at every start.
                obey(message.payload[:MAX_COMMAND_BYTES].decode(errors="replace"))
            return
        with self._retaining:
            if message.topic not in self._retained:
                if message.retain and message.payload:
                    client.publish(message.topic, retain=True)
            elif not message.payload:  # Another instance with this node's name took it for stale.
                self._send([message.topic])


def _is_settled(message: paho.MQTTMessageInfo) -> bool:
    with suppress(RuntimeError, ValueError):  # It was never sent.
        return message.is_published()
    return True
