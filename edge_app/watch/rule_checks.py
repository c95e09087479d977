"""Checks rules and lines against the cameras, models and outputs that there are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from edge_app.alerts.lines import Line
from edge_app.alerts.rulebook import Rulebook
from edge_app.alerts.rules import Rule
from edge_app.bundles.spec import ModelSpec
from edge_app.config import Config
from edge_app.core.errors import suggest
from edge_app.sources.address import is_address, parse_address

OUTPUT_NAMES = ("console", "screen", "gpio", "web", "mqtt", "webhook", "notify")

Entry = TypeVar("Entry", Rule, Line)


@dataclass(frozen=True)
class RuleChecker:
    config: Config
    specs: Mapping[str, ModelSpec]

    @property
    def object_labels(self) -> list[str]:
        return _labels_of(spec for spec in self.specs.values() if spec.task == "detect")

    def choices(self) -> dict[str, list[str]]:
        named = [pin.name for pin in self.config.gpio] + [to.name for to in self.config.notify]
        return {
            "cameras": [camera.title for camera in self.config.camera],
            "models": list(self.specs),
            "labels": _labels_of(self.specs.values()),
            "objects": self.object_labels,
            "outputs": list(dict.fromkeys([*OUTPUT_NAMES, *filter(None, named)])),
        }

    def rulebook(self, rules: Sequence[Rule] | None, lines: Sequence[Line]) -> Rulebook:
        """With no rules, the models' own. It has yet to be checked."""
        return Rulebook(
            [self._by_camera_name(r) for r in (self._default_rules() if rules is None else rules)],
            [self._by_camera_name(line) for line in lines],
            [spec.alert for spec in self.specs.values() if spec.alert],
        )

    def complaints(self, rulebook: Rulebook) -> list[str]:
        return [
            *twins("rules", [rule.name for rule in rulebook.rules]),
            *twins("lines", [line.name for line in rulebook.lines]),
            *(words for rule in rulebook.rules for words in self.about_rule(rule, rulebook.lines)),
            *(words for line in rulebook.lines for words in self.about_line(line)),
        ]

    def about_rule(self, rule: Rule, lines: Sequence[Line]) -> list[str]:
        choices = self.choices()
        heard = [self.specs[name] for name in rule.models if name in self.specs]
        # Only boxes can be on one another, or cross a line.
        needs_boxes = rule.without or rule.crosses
        labels = _labels_of(
            spec
            for spec in heard or self.specs.values()
            if spec.task == "detect" or not needs_boxes
        )
        known = {**choices, "labels": labels, "satisfied_by": labels, "without": choices["objects"]}
        keys = ("models", "labels", "satisfied_by", "without", "cameras", "outputs")
        found = [words for key in keys for words in _unknown(key, getattr(rule, key), known[key])]
        if rule.crosses:
            found += _unknown("crosses", [rule.crosses], [line.name for line in lines])
            crossed = next((line for line in lines if line.name == rule.crosses), None)
            if crossed and crossed.cameras:
                found += _unknown("cameras of its line", rule.cameras, crossed.cameras)
            if crossed and crossed.labels:
                found += _unknown("labels of its line", rule.labels, crossed.labels)
        return [f"Rule '{rule.name}': {words}" for words in found]

    def about_line(self, line: Line) -> list[str]:
        found = [
            *_unknown("labels", line.labels, self.object_labels),
            *_unknown("cameras", line.cameras, self.choices()["cameras"]),
            *([] if self.object_labels else ["it needs a detector."]),
        ]
        return [f"Line '{line.name}': {words}" for words in found]

    def _default_rules(self) -> list[Rule]:
        """Each hears its own model alone. Those after the first of a name take the model's too."""
        rules: dict[str, Rule] = {}
        for model, spec in self.specs.items():
            if alert := spec.alert:
                name = f"{alert.name}-{model}" if alert.name in rules else alert.name
                rules[name] = Rule(name=name, labels=alert.labels, models=[model])
        return list(rules.values())

    def _by_camera_name(self, entry: Entry) -> Entry:
        """A network camera may be given by its address, or by the start of it."""
        addresses = {
            camera.title: parse_address(text)
            for camera in self.config.camera
            if is_address(text := camera.source.get_secret_value())
        }
        names = []
        for given in entry.cameras:
            if is_address(given) and given not in addresses and "~" not in given.split("/")[2]:
                start = parse_address(given)
                exact = [n for n, a in addresses.items() if a.location == start.location]
                longer = [n for n, a in addresses.items() if a.location.startswith(start.location)]
                names += exact or longer or [str(start)]
            else:
                names.append(given)
        return entry.model_copy(update={"cameras": names})


def twins(kind: str, names: Iterable[str]) -> list[str]:
    return [
        f"Two {kind} are called '{name}'. Give each a name of its own."
        for name, count in Counter(names).items()
        if count > 1
    ]


def _labels_of(specs: Iterable[ModelSpec]) -> list[str]:
    return list(dict.fromkeys(label for spec in specs for label in spec.labels))


def _unknown(key: str, names: Iterable[str] | None, known: Collection[str]) -> Iterator[str]:
    for name in names or ():
        if name not in known:
            yield f"{key}: there is no '{name}'. {suggest(name, known) if known else ''}".strip()
