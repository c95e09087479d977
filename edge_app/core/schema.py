"""Typed settings from YAML, with errors that name the key and suggest the right one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Optional, TypeVar, get_args, get_origin

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)

from edge_app.core.errors import WatchError, suggest
from edge_app.core.files import read_text

_QUOTED = re.compile(r"""['"](.*?)['"](?=$|[ ,])""")
_SYNTAX = {*":,[]{}`", "\\t", "<stream end>", "<block end>"}
_QUOTING_ADVICE = ". Indent with spaces, and put quotes round a value with signs such as * ! @ or :"


def as_list(value: object) -> list[Any]:
    """Let one item stand for a list of one."""
    return list(value) if isinstance(value, (list, tuple)) else [value]


def is_off(value: object) -> bool:
    return value is None or str(value).strip().lower() in ("", "false", "off", "no", "none")


def is_on(value: object) -> bool:
    return str(value).strip().lower() in ("true", "on", "yes")


def _as_path(value: object) -> object:
    """A Path object is taken at its word; text may be a switch."""
    if not isinstance(value, Path):
        if is_off(value):
            return None
        if is_on(value):
            raise ValueError("it takes the name of a file or a folder")
    return os.path.expanduser(value) if isinstance(value, (str, Path)) else value


def revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


Fraction = Annotated[float, Field(ge=0, le=1)]
OptionalPath = Annotated[Optional[Path], BeforeValidator(_as_path)]
Secret = Annotated[
    SecretStr,
    BeforeValidator(lambda given: str(given) if isinstance(given, (int, Path)) else given),
]
Names = Annotated[list[str], BeforeValidator(as_list)]
Language = Literal["en", "zh"]
Message = Annotated[
    dict[Language, Annotated[str, Field(min_length=1, max_length=200)]],
    BeforeValidator(lambda given: given if isinstance(given, dict) else {"en": given}),
    Field(min_length=1),
]
"""Words for people, by language. A bare text, in whatever language, is shown in both."""


def in_language(message: Message, language: Language) -> str:
    return message.get(language) or next(iter(message.values()))


class Settings(BaseModel):
    """Settings that cannot change and that refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        protected_namespaces=(),
        defer_build=True,
    )

    def as_json(self) -> dict[str, Any]:
        """The keys that differ from their defaults, as a file would give them."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        """Refuse unknown keys, give an empty one its default, and take choices in any case."""
        if not isinstance(given, dict):
            return given
        checked = {}
        for key, value in given.items():
            if key not in cls.model_fields:
                raise ValueError(_unknown_key(str(key), value, cls.model_fields))
            kind = cls.model_fields[key].annotation
            if value is None and type(None) not in get_args(kind) and get_origin(kind) is not list:
                continue
            choices = get_args(kind) if get_origin(kind) is Literal else ()
            checked[key] = next((c for c in choices if c.lower() == str(value).lower()), value)
        return checked


def _unknown_key(key: str, value: object, known: Iterable[str]) -> str:
    """In braces, YAML takes what follows a comma in a password for a key. That is not shown."""
    advice = suggest(key, known)
    if re.fullmatch(r"[\w -]+", key) and (value is not None or advice.startswith("Did")):
        return f"unknown key '{key}'. {advice}"
    return "there is an unknown key. Put quotes round a value that holds a comma or a colon."


S = TypeVar("S", bound=Settings)


def parse(kind: type[S], values: Mapping[str, Any], origin: object) -> S:
    """Check `values` against `kind`. `origin` tells the user where they came from."""
    try:
        return kind.model_validate(dict(values))
    except ValidationError as error:
        # The validation error quotes its input, which may hold a password.
        raise WatchError(f"{origin}: {complaints_in(error)[0]}") from None


def complaints_in(error: ValidationError) -> list[str]:
    """Each as the key, and what is wrong with it."""
    complaints = []
    for found in error.errors():
        key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in found["loc"]).lstrip(".")
        reason = found["msg"].removeprefix("Value error, ")
        if found["type"] == "missing" or (
            found["type"] in ("too_short", "string_too_short") and not found["input"]
        ):
            reason = "this needs a value"
        complaints.append(f"{key}: {reason}" if key else reason)
    return complaints


class _RepeatedKeyError(yaml.MarkedYAMLError):
    pass


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last.

    Values stay text until their setting gives them a type. YAML's own guesses would turn a label
    `no` into False, and a password 0123 into 83.
    """

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in guesses if tag.endswith((":null", ":merge"))]
        for first, guesses in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _RepeatedKeyError(
                    problem=f"the key '{key.value}' appears twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    """The keys of a YAML file. An empty file has none."""
    try:
        values = yaml.load(read_text(path), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        problem = str(error.problem)
        if not isinstance(error, _RepeatedKeyError):  # What PyYAML quotes may be a password.
            problem = _QUOTED.sub(lambda m: m[0] if m[1] in _SYNTAX else "...", problem)
            problem += _QUOTING_ADVICE
        raise WatchError(f"{path}, line {line}: not valid YAML: {problem}.") from None
    except (yaml.YAMLError, ValueError):
        raise WatchError(f"{path} is not valid YAML. Look for a stray character or tag.") from None
    if values is None:
        return {}
    if not isinstance(values, dict):
        raise WatchError(f"{path} must hold lines of the form 'key: value'.")
    return values
