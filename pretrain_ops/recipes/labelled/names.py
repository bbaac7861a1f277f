"""The names of a corpus's labels and domains, and their order."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from pretrain_ops.errors import InputError
from pretrain_ops.recipes.labelled.row_index import INTEGER
from pretrain_ops.recipes.labelled.rows import PlacedRow

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_LIKE_A_GAP = {"nan", "na", "n/a", "#n/a", "null", "\\n"}

_Name = TypeVar("_Name")


def first_places(named: Iterable[tuple[_Name, str]]) -> dict[_Name, str]:
    places: dict[_Name, str] = {}
    for name, place in named:
        places.setdefault(name, place)
    return places


def label_places(rows: Iterable[PlacedRow]) -> dict[str, str]:
    return first_places((label, each.place) for each in rows for label in each.row.labels or ())


def settle_names(noun: str, places: Mapping[str, str], known: Sequence[str] | None, source: str) -> list[str]:
    """Order the labels or domains by their ids. `places` has each one's first use; `source` gave `known`."""
    if known is None:
        _refuse_typos(noun, places)
        return _in_order(places)
    listed = set(known)
    if unknown := [name for name in places if name not in listed]:
        raise InputError(
            f"{places[unknown[0]]}: unknown {noun} {unknown[0]!r:.80}; {source} has {_shown(known)}. "
            f"Correct the row, or set recipe.{noun}s to {_shown([*known, *unknown])}."
        )
    return list(known)


def declared_labels(rows: Iterable[PlacedRow]) -> list[str] | None:
    """Return an id for each class name in the files, since a class keeps its id even if no row has it."""
    places = first_places((each.class_names, each.place) for each in rows if each.class_names)
    longest = max(places, key=len, default=())
    for names, place in places.items():
        if names != longest[: len(names)]:
            raise InputError(
                f"{place}: its file has the class names {_shown(names)}, but {places[longest]} has "
                f"{_shown(longest)}, so one number would stand for two classes. Save both with the same names."
            )
    return list(map(str, range(len(longest)))) or None


def refuse_scores(places: Mapping[str, str]) -> None:
    """Stop at a regression target, each of whose values would become a class."""
    for name, place in places.items():
        if (number := _number(name)) is not None and not number.is_integer():
            raise InputError(
                f"{place}: the label {name!r} looks like a score, but labelled records hold classes. Group the scores "
                "into classes, or name another column in corpus.columns.label. If each value is a class, set "
                f"recipe.labels to {_shown(_in_order(places))}."
            )


def refuse_unlisted_minus_one(places: Mapping[str, str], listed: Sequence[str] | None) -> None:
    """Stop at a -1, which is a class in some datasets and marks an unlabelled row in others."""
    for name, place in places.items():
        if _number(name) == -1 and name not in (listed or ()):
            raise InputError(
                f"{place}: the label {name} is ambiguous: it may be a class, or mean that the row has no label. If it "
                f"is a class, set recipe.labels to {_shown([*listed, name] if listed else _in_order(places))}. If "
                "not, remove those rows, or empty their labels for a student that has a recipe.teacher."
            )


def _number(name: str) -> float | None:
    plain = unicodedata.normalize("NFKC", name).replace("\N{MINUS SIGN}", "-")
    return float(plain) if _NUMBER.fullmatch(plain) else None


def _in_order(names: Collection[str]) -> list[str]:
    return sorted(names, key=int) if all(map(INTEGER.fullmatch, names)) else sorted(names)


def _shown(names: Sequence[str]) -> str:
    text = json.dumps(names, ensure_ascii=False)
    return text if len(text) < 400 else f"{text[:300]} ... {text[-80:]}"


def _refuse_typos(noun: str, places: Mapping[str, str]) -> None:
    """Stop at a mistyped name, which would become a class of its own."""
    spellings: dict[str, str] = {}
    way_out = f"If it is intended, list all {noun}s in recipe.{noun}s."
    for name, place in places.items():
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if (other := spellings.setdefault(plain, name)) != name:
            raise InputError(
                f"{place}: the {noun} {name!r} is spelled {other!r} in {places[other]}. Use one spelling. {way_out}"
            )
        if name.casefold() in _LIKE_A_GAP:
            raise InputError(f"{place}: the {noun} {name!r} looks like a missing value. Correct the row. {way_out}")
        parts = [part.strip() for part in re.split("[,;|]", name)]
        if noun == "label" and len(parts) > 1 and all(part in places for part in parts):
            raise InputError(
                f"{place}: {name!r} looks like several labels. Set recipe.label_type to multi_label. {way_out}"
            )
