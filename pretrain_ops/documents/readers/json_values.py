"""Reads JSON Lines, one JSON array, or indented objects one after another."""

import codecs
import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from pydantic_core import from_json

from pretrain_ops.batching import batched_by_size
from pretrain_ops.documents import limits
from pretrain_ops.documents.decoding import Fault, Text
from pretrain_ops.documents.readers.base import Reader, Recognised, Rows
from pretrain_ops.documents.readers.row import Row
from pretrain_ops.errors import InputError

_START = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_ARRAY = re.compile(rb"\s*\[")
_INDENTED = re.compile(rb'\s*\{(?:[ \t]*\n\s*"|[^\n]*[,{\[]\n[ \t]+["{])')
_NOT_BLANK = re.compile(r"[^ \t\r\n]")
_DECODER = json.JSONDecoder(strict=False)
_LONGEST_TOKEN = 16  # An error so near the end of what has been read may only mean that more is needed.
_TOO_DEEP = "it is nested deeper than the limit of 200 levels. Flatten it."  # The limit is the parser's.


class Json(Reader):
    suffixes = ("json", "jsonl", "ndjson", "jsonlines")

    def recognises(self, head: bytes) -> bool:
        return _START.match(head) is not None

    def rows(self, file: Recognised, required: Sequence[str], optional: Sequence[str]) -> Rows:
        text = file.text
        assert text
        array = _ARRAY.match(text.head)
        return _values(text, bool(array)) if array or _INDENTED.match(text.head) else _lines(text)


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
        return Fault(number, "invalid UTF-8", "a \\u escape in it is half of a character. Mend it.", characters)
    cause = re.sub(r" at line (?:1 (column \d+)|.*)", lambda place: f" at {place[1]}" if place[1] else "", cause)
    return Fault(number, "invalid JSON", f"it is not JSON ({cause}). Write one object a line.", characters)


def _lines(text: Text) -> Iterator[Row | Fault]:
    for first, run in text.lines(limits.DOCUMENT_BYTES, "Write one JSON object a line, or divide this one."):
        for number, line in enumerate(io.BytesIO(run), first):
            if source := line.removeprefix(codecs.BOM_UTF8).rstrip():  # Files that were joined keep their marks.
                yield _parsed(text, number, source)


def _values(text: Text, is_array: bool) -> Iterator[Row | Fault]:
    """Read values that need not end with their lines, one at a time. In Latin-1, each byte is one character."""
    chunks = (chunk.decode("latin-1") for chunk in text.chunks())
    held = next(chunks)
    at = held.index("[") + 1 if is_array else 0
    line = 1 + held.count("\n", 0, at)
    while True:
        start = _skip_blanks(held, at)
        line, at = line + held.count("\n", at, start), start
        if is_array and held.startswith("]", at):
            break
        try:
            value, end = _DECODER.raw_decode(held, at)
            if is_array and not held.startswith((",", "]"), end := _skip_blanks(held, end)):
                raise json.JSONDecodeError("Expecting ',' or ']'", held, end)
        except RecursionError:
            raise InputError(f"{text.path}, line {line}: {_TOO_DEEP}") from None
        except json.JSONDecodeError as error:
            is_unfinished = error.msg.startswith("Unterminated") or error.pos + _LONGEST_TOKEN > len(held)
            if is_unfinished and (more := _read_more(chunks, len(held) - at, f"{text.path}, line {line}")):
                held, at = held[at:] + more, 0
                continue
            if at == len(held) and not is_array:
                return
            line += held.count("\n", at, error.pos)
            cause = "it ends too soon" if is_unfinished else error.msg.removesuffix(" at")
            raise InputError(
                f"{text.path}, line {line}: it is not JSON ({cause}). Mend it, or fetch it again."
            ) from None
        except ValueError:
            raise InputError(f"{text.path}, line {line}: a number has too many digits. Put it in quotes.") from None
        # Only a flat object in ASCII needs no second reading, for its characters or its depth.
        source = held[at:end]
        is_plain = source.isascii() and type(value) is dict and {dict, list}.isdisjoint(map(type, value.values()))
        yield Row(line, value) if is_plain else _parsed(text, line, source.encode("latin-1"))
        line += held.count("\n", at, held.rfind("\n", at, end) + 1)  # Searching is much faster than counting.
        at = end + (is_array and held[end] == ",")
    for rest in chain([held[at + 1 :]], chunks):
        line += rest.count("\n", 0, start := _skip_blanks(rest, 0))
        if start < len(rest):
            advice = "Write one array, or one object a line."
            raise InputError(f"{text.path}, line {line}: more follows the end of its array. {advice}")


def _skip_blanks(held: str, at: int) -> int:
    found = _NOT_BLANK.search(held, at)
    return found.start() if found else len(held)


def _read_more(chunks: Iterator[str], unread: int, place: str) -> str:
    """Read as much again as is unread, so that a long value is parsed only a few times."""
    if unread > limits.DOCUMENT_BYTES:
        limit = limits.mebibytes(limits.DOCUMENT_BYTES)
        raise InputError(f"{place}: a JSON value here is longer than the limit of {limit}. Write one object a line.")
    return "".join(next(batched_by_size(chunks, len, min(unread, limits.DOCUMENT_BYTES - unread) + 1), []))
