"""Sets keys in the service's configuration, and keeps all else, comments too, as it was.

It needs ruamel.yaml, so on the board it runs under the release's own Python:
python -m deploy.settings < {"text": ..., "keys": ..., "defaults": ...}
"""

from __future__ import annotations

import io
import json
import sys
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.resolver import VersionedResolver

from deploy.errors import PushError


class _AsWritten(VersionedResolver):
    """Values stay text, as they do for the app, or a password 0123 would be written back as 123."""

    def add_version_implicit_resolver(self, version: Any, tag: Any, *pattern: Any) -> None:
        if str(tag).endswith((":null", ":merge")):
            super().add_version_implicit_resolver(version, tag, *pattern)


def with_keys(
    text: str, keys: dict[str, Any], defaults: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """The new text, and those of `defaults` that were set because the text lacked them."""
    yaml = YAML()
    yaml.Resolver, yaml.preserve_quotes, yaml.width = _AsWritten, True, 4096
    try:
        values = yaml.load(text)
    except YAMLError as error:  # Its text quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        line = f", at line {mark.line + 1}" if mark else ""
        raise PushError(f"The configuration is not valid YAML{line}.") from None
    comments = text.rstrip("\n") + "\n" if values is None else ""
    values = CommentedMap() if values is None else values
    if not isinstance(values, dict):
        raise PushError("The configuration must hold lines of the form 'key: value'.")
    defaults = {key: value for key, value in defaults.items() if key not in values}
    if not (defaults or keys):
        return text, {}
    for key, value in (*defaults.items(), *keys.items()):
        _set(values, key, value)
    written = io.StringIO()
    yaml.dump(values, written)
    return comments + written.getvalue(), defaults


def _set(values: dict[str, Any], key: str, value: Any) -> None:
    if key == "web" and value and isinstance(values.get(key), dict):  # It keeps its password.
        values[key].update(value if isinstance(value, dict) else {"listen": value})
    else:
        values[key] = json.dumps(value) if isinstance(value, bool) else value


if __name__ == "__main__":
    try:
        print(json.dumps(with_keys(**json.load(sys.stdin))))
    except PushError as refusal:
        sys.exit(str(refusal))
