"""Reads WikiText, in which a line ` = Title = ` between blank lines starts an article.

The text is not changed, so `@-@` and `<unk>` stay. An article that spans two files becomes two documents. The format is
recognised only if the file starts with a title, and the spec sets neither `documents` nor `separator`.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from pretrain_ops.documents import limits
from pretrain_ops.documents.decoding import Fault, Text
from pretrain_ops.documents.readers.base import Reader, Recognised, Rows
from pretrain_ops.documents.readers.row import Row
from pretrain_ops.documents.text_settings import AUTO, TextSettings
from pretrain_ops.errors import InputError

NAME = "wikitext"
_START = re.compile(rb"(?: *\n)* = [^=\n][^\n]* = ?\n *\n")
_TITLE = re.compile(r" ?= ([^=].*) = ?\n?")
_ROWS_JUDGED = 1000

_Lines = Iterable[tuple[int, str] | Fault]


class WikiText(Reader):
    def resembles(self, head: bytes, settings: TextSettings) -> bool:
        return _may_divide(settings) and _START.match(head) is not None

    def rows(self, file: Recognised, required: Sequence[str], optional: Sequence[str]) -> Rows:
        assert file.text
        return _articles(file, _lines(file.text))


def as_articles(file: Recognised, rows: Iterator[Row | Fault]) -> Iterator[Row | Fault]:
    """Join a table's rows into articles if they are the lines of WikiText, as on the Hub. Leave other rows alone."""
    if file.settings.format != NAME and not _may_divide(file.settings):
        return rows
    start: list[Row | Fault] = []
    for row in islice(rows, _ROWS_JUDGED):
        start.append(row)
        if not _is_line(row):
            return chain(start, rows)
    if not any(isinstance(row, Row) and _TITLE.fullmatch(row.values["text"]) for row in start):
        return chain(start, rows)
    lines = (row if isinstance(row, Fault) else (row.number, row.values["text"] or " \n") for row in chain(start, rows))
    return _articles(file, lines)


def _may_divide(settings: TextSettings) -> bool:
    """Tell whether the spec leaves it to us how text is divided into documents."""
    return settings.format == settings.documents == AUTO and not settings.separator


def _is_line(row: Row | Fault) -> bool:
    if isinstance(row, Fault) or row.unread or list(row.values) != ["text"]:
        return False
    text = row.values["text"]
    return isinstance(text, str) and (not text or (text.startswith(" ") and text.endswith(" \n")))


def _lines(text: Text) -> _Lines:
    for first, run in text.lines(limits.DOCUMENT_BYTES, "Divide it."):
        for number, line in enumerate(io.BytesIO(run), first):
            yield text.fault_in(line, number) or (number, line.decode())


def _articles(file: Recognised, lines: _Lines) -> Iterator[Row | Fault]:
    """Start an article at each title between blank lines. A table's legend looks like a title but lacks those."""
    held: list[tuple[int, str]] = []
    fault, size = None, 0
    for line in lines:
        if isinstance(line, Fault):
            fault, line = fault or line, (line.number, "?" * line.characters + "\n")
        if line[1].isspace() and len(held) > 1 and held[-2][1].isspace() and _TITLE.fullmatch(held[-1][1]):
            yield from _article(held[:-1], fault)
            held, fault, size = held[-1:], None, 0
        held.append(line)
        if (size := size + len(line[1])) > limits.DOCUMENT_BYTES:
            limit = limits.mebibytes(limits.DOCUMENT_BYTES)
            raise InputError(
                f"{file.place(held[0][0])}: this article is longer than the limit of {limit}. "
                "If the file is not WikiText, set `corpus.format: text`."
            )
    yield from _article(held, fault)


def _article(lines: list[tuple[int, str]], fault: Fault | None) -> Iterator[Row | Fault]:
    if written := [index for index, (_, line) in enumerate(lines) if not line.isspace()]:
        number, first = lines[written[0]]
        text = "".join(line for _, line in lines[written[0] : written[-1] + 1]).removesuffix("\n")
        title = _TITLE.fullmatch(first)
        yield (
            fault._replace(characters=len(text)) if fault else Row(number, {"text": text, "title": title and title[1]})
        )
