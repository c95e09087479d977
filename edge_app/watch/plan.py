"""What a configuration refers to, looked up and checked, before anything is opened."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_app.alerts.rulebook import Rulebook
from edge_app.alerts.rules import Rule
from edge_app.board.header import find_line
from edge_app.bundles.bundle import Bundle, open_bundle
from edge_app.config import Config
from edge_app.core.errors import WatchError
from edge_app.sources import source_for
from edge_app.sources.address import is_address
from edge_app.sources.base import Source
from edge_app.sources.demo import Demo
from edge_app.watch.rule_checks import RuleChecker, twins

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    config: Config
    sources: dict[str, Source]
    bundles: dict[str, Bundle]
    checker: RuleChecker
    rulebook: Rulebook
    """The configuration's, without the page's edits."""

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
        for number, person in enumerate(config.notify, 1):
            words = f"the notification {person.name or number}"
            outputs += [("notify", words), (person.name or "notify", words)]
        rules = self.rulebook.rules
        return list({words: 0 for name, words in outputs if any(r.fires(name) for r in rules)})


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
    _refuse_twins("notifications", [person.name for person in config.notify if person.name])
    checker = RuleChecker(config, {name: bundle.spec for name, bundle in bundles.items()})
    rulebook = checker.rulebook(config.rules, config.lines)
    if complaints := checker.complaints(rulebook):
        raise WatchError(complaints[0])
    for rule in rulebook.rules:
        _warn_of_shared_labels(rule, opened)
    return Plan(config, sources, bundles, checker, rulebook)


def _warn_of_shared_labels(rule: Rule, bundles: Sequence[Bundle]) -> None:
    for label in () if rule.models else rule.labels:
        if len(owners := [bundle.name for bundle in bundles if label in bundle.spec.labels]) > 1:
            log.warning(
                "Rule '%s' hears '%s' from %s. Its key `models` can choose between them.",
                *(rule.name, label, " and ".join(owners)),
            )


def _refuse_twins(kind: str, names: list[str]) -> None:
    if complaints := twins(kind, names):
        raise WatchError(complaints[0])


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
