"""Defines a row, and finds its fields by name."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

MISSING: Any = object()
EVERY_ITEM = "*"
NAMES_SHOWN = 20
_GAPS = re.compile(r"[\s_-]")


class Row(NamedTuple):
    number: int
    """The number of its first line; in Parquet and Arrow, of the row. Both count from 1."""
    values: Any
    """Its values by name, unless a JSON file holds other things than objects."""
    unread: Sequence[str] = ()
    """The columns that were left out of `values`, since they were not asked for."""
    description: bytes = b""
    """The JSON in which Hugging Face's `datasets` describes the columns of a Parquet or Arrow file."""

    def get(self, field: str) -> Any:
        """Return a field's value, or `MISSING`. `a.b` is a name, or else a path through objects and lists.

        Raises `AmbiguousName`.
        """
        if type(self.values) is dict and field in self.values:
            return self.values[field]
        if (whole := _child(self.values, field)) is not MISSING or "." not in field:
            return whole
        value = self.values
        for key in field.split("."):
            value = _child(value, key)
        return value

    def get_all(self, field: str) -> list[Any]:
        """Return the values that a field stands for. There may be any number if its path has a `*`."""
        keys = field.split(".")
        if EVERY_ITEM not in keys or (type(self.values) is dict and field in self.values):
            return [self.get(field)]
        values = [self.values]
        for key in keys:
            values = [inner for value in values for inner in _children(value, key)]
        return values


class Filtered(NamedTuple):
    """A row that is left out by design, such as a redirect. It is listed, but does not count as dropped."""

    number: int
    reason: str
    characters: int = 0
    id: str | None = None


def matching_name(wanted: str, names: Iterable[str]) -> str | None:
    """Return the exact name, or else a variant such as `Text B` for `text_b`. Raises `AmbiguousName`."""
    key = folded(wanted)
    alike = [name for name in names if folded(name) == key]
    if len(alike) > 1 and alike.count(wanted) != 1:
        raise AmbiguousName(f"the columns {listed(alike)} could each be {wanted!r}. Rename one.")
    return wanted if wanted in alike else next(iter(alike), None)


@functools.lru_cache(maxsize=1000)
def folded(name: str) -> str:
    return _GAPS.sub("", name).casefold()


def listed(names: Iterable[object]) -> str:
    shown = [f"{name!r:.40}" for name in names]
    return ", ".join(shown[:NAMES_SHOWN]) + ", ..." * (len(shown) > NAMES_SHOWN) or "none"


def _children(value: Any, key: str) -> list[Any]:
    return value if key == EVERY_ITEM and isinstance(value, list) else [_child(value, key)]


def _child(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return value[key] if key in value else value.get(matching_name(key, value), MISSING)
    if isinstance(value, list) and key.isdecimal():
        return value[int(key)] if int(key) < len(value) else None
    return None if value is None else MISSING


class MissingColumn(Exception):
    """A table lacks a required column. The caller adds which setting names that column."""

    def __init__(self, path: str, column: str, found: Iterable[str], advice: str = "") -> None:
        super().__init__(f"{path} has no column {column!r}. Its columns are {listed(found)}. {advice}".rstrip())


class AmbiguousName(Exception):
    """Two columns could each be the wanted one. The caller puts the place before the message."""

    reason = "two such columns"
