"""What a configuration refers to, looked up and checked, before anything is opened."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from edge_app.alerts.rules import Rule
from edge_app.board.header import find_line
from edge_app.bundles.bundle import Bundle, open_bundle
from edge_app.config import Config
from edge_app.core.errors import WatchError, suggest
from edge_app.core.geometry import Size
from edge_app.sources import source_for
from edge_app.sources.base import Source
from edge_app.sources.demo import Demo

OUTPUT_NAMES = ("console", "screen", "gpio", "web", "mqtt", "webhook")


@dataclass(frozen=True)
class Plan:
    config: Config
    sources: dict[str, Source]
    bundles: dict[str, Bundle]
    rules: list[Rule]

    def rules_for(self, camera: str) -> list[Rule]:
        return [rule for rule in self.rules if not rule.cameras or camera in rule.cameras]

    def destinations(self) -> list[str]:
        """Where some rule's alerts will reach a person or a machine, in words."""
        config = self.config
        outputs = [(pin.name, f"pin {pin.pin}") for pin in config.gpio if pin.mode != "healthy"]
        others = {
            "screen": config.show and "the screen",
            "web": config.web and f"the page at {config.web.host}:{config.web.port}",
            "mqtt": config.mqtt and f"the MQTT broker at {config.mqtt.host}",
            "webhook": config.webhook and "the webhook",
        }
        outputs += [(name, words) for name, words in others.items() if words]
        return [words for name, words in outputs if any(rule.fires(name) for rule in self.rules)]


def make_plan(config: Config) -> Plan:
    if not config.camera:
        raise WatchError("No camera was named. Try --camera 0, or --camera demo.")
    _refuse_twins("cameras", [camera.title for camera in config.camera])
    sources = {
        camera.title: source_for(
            camera.source, Size(camera.width, camera.height), camera.frames_per_second
        )
        for camera in config.camera
    }
    for source in sources.values():
        if isinstance(source, Demo):
            source.repeats = config.web is not None  # Nine seconds is too short to open a page in.
    _protect_inputs(config)
    _refuse_twins("pins", [str(find_line(pin.pin) or pin.pin) for pin in config.gpio])
    opened = [open_bundle(model.bundle) for model in config.model]
    _refuse_twins("models", [bundle.name for bundle in opened])

    rules = config.rules
    if rules is None:
        alerts = (bundle.spec.alert for bundle in opened if bundle.spec.alert)
        rules = list({alert.name: Rule(**alert.model_dump()) for alert in alerts}.values())
    _refuse_twins("rules", [rule.name for rule in rules])
    labels = [label for bundle in opened for label in bundle.spec.labels]
    outputs = [*OUTPUT_NAMES, *(pin.name for pin in config.gpio)]
    for rule in rules:
        _check_names(rule, "labels", rule.labels, labels)
        _check_names(rule, "cameras", rule.cameras, sources)
        _check_names(rule, "outputs", rule.outputs or (), outputs)
    return Plan(config, sources, {bundle.name: bundle for bundle in opened}, rules)


def _refuse_twins(kind: str, names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise WatchError(f"Two {kind} are called '{name}'. Give each a name of its own.")


def _check_names(rule: Rule, key: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise WatchError(
                f"Rule '{rule.name}': {key}: there is no '{name}'. {suggest(name, known)}"
            )


def _protect_inputs(config: Config) -> None:
    for camera in config.camera:
        source = Path(camera.source).expanduser().resolve()
        for flag, target in (("--save", config.save), ("--results", config.results)):
            is_input = target and source.exists() and target.resolve() == source
            holds_input = target and source.is_file() and target.resolve() == source.parent
            if is_input or holds_input:
                raise WatchError(f"{flag} {target} would overwrite the source. Name another place.")
