"""WikiExtractor's output: `<doc id="1" title="A">`, the title again, a blank line, the text, `</doc>`."""

import html
import re
from collections.abc import Iterator, Sequence

from pretrain_ops.documents import limits
from pretrain_ops.documents.decoding import Fault, Text
from pretrain_ops.documents.readers.base import Reader, Recognised, Rows
from pretrain_ops.documents.readers.row import Row
from pretrain_ops.errors import InputError

_START = re.compile(rb'\s*<doc (?:id|url|title)="[^\n]*>[ \t]*\n')

_TAG = re.compile(rb'(?m)^(<doc \w+="[^\n]{0,4096}>|</doc>)[ \t]*$\n?')
_ATTRIBUTE = re.compile(r'(\w+)="(.*?)"(?= \w+="|\s*>\Z)')  # A title's own quotes are not escaped.
_UNESCAPED = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}


class WikiExtractor(Reader):
    def recognises(self, head: bytes) -> bool:
        return _START.match(head) is not None

    def rows(self, file: Recognised, required: Sequence[str], optional: Sequence[str]) -> Rows:
        assert file.text
        return _pages(file.text)


def _pages(text: Text) -> Iterator[Row | Fault]:
    """Each row has the tag's attributes and `text`, which is without the title."""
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
                    first_written, "text outside <doc>", "it is outside any <doc>. Remove it.", _characters(part)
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
    values = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(tag)}
    for escaped, character in _UNESCAPED.items():
        body = body.replace(escaped, character)
    return {**values, "text": body.removeprefix(f"{values.get('title')}\n\n").strip("\n")}
