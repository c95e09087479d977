"""The configuration. Each command-line flag is a key of the same name."""

from __future__ import annotations

import ipaddress
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Optional

import platformdirs
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PrivateAttr,
    SecretStr,
    field_validator,
    model_validator,
)

from edge_app.alerts.lines import Line
from edge_app.alerts.rules import Rule
from edge_app.core.schema import (
    Fraction,
    Language,
    OptionalPath,
    Secret,
    Settings,
    as_list,
    is_off,
    is_on,
    parse,
    read_yaml,
)
from edge_app.runtime.target import EngineSettings
from edge_app.sources.settings import CameraSettings

PASSWORD_VARIABLE = "AIPRO_WATCH_WEB_PASSWORD"
MIN_PASSWORD_LENGTH = 8


def _short_for(key: str, *, may_be_off: bool = True) -> BeforeValidator:
    """Let a bare value stand for a map with just `key`, and `false` for no map at all."""

    def expand(given: object) -> object:
        if may_be_off and is_on(given):
            raise ValueError(f"it cannot just be turned on: give its {key}")
        return None if may_be_off and is_off(given) else _expand(key, given)

    return BeforeValidator(expand)


def _each_short_for(key: str) -> BeforeValidator:
    """The same, for a list or for one item."""
    return BeforeValidator(
        lambda given: [] if is_off(given) else [_expand(key, item) for item in as_list(given)]
    )


def _expand(key: str, given: object) -> object:
    return given if given is None or isinstance(given, (dict, Settings)) else {key: given}


_OR_OFF = BeforeValidator(lambda given: None if is_off(given) else given)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _path_as_text(given: object) -> object:
    return os.fspath(given) if isinstance(given, os.PathLike) else given


class ModelSettings(Settings):
    bundle: Annotated[str, BeforeValidator(_path_as_text)] = Field(
        description="A built-in model's name, or a bundle's folder."
    )
    min_score: Optional[Fraction] = Field(
        None, description="As the key of that name, for this model."
    )
    per_second: Optional[PositiveFloat] = Field(
        None, description="The most frames a second that it looks at."
    )


class PinSettings(Settings):
    pin: str = Field(description="A physical header pin, gpiochipN:LINE, or sysfs:NUMBER.")
    name: str = Field("gpio", description="What a rule's outputs call it.")
    mode: Literal["steady", "blink", "beep", "healthy"] = Field(
        "steady",
        description="steady or blink during an alert; beep for each event; healthy while watching.",
    )
    pulse_seconds: PositiveFloat = Field(0.25, description="The length of a beep or a blink.")
    active_high: bool = Field(
        True, description="False for a relay or buzzer that a low level turns on."
    )


class WebSettings(Settings):
    listen: str = Field(
        "8080", description="[HOST:]PORT. The host is 127.0.0.1 unless it is given."
    )
    password: Optional[Secret] = Field(
        default_factory=lambda: os.environ.get(PASSWORD_VARIABLE) or None,
        validate_default=True,
        description="Needed on any address but loopback.",
    )
    certificate_file: OptionalPath = Field(None, description="A PEM certificate, for TLS.")
    key_file: OptionalPath = Field(None, description="Its key, unless it is in the same file.")

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]") or "127.0.0.1"

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])

    @model_validator(mode="after")
    def _check(self) -> WebSettings:
        if not re.fullmatch(r"([^\s@/]*:)?[0-9]{1,5}", self.listen) or self.port > 65535:
            raise ValueError("its address is not of the form [HOST:]PORT")
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs a certificate_file")
        if self.password is not None and len(self.password) < MIN_PASSWORD_LENGTH:
            raise ValueError(f"its password needs at least {MIN_PASSWORD_LENGTH} characters")
        if not self.password and not is_loopback(self.host):
            raise ValueError(
                f"others can reach {self.host}, so it needs a password. Set {PASSWORD_VARIABLE}, "
                "or 'password' under 'web'."
            )
        return self


class EventSettings(Settings):
    enabled: bool = Field(True, description="False keeps no history.")
    folder: OptionalPath = Field(None, description="Where events.sqlite is.")
    snapshots: Literal["pixelated", "plain", "none"] = Field(
        "pixelated", description="The picture kept with each event."
    )
    clips: bool = Field(False, description="Keep a few seconds of video with each event.")
    clean_frames: bool = Field(
        False, description="Keep each event's whole frame, faces and all, to train on."
    )
    keep_days: PositiveFloat = Field(30, description="Older events are deleted.")
    max_megabytes: PositiveFloat = Field(
        500, description="Beyond this the oldest events are deleted."
    )
    min_free_megabytes: NonNegativeFloat = Field(
        200, description="With less free, snapshots make way."
    )

    @field_validator("snapshots", mode="before")
    @classmethod
    def _read_switch(cls, given: object) -> object:
        return "none" if is_off(given) else "pixelated" if is_on(given) else given

    @model_validator(mode="after")
    def _check_pictures(self) -> EventSettings:
        if (self.clips or self.clean_frames) and not self.enabled:
            raise ValueError("clips and clean_frames need the history to be enabled")
        return self


Topic = Annotated[str, Field(pattern=r"^[^#+\x00$][^#+\x00]*$")]


class MqttSettings(Settings):
    host: str = Field(
        pattern=r"^[^\s/@:]+$|^[0-9a-fA-F:]+$",
        description="The broker's name or address, without a port.",
    )
    port: Optional[int] = Field(None, gt=0, lt=65536, description="1883, or 8883 with TLS.")
    username: Optional[str] = Field(None, description="The login.")
    password: Optional[Secret] = Field(None, description="Its password.")
    tls: bool = Field(False, description="Encrypt, and check the broker's certificate.")
    ca_file: OptionalPath = Field(
        None, description="The authority to trust, in place of the system's."
    )
    certificate_file: OptionalPath = Field(None, description="A client certificate.")
    key_file: OptionalPath = Field(None, description="Its key.")
    prefix: Topic = Field("aipro-watch", description="The first level of every topic.")
    node: Optional[str] = Field(None, description="The second level; the host name if unset.")
    discovery_prefix: Annotated[Optional[Topic], _OR_OFF] = Field(
        "homeassistant", description="Home Assistant's; null for no discovery."
    )
    snapshots: bool = Field(True, description="Publish each camera's last snapshot.")

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.certificate_file)


class WebhookSettings(Settings):
    url: Secret = Field(description="Each event is posted here, as JSON.")
    headers: dict[str, Secret] = Field({}, description="Such as Authorization.")

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: SecretStr) -> SecretStr:
        if not re.fullmatch(r"https?://[^\s/?#]+[!-~]*", url.get_secret_value()):
            raise ValueError(
                "it must be an http:// or https:// address, with any spaces percent-encoded"
            )
        return url


class NotifySettings(Settings):
    url: Secret = Field(description="An Apprise URL.")
    name: Optional[str] = Field(
        None, min_length=1, description="What a rule's outputs call it, besides `notify`."
    )
    lost_seconds: NonNegativeFloat = Field(
        60, description="A camera that is at fault for this long is notified; 0 never is."
    )


def _rules_or_none(given: object) -> object:
    return None if given is None else [] if is_off(given) else as_list(given)


class Config(EngineSettings):
    _origin: Optional[str] = PrivateAttr(None)

    camera: Annotated[list[CameraSettings], _each_short_for("source")] = Field(
        [], description="The sources."
    )
    model: Annotated[list[ModelSettings], _each_short_for("bundle")] = Field(
        default_factory=lambda: [ModelSettings(bundle="mask")],
        min_length=1,
        description="The models.",
    )
    every_frame: bool = Field(False, description="No dropped frames, motion gating or rate limit.")
    motion: Optional[bool] = Field(
        None, description="Skip frames where nothing moves; on for live cameras if unset."
    )
    rules: Annotated[Optional[list[Rule]], BeforeValidator(_rules_or_none)] = Field(
        None, description="In place of the models' own rules."
    )
    lines: Annotated[list[Line], BeforeValidator(lambda given: _rules_or_none(given) or [])] = (
        Field([], description="Lines to count tracks across.")
    )
    gpio: Annotated[list[PinSettings], _each_short_for("pin")] = Field(
        [], description="The pins to drive."
    )
    show: Optional[bool] = Field(
        None, description="A window; on where there is a display if unset."
    )
    save: OptionalPath = Field(
        None, description="An annotated video, picture, or folder of pictures."
    )
    results: OptionalPath = Field(
        None, description="JSON Lines, one for each frame analysed; - is standard output."
    )
    web: Annotated[Optional[WebSettings], _short_for("listen")] = Field(
        None, description="The page and the API."
    )
    events: Annotated[Optional[EventSettings], _short_for("enabled", may_be_off=False)] = Field(
        None, description="The history; kept for live cameras if unset."
    )
    mqtt: Annotated[Optional[MqttSettings], _short_for("host")] = Field(
        None, description="The broker."
    )
    webhook: Annotated[Optional[WebhookSettings], _short_for("url")] = Field(
        None, description="The webhook."
    )
    notify: Annotated[list[NotifySettings], _each_short_for("url")] = Field(
        [], description="Where to tell people."
    )
    language: Language = Field("en", description="Of notifications.")

    @property
    def origin(self) -> str | None:
        """The path of the file that it was read from, if any."""
        return self._origin

    @property
    def state_folder(self) -> Path:
        """Where the history, the page's edits and its logins are kept."""
        named = (self.events and self.events.folder) or os.environ.get("AIPRO_WATCH_STATE")
        return Path(named or platformdirs.user_data_path("aipro-watch"))


def service_config() -> Path | None:
    """On a board, the service's configuration, which `doctor` and `events` take by default."""
    named = os.environ.get("AIPRO_WATCH_CONFIG")
    return Path(named) if named else None


def load_config(
    path: Path | None, flags: Mapping[str, Any], origin: str = "command line"
) -> Config:
    """The file's settings, with `flags` on top. A bundle may be named from the file's folder."""
    keys = read_yaml(path) if path else {}
    if (
        isinstance(flags.get("web"), (str, int))
        and isinstance(keys.get("web"), dict)
        and not is_off(flags["web"])
    ):
        flags = {**flags, "web": {**keys["web"], "listen": flags["web"]}}
    written = parse(Config, {key: value for key, value in keys.items() if key not in flags}, path)
    if path:
        beside = {
            m.bundle: str(path.parent / m.bundle)
            for m in written.model
            if (path.parent / m.bundle).exists()
        }
        keys["model"] = [
            m.model_copy(update={"bundle": beside.get(m.bundle, m.bundle)}) for m in written.model
        ]
    config = parse(Config, {**keys, **flags}, origin)
    config._origin = str(path.absolute()) if path else None
    return config
