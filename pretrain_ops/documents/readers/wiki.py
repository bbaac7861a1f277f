"""Reads WikiExtractor's output. Its `<doc>` form and its JSON form give the same documents.

A page of the first is `<doc id="1" title="A">`, the title again, a blank line, the text and `</doc>`.
"""

import html
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pretrain_ops.documents import limits
from pretrain_ops.documents.decoding import Fault, Text
from pretrain_ops.documents.readers.base import Reader, Recognised, Rows
from pretrain_ops.documents.readers.json_values import json_lines
from pretrain_ops.documents.readers.row import Filtered, Row
from pretrain_ops.errors import InputError

_START = re.compile(rb'\s*<doc (?:id|url|title)="[^\n]*>[ \t]*\n')
# Other dumps of Wikipedia have these fields too, but no `curid` in their addresses, and no escapes.
_JSON_START = re.compile(rb'\s*\{(?:"(?:rev)?id": ?"?\w*"?, ?)*"url": ?"[^"\n]*\?curid=')

_ENTITY = re.compile(r"&#?\w+;")
_TAG = re.compile(rb'(?m)^(<doc \w+="[^\n]{0,4096}>|</doc>)[ \t]*$\n?')
_ATTRIBUTE = re.compile(r'(\w+)="(.*?)"(?= \w+="|\s*>\Z)')  # A title's own quotes are not escaped.
_UNESCAPED = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}


class WikiExtractor(Reader):
    def recognises(self, head: bytes) -> bool:
        return bool(_START.match(head) or _JSON_START.match(head))

    def rows(self, file: Recognised, required: Sequence[str], optional: Sequence[str]) -> Rows:
        assert file.text
        for row in json_lines(file.text) if file.text.head.lstrip().startswith(b"{") else _pages(file.text):
            if isinstance(row, Row) and isinstance(row.values, dict) and isinstance(row.values.get("text"), str):
                _restore(row.values)
                if not row.values["text"].strip():  # Redirects are written as pages without text.
                    yield Filtered(row.number, "an empty page", id=str(row.values.get("id", "")) or None)
                    continue
            yield row


def _pages(text: Text) -> Iterator[Row | Fault]:
    """Yield a row for each `<doc>`, with the tag's attributes and `text`."""
    opening, start, body, size = b"", 0, list[bytes](), 0
    for number, run in text.lines(limits.DOCUMENT_BYTES, "Divide it."):
        for index, part in enumerate(_TAG.split(run)):
            is_tag = index % 2
            if not is_tag and opening:
                body.append(part)
                if (size := size + len(part)) > limits.DOCUMENT_BYTES:
                    limit = limits.mebibytes(limits.DOCUMENT_BYTES)
                    raise InputError(f"{text.path}, line {start}: this <doc> is longer than the limit of {limit}.")
            elif opening and part == b"</doc>":
                content = b"".join([opening, b"\n", *body])
                yield text.fault_in(content, start) or Row(start, _values(content.decode()))
                opening = b""
            elif is_tag and part != b"</doc>":
                if opening:
                    message = "this <doc> has no </doc> before the next. Extract it again."
                    yield Fault(start, "unclosed <doc>", message, _characters(b"".join(body)))
                opening, start, body, size = part, number, [], 0
            elif part.strip():
                first_written = number + part.count(b"\n", 0, len(part) - len(part.lstrip()))
                yield Fault(
                    first_written, "text outside <doc>", "this text is outside any <doc>. Remove it.", _characters(part)
                )
            number += is_tag or part.count(b"\n")
    if opening:
        raise InputError(
            f"{text.path}, line {start}: this <doc> has no </doc>, so the file is truncated. Extract it again."
        )


def _characters(content: bytes) -> int:
    return len(content.strip().decode(errors="replace"))


def _values(document: str) -> dict[str, str]:
    tag, _, body = document.partition("\n")
    return {**dict(_ATTRIBUTE.findall(tag)), "text": body}


def _restore(values: dict[str, Any]) -> None:
    """Undo the extractor's escapes, and remove the title that some versions repeat above the text."""
    for name in ("title", "url"):
        if isinstance(values.get(name), str):
            values[name] = _ENTITY.sub(lambda entity: html.unescape(entity[0]), values[name])
    first, _, rest = (text := values["text"]).partition("\n")
    if rest[:1] in ("", "\n") and values.get("title") in (first, html.unescape(first)):
        text = rest
    for escaped, character in _UNESCAPED.items():
        text = text.replace(escaped, character)
    values["text"] = text.strip("\n")
