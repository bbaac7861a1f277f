"""The base of every block of a spec."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

HUB_PREFIX = "hf:"

# Without braces only at the start, since a $ may well be part of a name.
_VARIABLE = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}|\A\$(?P<leading>[A-Za-z_]\w*)")
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def _rename_bounds(schema: Any) -> None:
    """pydantic leaves a bound that follows a validator under its own name, which JSON Schema does not know."""
    if isinstance(schema, dict):
        if schema.get("type") in ("integer", "number"):
            schema |= {usual: schema.pop(name) for name, usual in _BOUNDS.items() if name in schema}
        schema = list(schema.values())
    for inner in schema if isinstance(schema, list) else ():
        _rename_bounds(inner)


class Settings(BaseModel):
    """Settings never change, and an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, json_schema_extra=_rename_bounds
    )

    advice: ClassVar[Mapping[str, str]] = {}
    """For keys that users are likely to bring from elsewhere, what to do instead."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, content: Any) -> Any:
        for key in content if isinstance(content, dict) else ():
            if key not in cls.model_fields:
                raise key_error(str(key), f"unknown key; {cls.advice.get(key) or suggest(str(key), cls.model_fields)}")
        return content


def key_error(key: str, message: str) -> PydanticCustomError:
    """Return a fault that a validator of a whole block reports at one of its keys."""
    return PydanticCustomError("key", "{message}", {"key": key, "message": message})


def suggest(word: str, known: Iterable[str]) -> str:
    names = list(known)
    nearest = difflib.get_close_matches(word.lower(), names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"the known ones are {', '.join(names)}"


def _not_boolean(value: Any) -> Any:
    # YAML reads `yes` and `on` as true, which pydantic would take for 1.
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}")
    return value


def _value_of(variable: re.Match[str]) -> str:
    name = variable["name"] or variable["leading"]
    if value := os.environ.get(name) or variable["default"]:
        return value
    raise ValueError(
        f"the environment variable {name} is {'empty' if name in os.environ else 'not set'}; "
        f"set it, or give a default as in ${{{name}:-data}}"
    )


def _anchor(path: str, info: ValidationInfo) -> str:
    path = _VARIABLE.sub(_value_of, path)
    if "\0" in path:
        raise ValueError("holds a NUL character, which no path can")
    if "://" in path:
        if urlsplit(path).password:
            raise ValueError("holds a password, which would reach logs and manifests; give it in the environment")
        if path.startswith("file://"):
            return os.path.normpath(path.removeprefix("file://"))
        return path if path.startswith(("http://", "https://")) else path.rstrip("/")
    folder = (info.context or {}).get("folder", os.getcwd())
    return os.path.normpath(os.path.join(folder, os.path.expanduser(path)))


def _anchor_unless_on_hub(path: str, info: ValidationInfo) -> str:
    path = _VARIABLE.sub(_value_of, path)
    return HUB_PREFIX + path[len(HUB_PREFIX) :].strip("/ ") if path.startswith(HUB_PREFIX) else _anchor(path, info)


def _as_list(paths: Any) -> Any:
    return [paths] if isinstance(paths, str) else paths


Text = Annotated[str, Field(min_length=1)]
Integer = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean)]
Location = Annotated[str, Field(min_length=1), AfterValidator(_anchor)]
"""A URL, or a path that is made absolute from the spec's folder. It may have `~` and `${VARIABLE}`."""
Locations = Annotated[
    list[Location], Field(min_length=1), BeforeValidator(_as_list, json_schema_input_type=list[str] | str)
]
"""One may stand without brackets."""
ModelLocation = Annotated[str, Field(min_length=1), AfterValidator(_anchor_unless_on_hub)]
"""This is a location, or `hf:NAME`."""
