"""What a configuration refers to, looked up and checked, before anything is opened."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_app.alerts.rules import Rule
from edge_app.board.header import find_line
from edge_app.bundles.bundle import Bundle, open_bundle
from edge_app.config import Config
from edge_app.core.errors import WatchError, suggest
from edge_app.sources import source_for
from edge_app.sources.address import is_address, parse_address
from edge_app.sources.base import Source
from edge_app.sources.demo import Demo

log = logging.getLogger(__name__)

OUTPUT_NAMES = ("console", "screen", "gpio", "web", "mqtt", "webhook")


@dataclass(frozen=True)
class Plan:
    config: Config
    sources: dict[str, Source]
    bundles: dict[str, Bundle]
    rules: list[Rule]

    def rules_for(self, camera: str) -> list[Rule]:
        return [rule for rule in self.rules if not rule.cameras or camera in rule.cameras]

    @property
    def object_labels(self) -> list[str]:
        specs = [bundle.spec for bundle in self.bundles.values() if bundle.spec.task == "detect"]
        return [label for spec in specs for label in spec.labels]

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
    opened_sources = [source_for(camera) for camera in config.camera]
    _refuse_twins("cameras", [camera.title for camera in config.camera])
    sources = {camera.title: source for camera, source in zip(config.camera, opened_sources)}
    for source in sources.values():
        if isinstance(source, Demo):
            source.repeats = config.web is not None  # Nine seconds is too short to open a page in.
    _protect_inputs(config)
    _refuse_twins("pins", [str(find_line(pin.pin) or pin.pin) for pin in config.gpio])
    opened = [open_bundle(model.bundle) for model in config.model]
    _refuse_twins("models", [bundle.name for bundle in opened])

    bundles = {bundle.name: bundle for bundle in opened}
    rules = _default_rules(opened) if config.rules is None else config.rules
    rules = [_with_camera_names(rule, config) for rule in rules]
    _refuse_twins("rules", [rule.name for rule in rules])
    outputs = [*OUTPUT_NAMES, *(pin.name for pin in config.gpio)]
    for rule in rules:
        _check_names(rule, "models", rule.models, bundles)
        _check_labels(rule, [bundles[name] for name in rule.models or bundles])
        _check_names(rule, "cameras", rule.cameras, sources)
        _check_names(rule, "outputs", rule.outputs or (), outputs)
    plan = Plan(config, sources, bundles, rules)
    for rule in (rule for rule in rules if rule.without):  # Only boxes can be on one another.
        _check_names(rule, "without", [*rule.without, *rule.labels], plan.object_labels)
    return plan


def _default_rules(bundles: Sequence[Bundle]) -> list[Rule]:
    """Each listens to its own model alone. Those after the first of a name take the model's too."""
    rules: dict[str, Rule] = {}
    for bundle in bundles:
        if alert := bundle.spec.alert:
            name = f"{alert.name}-{bundle.name}" if alert.name in rules else alert.name
            rules[name] = Rule(name=name, labels=alert.labels, models=[bundle.name])
    return list(rules.values())


def _with_camera_names(rule: Rule, config: Config) -> Rule:
    """A rule may give a network camera by its address, or by the start of it."""
    addresses = {
        camera.title: parse_address(text)
        for camera in config.camera
        if is_address(text := camera.source.get_secret_value())
    }
    names = []
    for given in rule.cameras:
        if is_address(given) and given not in addresses and "~" not in given.split("/")[2]:
            start = parse_address(given)
            exact = [n for n, address in addresses.items() if address.location == start.location]
            longer = [n for n, a in addresses.items() if a.location.startswith(start.location)]
            names += exact or longer or [str(start)]
        else:
            names.append(given)
    return rule.model_copy(update={"cameras": names})


def _check_labels(rule: Rule, bundles: Sequence[Bundle]) -> None:
    _check_names(rule, "labels", rule.labels, [n for bundle in bundles for n in bundle.spec.labels])
    for label in () if rule.models else rule.labels:
        if len(owners := [bundle.name for bundle in bundles if label in bundle.spec.labels]) > 1:
            log.warning(
                "Rule '%s' hears '%s' from %s. Its key `models` can choose between them.",
                *(rule.name, label, " and ".join(owners)),
            )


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
        text = camera.source.get_secret_value()
        if is_address(text):
            continue
        source = Path(text).expanduser().resolve()
        for flag, target in (("--save", config.save), ("--results", config.results)):
            is_input = target and source.exists() and target.resolve() == source
            holds_input = target and source.is_file() and target.resolve() == source.parent
            if is_input or holds_input:
                raise WatchError(f"{flag} {target} would overwrite the source. Name another place.")
