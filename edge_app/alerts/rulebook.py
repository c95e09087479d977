"""The rules and the lines that are in force."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from edge_app.alerts.lines import Line
from edge_app.alerts.rules import Rule
from edge_app.bundles.spec import DefaultAlert
from edge_app.core.files import short_hash
from edge_app.core.schema import Message


@dataclass(frozen=True)
class Rulebook:
    """It never changes. After an edit, each part of the app is given a new one."""

    rules: Sequence[Rule] = ()
    lines: Sequence[Line] = ()
    default_alerts: Sequence[DefaultAlert] = ()
    """The bundles' own, for their messages."""

    def for_camera(self, camera: str) -> Rulebook:
        lines = [line for line in self.lines if camera in (line.cameras or [camera])]
        names = {None, *(line.name for line in lines)}
        rules = [r for r in self.rules if camera in (r.cameras or [camera]) and r.crosses in names]
        return replace(self, rules=rules, lines=lines)

    def message_of(self, rule: Rule) -> Message | None:
        """A rule on just the labels that a bundle alerts on has that bundle's words by default."""
        alike = (a.message for a in self.default_alerts if set(a.labels) == set(rule.labels))
        return rule.message or next(alike, None)

    def as_json(self) -> dict[str, list[dict[str, Any]]]:
        """As the configuration would give them."""
        return {
            "rules": [rule.as_json() for rule in self.rules],
            "lines": [line.as_json() for line in self.lines],
        }

    @property
    def revision(self) -> str:
        return short_hash(json.dumps(self.as_json()))
