"""Finds the text of the document that a row holds."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pretrain_ops.documents import limits
from pretrain_ops.documents.decoding import Fault
from pretrain_ops.documents.readers.row import EVERY_ITEM, MISSING, AmbiguousName, Row, listed

FIELD_ADVICE = "Name the field with the text in corpus.text_field."
_RETURN = re.compile(rb"\r(?:\r?\n)?")


def text_of(row: Row, fields: Sequence[str], keeps_returns: bool = False) -> bytes | Fault:
    """Return a row's text, with line feeds for every kind of line end unless it `keeps_returns`.

    Several fields, and the items that `*` stands for, are joined by blank lines.
    """
    value = row.values.get(fields[0]) if type(row.values) is dict and len(fields) == 1 else row.values
    if type(value) is not str:
        parts = []
        for part in _parts(row, fields):
            if isinstance(part, Fault):
                return part
            parts.append(part)
        value = "\n\n".join(filter(None, parts))
    try:
        text: bytes = value.encode()
    except UnicodeEncodeError as error:
        half = ord(error.object[error.start])
        return Fault(
            row.number, "invalid UTF-8", f"\\u{half:x} in its text is half of a surrogate pair. Remove it.", len(value)
        )
    if len(text) > limits.DOCUMENT_BYTES:
        limit = limits.mebibytes(limits.DOCUMENT_BYTES)
        return Fault(row.number, "too long", f"its text is longer than the limit of {limit}. Divide it.", len(value))
    return _RETURN.sub(b"\n", text) if "\r" in value and not keeps_returns else text


def _parts(row: Row, fields: Sequence[str]) -> Iterator[str | Fault]:
    for field in fields:
        try:
            values = row.get_all(field)
        except AmbiguousName as error:
            yield Fault(row.number, error.reason, str(error))
            return
        # Some items may lack the field, as a picture among chat turns does. Parquet would have null there.
        if values and all(value is MISSING for value in values):
            yield Fault(row.number, f"no field {field!r}", _describe_missing(row, field))
        yield from (_as_text(row, field, value) for value in values if value is not MISSING)


def _as_text(row: Row, field: str, value: Any) -> str | Fault:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    if value is None or value != value:  # NaN is what pandas writes for a missing value.
        return ""
    message = f"its {field!r} is not text but {value!r:.60}. {FIELD_ADVICE}{_suggest_path({field: value})}"
    return Fault(row.number, "not text", message)


def _describe_missing(row: Row, field: str) -> str:
    if not isinstance(row.values, dict):
        return f"it is not a JSON object, so it has no field {field!r}. {FIELD_ADVICE}"
    advice = FIELD_ADVICE + _suggest_path(row.values) + suggest_rows_field(row.values)
    return f"it has no field {field!r}. Its fields are {listed(row.values)}. {advice}"


def suggest_rows_field(values: dict[str, Any]) -> str:
    lists = (name for name, value in values.items() if isinstance(value, list) and value and type(value[0]) is dict)
    name = next(lists, None)
    return (
        f" If each item of {name!r:.40} is a row of a JSON file, set `corpus.rows_field: {name:.40}`." if name else ""
    )


def _suggest_path(values: dict[str, Any]) -> str:
    """Show how to reach the longest text inside a list, since that is likely to be the one that is meant."""
    inside_lists = [(len(text), path) for path, text in _texts_in(values, ()) if EVERY_ITEM in path]
    return f" For all items of a list, write it like `{'.'.join(max(inside_lists)[1]):.80}`." if inside_lists else ""


def _texts_in(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list) and value:
        yield from _texts_in(value[0], (*path, EVERY_ITEM))
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _texts_in(inner, (*path, name))
