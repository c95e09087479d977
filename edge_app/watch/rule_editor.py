"""The one owner of the rules in force: the configuration's, under the edits made on the page.

The configuration file is never written, since root reads the service's to grant pins. Edits are an
overlay in the state folder, which holds just the rules and lines that differ, by name.
"""

from __future__ import annotations

import json
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Optional

from pydantic import Field, ValidationError

from edge_app.alerts.lines import Line
from edge_app.alerts.rulebook import Rulebook
from edge_app.alerts.rules import Rule
from edge_app.config import Config
from edge_app.core.errors import WatchError
from edge_app.core.files import atomic_path, read_text, short_hash
from edge_app.core.schema import Settings, complaints_in
from edge_app.outputs.controls import InvalidRulesError, StaleRulesError
from edge_app.watch.rule_checks import Entry, RuleChecker

log = logging.getLogger(__name__)

MAX_ENTRIES = 200


class _Edit(Settings):
    rules: Optional[list[Rule]] = Field(None, max_length=MAX_ENTRIES)
    lines: Optional[list[Line]] = Field(None, max_length=MAX_ENTRIES)
    revision: Optional[str] = None
    edited: Any = None


class _Overlay(Settings):
    """None stands for one of the configuration's that was removed."""

    rules: dict[str, Optional[Rule]] = {}
    lines: dict[str, Optional[Line]] = {}


class RuleEditor:
    """Safe in any thread. The loop notices a new `current`, and passes it on."""

    def __init__(
        self, checker: RuleChecker, written: Rulebook, on_change: Callable[[], None] = lambda: None
    ) -> None:
        self.current = self._written = written
        self._checker = checker
        self._on_change = on_change
        self._path = _overlay_path(checker.config)
        self._overlay = _Overlay()
        self._overlay_problem = self._file_problem = ""
        self._lock = threading.Lock()
        try:
            if self._path and self._path.exists():
                self._overlay = _Overlay.model_validate_json(read_text(self._path))
            self._apply()
        except (WatchError, OSError, ValidationError):
            self._overlay_problem = (
                f"The page's edits in {self._path} cannot be read, so they do not apply."
            )
            log.warning(self._overlay_problem)

    @property
    def problem(self) -> str:
        return self._file_problem or self._overlay_problem

    @property
    def edited(self) -> list[str]:
        return [*self._overlay.rules, *self._overlay.lines]

    def as_json(self) -> dict[str, Any]:
        current = self.current
        return {**current.as_json(), "revision": current.revision, "edited": self.edited}

    def choices(self) -> dict[str, list[str]]:
        return self._checker.choices()

    def save(self, document: object) -> None:
        try:
            edit = _Edit.model_validate({"rules": document} if type(document) is list else document)
        except ValidationError as error:
            raise InvalidRulesError("\n".join(complaints_in(error))) from None
        with self._lock:
            self._check_revision(edit.revision)
            wanted = self._checker.rulebook(
                self.current.rules if edit.rules is None else edit.rules,
                self.current.lines if edit.lines is None else edit.lines,
            )
            if complaints := self._checker.complaints(wanted):
                raise InvalidRulesError("\n".join(complaints))
            rules = _differences(self._written.rules, wanted.rules)
            self._keep(_Overlay(rules=rules, lines=_differences(self._written.lines, wanted.lines)))

    def reset(self, revision: str | None) -> None:
        with self._lock:
            self._check_revision(revision)
            self._keep(_Overlay())

    def reread(self, load: Callable[[], Config]) -> None:
        """Take the file's rules and lines anew. If they are wrong, the present ones stay."""
        with self._lock:
            try:
                config = load()
                written = self._checker.rulebook(config.rules, config.lines)
                if complaints := self._checker.complaints(written):
                    raise WatchError(" ".join(complaints))
            except WatchError as error:
                self._file_problem = f"The file's rules were not taken. {error}"
                log.warning(self._file_problem)
                return
            self._written, self._file_problem = written, ""
            log.info("The rules have been read again.")
            self._apply()

    def _check_revision(self, revision: str | None) -> None:
        if revision not in (None, self.current.revision):
            raise StaleRulesError("Someone else has changed the rules. Load them again.")

    def _keep(self, overlay: _Overlay) -> None:
        assert self._path, "only the page edits"
        try:
            with atomic_path(self._path) as draft:
                draft.write_text(json.dumps(overlay.as_json(), indent=1), encoding="utf-8")
        except OSError as error:
            raise WatchError(f"Cannot write {self._path}: {error.strerror}.") from error
        self._overlay = overlay
        self._apply()

    def _apply(self) -> None:
        """An edit that no longer fits, as after a camera is renamed, gives way to the file's."""
        checker, written, overlay = self._checker, self._written, self._overlay
        misfits: list[str] = []
        lines = _merged(written.lines, overlay.lines, checker.about_line, misfits)
        rules = _merged(
            written.rules, overlay.rules, lambda r: checker.about_rule(r, lines), misfits
        )
        self._overlay_problem = " ".join(misfits) and (
            f"An edit from the page no longer fits, and does not apply. {' '.join(misfits)}"
        )
        if misfits:
            log.warning(self._overlay_problem)
        elif self.edited:
            log.info("Edits from the page replace the configuration's %s.", ", ".join(self.edited))
        self.current = replace(written, rules=rules, lines=lines)
        self._on_change()


def _overlay_path(config: Config) -> Path | None:
    """One for each configuration file; or, with none, for each command line that has a page."""
    if not (config.origin or config.web):
        return None
    unfiled = [c.title for c in config.camera], [m.bundle for m in config.model], config.rules
    return config.state_folder / f"rules-{short_hash(config.origin or repr(unfiled))}.json"


def _differences(written: Sequence[Entry], wanted: Sequence[Entry]) -> dict[str, Entry | None]:
    names = {entry.name for entry in wanted}
    return {
        **{entry.name: None for entry in written if entry.name not in names},
        **{entry.name: entry for entry in wanted if entry not in written},
    }


def _merged(
    written: Sequence[Entry],
    edits: dict[str, Entry | None],
    complaints_about: Callable[[Entry], list[str]],
    misfits: list[str],
) -> list[Entry]:
    entries: dict[str, Entry | None] = {entry.name: entry for entry in written}
    for name, entry in edits.items():
        if complaints := complaints_about(entry) if entry else []:
            misfits += complaints
        else:
            entries[name] = entry
    kept = [entry for entry in entries.values() if entry]
    misfits += [words for entry in kept for words in complaints_about(entry)]
    return kept
