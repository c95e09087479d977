"""Typed settings from YAML, with errors that name the key and suggest the right one."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from edge_app.core.errors import WatchError, suggest
from edge_app.core.files import read_text


def as_list(value: object) -> list[Any]:
    """Let one item stand for a list of one."""
    return list(value) if isinstance(value, (list, tuple)) else [value]


Fraction = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[list[str], BeforeValidator(as_list)]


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

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        """Refuse unknown keys, and take the choices of a Literal in any letter case."""
        if not isinstance(given, dict):
            return given
        checked = {}
        for key, value in given.items():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
            kind = cls.model_fields[key].annotation
            choices = get_args(kind) if get_origin(kind) is Literal else ()
            checked[key] = next((c for c in choices if c.lower() == str(value).lower()), value)
        return checked


S = TypeVar("S", bound=Settings)


def parse(kind: type[S], values: Mapping[str, Any], origin: object) -> S:
    """Check `values` against `kind`. `origin` tells the user where they came from."""
    try:
        return kind.model_validate(dict(values))
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"]).lstrip(".")
        reason = first["msg"].removeprefix("Value error, ")
        # The validation error quotes its input, which may hold a password.
        raise WatchError(": ".join(filter(None, (str(origin), key, reason)))) from None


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
                raise yaml.MarkedYAMLError(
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
        raise WatchError(f"{path}, line {line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise WatchError(f"{path} is not valid YAML: {error}") from None
    if values is None:
        return {}
    if not isinstance(values, dict):
        raise WatchError(f"{path} must hold lines of the form 'key: value'.")
    return values
