"""Reads JSON Lines, a JSON array, indented objects one after another, or a list of rows inside an object.

`NaN` and `Infinity` are read, as Python writes them. Of a key that an object has twice, the last counts. Rows are read
one at a time, so a file may be of any size.
"""

import codecs
import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import from_json

from pretrain_ops.batching import batched_by_size
from pretrain_ops.documents import limits
from pretrain_ops.documents.decoding import Fault, Text
from pretrain_ops.documents.readers.base import Reader, Recognised, Rows
from pretrain_ops.documents.readers.row import EVERY_ITEM, Row, listed
from pretrain_ops.errors import InputError

_START = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_ARRAY = re.compile(rb"\s*\[")
_INDENTED = re.compile(rb'\s*\{(?:[ \t]*\n\s*"|[^\n]*[,{\[]\n[ \t]+["{])')
_BLANKS = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder(strict=False)
_LONGEST_TOKEN = 16  # An error so near the end of what has been read may only mean that more is needed.
_ROWS_ADVICE = "Name the field with the list of rows in corpus.rows_field."
_LONG_ADVICE = "Put each object on its own line or, if it holds a list of rows, name that in corpus.rows_field."
_TOO_DEEP = "it is nested deeper than the limit of 200 levels. Flatten it."  # The limit is the parser's.


class Json(Reader):
    suffixes = ("json", "jsonl", "ndjson", "jsonlines")
    may_be_source_code = True

    def recognises(self, head: bytes) -> bool:
        return _START.match(head) is not None

    def rows(self, file: Recognised, required: Sequence[str], optional: Sequence[str]) -> Rows:
        assert file.text
        if field := file.settings.rows_field:
            return _Scanner(file.text).rows(field)
        is_spread = _ARRAY.match(file.text.head) or _INDENTED.match(file.text.head)
        return _Scanner(file.text).rows(None) if is_spread else json_lines(file.text)


def _parsed(text: Text, number: int, source: bytes) -> Row | Fault:
    try:
        return Row(number, from_json(source, cache_strings="keys"))
    except ValueError as error:
        cause = str(error)
    if fault := text.fault_in(source, number):
        return fault
    characters = len(source.decode().strip())
    if "recursion" in cause:
        return Fault(number, "nested too deeply", _TOO_DEEP, characters)
    if "hex escape" in cause:
        return Fault(number, "invalid UTF-8", "it has a \\u escape for half of a surrogate pair.", characters)
    cause = re.sub(r" at line (?:1 (column \d+)|.*)", lambda place: f" at {place[1]}" if place[1] else "", cause)
    return Fault(number, "invalid JSON", f"it is not JSON ({cause}). Put each object on its own line.", characters)


def json_lines(text: Text) -> Iterator[Row | Fault]:
    for first, run in text.lines(limits.DOCUMENT_BYTES, _LONG_ADVICE):
        for number, line in enumerate(io.BytesIO(run), first):
            try:
                values = from_json(line, cache_strings="keys")
            except ValueError:
                if source := line.removeprefix(codecs.BOM_UTF8).rstrip():  # Files that were joined keep their marks.
                    yield _parsed(text, number, source)
            else:
                yield Row(number, values)


class _Scanner:
    """Reads values that need not end with their lines, one at a time. In Latin-1, each byte is one character."""

    def __init__(self, text: Text) -> None:
        self._text, self._chunks = text, (chunk.decode("latin-1") for chunk in text.chunks())
        self._held, self._at, self._line = "", 0, 1

    def rows(self, field: str | None) -> Iterator[Row | Fault]:
        """Yield the items of the file's array, or else its values. With `field`, each value holds its rows there."""
        is_array = self._peek() == "["
        path = field.split(".") if field else []
        while self._peek():
            yield from self._rows_at(
                [EVERY_ITEM, *path] if is_array and path and path[0] != EVERY_ITEM else path, field
            )
            if is_array and self._peek():
                raise self._error("more follows the end of the array. Write one array, or one object on each line.")

    def _rows_at(self, path: list[str], field: str | None) -> Iterator[Row | Fault]:
        start = self._peek()
        if not path and not field and start != "[":
            yield self._row()
        elif start == "[" and not path:
            yield from (self._row() for _ in self._items("]"))
        elif start == "[" and path[0] == EVERY_ITEM:
            for _ in self._items("]"):
                yield from self._rows_at(path[1:], field)
        elif start == "{" and path:
            line, names, wanted = self._line, [], path[0].encode().decode("latin-1")
            for _ in self._items("}"):
                if self._peek() != '"':
                    self._take('"')
                names.append(self._value()[0])
                self._take(":")
                if names[-1] in (path[0], wanted):
                    yield from self._rows_at(path[1:], field)
                else:
                    self._value()
            if path[0] not in names and wanted not in names:
                message = f"it has no field {path[0]!r}. Its fields are {listed(names)}. {_ROWS_ADVICE}"
                yield Fault(line, f"no field {field!r}", message)
        else:
            line, (value, source) = self._line, self._value()
            yield Fault(line, "no list of rows", f"{field!r} leads to {value!r:.60}. {_ROWS_ADVICE}", len(source))

    def _items(self, end: str) -> Iterator[None]:
        """Stop before each item of the array or object that starts here. The caller reads the item."""
        self._at += 1
        while self._peek() != end:
            yield
            if self._peek() != end:
                self._take(",")
        self._at += 1

    def _row(self) -> Row | Fault:
        self._peek()
        line, (value, source) = self._line, self._value()
        # Only a flat object in ASCII needs no second reading, for its characters or its depth.
        is_plain = source.isascii() and type(value) is dict and {dict, list}.isdisjoint(map(type, value.values()))
        return Row(line, value) if is_plain else _parsed(self._text, line, source.encode("latin-1"))

    def _value(self) -> tuple[Any, str]:
        """Read the next value, and return it with its source."""
        self._peek()
        while True:
            held, at = self._held, self._at
            try:
                value, end = _DECODER.raw_decode(held, at)
                if end + _LONGEST_TOKEN <= len(held) or not self._read_more():  # A number may go on.
                    break
            except RecursionError:
                raise self._error(_TOO_DEEP) from None
            except json.JSONDecodeError as error:
                is_unfinished = error.msg.startswith("Unterminated") or error.pos + _LONGEST_TOKEN > len(held)
                if not (is_unfinished and self._read_more()):
                    self._line += held.count("\n", at, error.pos)
                    raise self._not_json("it ends too soon" if is_unfinished else error.msg) from None
            except ValueError:
                raise self._error("a number has too many digits. Put it in quotes.") from None
        self._line += held.count("\n", at, held.rfind("\n", at, end) + 1)  # Searching is much faster than counting.
        self._at = end
        return value, held[at:end]

    def _peek(self) -> str:
        """Skip blanks, and return the next character, or nothing at the end."""
        while (found := self._held[self._at : self._at + 1]) in " \t\r\n":
            end = _BLANKS.match(self._held, self._at).end()  # type: ignore[union-attr]
            self._line, self._at = self._line + self._held.count("\n", self._at, end), end
            if end == len(self._held) and not self._read_more():
                return ""
        return found

    def _take(self, expected: str) -> None:
        if (found := self._peek()) != expected:
            raise self._not_json(f"Expecting {expected!r}" if found else "it ends too soon")
        self._at += 1

    def _read_more(self) -> bool:
        """Read as much again as is unread, so that a long value is parsed only a few times."""
        if (unread := len(self._held) - self._at) > limits.DOCUMENT_BYTES:
            limit = limits.mebibytes(limits.DOCUMENT_BYTES)
            raise self._error(f"a JSON value here is longer than the limit of {limit}. {_LONG_ADVICE}")
        if more := next(batched_by_size(self._chunks, len, min(unread, limits.DOCUMENT_BYTES - unread) + 1), []):
            self._held, self._at = "".join([self._held[self._at :], *more]), 0
        return bool(more)

    def _not_json(self, cause: str) -> InputError:
        return self._error(f"it is not JSON ({cause.removesuffix(' at')}). Correct it, or download it again.")

    def _error(self, message: str) -> InputError:
        return InputError(f"{self._text.path}, line {self._line}: {message}")
