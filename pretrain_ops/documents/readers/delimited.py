"""Reads CSV and TSV, as spreadsheets and scripts write them.

A file may have commas, semicolons, tabs or bars, a `sep=` line, a title above the header, and quoted line breaks. Many
writers of TSV never quote. So by default the first 256 KiB that have a quote decide: the file is quoted if every quote
there encloses a whole cell.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, ClassVar, NamedTuple

from pretrain_ops.documents import limits
from pretrain_ops.documents.decoding import UTF8, Fault, Text
from pretrain_ops.documents.readers.base import Reader, Recognised, Rows
from pretrain_ops.documents.readers.row import AmbiguousName, Filtered, MissingColumn, Row, folded, matching_name
from pretrain_ops.documents.text_settings import TextSettings
from pretrain_ops.errors import InputError
from pretrain_ops.progress import plural

DELIMITERS = ",;\t|"
LINES_BEFORE_HEADER = 30
_ROWS_JUDGED = 20
_HEADER_ADVICE = (
    "If that line is a row, set `corpus.header: false` and name columns by number from 0, or list their names."
)
_NO_QUOTING = "If quotes in this file are ordinary characters, set `corpus.quoting: none`."
_HEAD_BYTES = 1 << 16
_DELIMITER_HINT = re.compile(r"sep=.\s*")
_NOTHING = re.compile(r"(?:sep=.)?[\s,;|]*")

# Cells that are quoted as a whole or have no quote at all. The last may be cut off.
_QUOTED_TSV = re.compile(rb'(?:(?:"(?:[^"]++|"")*+"|[^"\t\r\n]*+)[\t\r\n])*+(?:"(?:[^"]++|"")*+"?|[^"\t\r\n]*+)')


class Header(NamedTuple):
    line: int
    """The rows start after this line. In a file without a header, the names are the spec's or numbers."""
    delimiter: str
    names: list[str]
    has_spaces: bool
    """Whether a space follows each delimiter."""
    ends_with_return: bool
    """Whether rows end in a carriage return. Old spreadsheets write line feeds only inside cells."""

    @classmethod
    def of(cls, line: str, number: int, delimiter: str) -> "Header":
        names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        while names and not names[-1].strip():
            names.pop()
        return cls(number, delimiter, names, f"{delimiter} " in line, line.endswith("\r"))

    def lacks(self, fields: Sequence[str]) -> list[str]:
        return [field for field in fields if folded(field) not in map(folded, self.names)]

    def repeated_in(self, cells: Sequence[str]) -> list[str] | None:
        """If these cells repeat the header, as in concatenated files, return the names in their new order."""
        if len(self.names) == 1:  # A row may well be this one word, in another spelling.
            return self.names if cells[0].strip('\ufeff"') == self.names[0] else None
        ours, keys = list(map(folded, self.names)), list(map(_key, cells[: len(self.names)]))
        if keys == ours:
            return self.names
        return [self.names[ours.index(key)] for key in keys] if sorted(keys) == sorted(ours) else None


class Csv(Reader):
    suffixes: ClassVar[tuple[str, ...]] = ("csv",)
    may_be_source_code = True

    def resembles(self, head: bytes, settings: TextSettings) -> bool:
        return settings.header is not True or _looks_delimited(head, settings.text_fields[0])

    def rows(self, file: Recognised, required: Sequence[str], optional: Sequence[str]) -> Rows:
        assert file.text
        if file.settings.keeps_every_character:
            file.text.keep_returns()
        return _read(file.text, file.format, file.settings, required, optional)


class Tsv(Csv):
    suffixes = ("tsv", "tab")


def _read(text: Text, kind: str, settings: TextSettings, required: Sequence[str], optional: Sequence[str]) -> Rows:
    if not text.head.strip() and not any(chunk.strip() for chunk in text.chunks()):
        return
    csv.field_size_limit(limits.DOCUMENT_BYTES)
    has_header = settings.header is True
    header = _header(text, kind, required) if has_header else _given_header(text, kind, settings, required)
    _refuse_ambiguous(text.path, header, [*required, *optional])
    names, width = header.names, len(header.names)
    keys, longest_header = set(map(folded, names)), len("".join(names)) + 8 * width
    for number, cells in _records(text, header, settings.quoting):
        joined = "".join(cells)
        may_be_header = settings.header is not False and 0 < len(joined) <= longest_header and _key(cells[0]) in keys
        if not joined.strip() and not len(cells) == width == 1:  # That is how a row without text is written.
            yield Filtered(number, "an empty row", len(joined))
        elif may_be_header and not "".join(cells[width:]).strip() and (reordered := header.repeated_in(cells)):
            yield Filtered(number, "a repeated header", len(joined))
            names = reordered
        elif not joined.isascii() and (fault := text.fault_in(joined.encode(errors="surrogateescape"), number)):
            yield fault
        elif len(cells) < width or "".join(cells[width:]).strip():
            standard = "corpus.header" if settings.header else "the first row"
            standard = f"the header on line {header.line}" if has_header else standard
            message = (
                f"the row has {plural(len(cells), 'cell')}, but {standard} has {width}. Correct the row, "
                f"and put quotes around a cell that holds {header.delimiter!r} or a line break."
            )
            if header.delimiter == "\t" and not settings.quoting and '"' in joined:
                message += " If the file does quote its cells, set `corpus.quoting: standard`."
            yield Fault(number, "wrong number of cells", message, len(joined))
        else:
            yield Row(number, dict(zip(names, cells, strict=False)))


def _key(cell: str) -> str:
    """Normalise a header's cell. One that follows a byte-order mark still has its quotes."""
    return folded(cell.strip('\ufeff"'))


def _looks_delimited(head: bytes, column: str) -> bool:
    """Judge a file whose name does not say: a header must come first, and the rows after it be as wide."""
    for delimiter in DELIMITERS:
        if delimiter.encode() in head[: head.find(b"\n")]:
            names, *rows = islice(filter(None, csv.reader(_head_lines(head), delimiter=delimiter)), 4)
            is_header = len(names) > 1 and column.casefold() in map(str.casefold, names)
            if is_header and rows and all(len(row) == len(names) for row in rows[:-1] or rows):
                return True
    return False


def _head_lines(head: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in head[:_HEAD_BYTES].splitlines(keepends=True)]


def _header(text: Text, kind: str, required: Sequence[str]) -> Header:
    """Find the first line that names the required columns. A title or notes may stand above it."""
    lines, candidates = _head_lines(text.head)[: LINES_BEFORE_HEADER + 1], []
    for number, line in enumerate(lines, 1):
        readings = [Header.of(line, number, delimiter) for delimiter in ("\t" if kind == "tsv" else "") + DELIMITERS]
        candidates += sorted(readings, key=lambda reading: -len(reading.names))
    header = next((each for each in candidates if not each.lacks(required)), None)
    if not header:
        likeliest = next((each for each in candidates if sum(map(bool, each.names)) > 1), candidates[0])
        raise MissingColumn(text.path, likeliest.lacks(required)[0], likeliest.names, _HEADER_ADVICE)
    if any(not _NOTHING.fullmatch(line) for line in lines[: header.line - 1]):
        text.warn(f"{text.path}: line {header.line} is read as the header, and the lines above it are skipped.")
    return header


def _given_header(text: Text, kind: str, settings: TextSettings, required: Sequence[str]) -> Header:
    """Take the delimiter that gives the first rows one width, and name the columns as the spec does or by number."""
    names, lines = [] if isinstance(settings.header, bool) else list(settings.header), _head_lines(text.head)
    if has_hint := _DELIMITER_HINT.fullmatch(lines[0]) is not None:
        del lines[0]
    widths = {}
    for delimiter in "\t" if kind == "tsv" else ",\t;|":
        is_quoted = settings.quoting == "standard" if settings.quoting else _may_be_quoted(text.head, delimiter)
        dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": _has_spaces(lines, delimiter)}
        rows = csv.reader(lines, quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE, **dialect)
        widths[delimiter] = [len(row) for row in islice(filter(None, rows), _ROWS_JUDGED)] or [1]

    def fit(delimiter: str) -> tuple[bool, bool, float, bool]:
        first = (found := widths[delimiter])[0]
        return first == len(names), first > 1, found.count(first) / len(found), first > 1 and delimiter == "\t"

    delimiter = max(widths, key=fit)
    names = names or [str(number) for number in range(widths[delimiter][0])]
    header = Header(int(has_hint), delimiter, names, _has_spaces(lines, delimiter), ends_with_return=False)
    if lacking := header.lacks(required):
        raise MissingColumn(text.path, lacking[0], names, "Without a header, the first line must be a row.")
    return header


def _has_spaces(lines: list[str], delimiter: str) -> bool:
    """Judge by the first row, in which only a quoted cell may lack the space before it."""
    following = {cell[:1] for line in lines[:1] for cell in line.split(delimiter)[1:]}
    return delimiter != "\t" and following - {'"'} == {" "}


def _may_be_quoted(content: bytes, delimiter: str) -> bool:
    return delimiter != "\t" or _QUOTED_TSV.fullmatch(content) is not None


def _refuse_ambiguous(path: str, header: Header, fields: Sequence[str]) -> None:
    """Refuse two columns with a wanted name, since a row's values would hold only the last of them."""
    try:
        for field in fields:
            matching_name(field, header.names)
    except AmbiguousName as error:
        raise InputError(f"{path}, line {header.line}: {error}") from None


def _records(text: Text, header: Header, quoting: str | None) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows after the header, each with its first line."""
    runs = text.lines(limits.DOCUMENT_BYTES, "Divide this row.")
    # Many writers of TSV never quote. That shows only once the text has a quote in it.
    is_unknown = quoting is None and header.delimiter == "\t"
    for first, run in runs:
        if b'"' not in run or quoting == "none":
            yield from _parsed(text.path, header, first, iter([run]), csv.QUOTE_NONE)
            continue
        rest = chain([run], (later for _, later in runs))
        if not is_unknown:
            yield from _parsed(text.path, header, first, rest, csv.QUOTE_MINIMAL)
        elif _QUOTED_TSV.fullmatch(run):
            yield from _refusing_merges(text.path, header, _parsed(text.path, header, first, rest, csv.QUOTE_MINIMAL))
        else:
            yield from _parsed(text.path, header, first, rest, csv.QUOTE_NONE)


def _refusing_merges(
    path: str, header: Header, records: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[int, list[str]]]:
    """Stop at a quotation whose lines could as well be rows of their own, since either reading may be the right one."""
    tabs = len(header.names) - 1
    for number, cells in records:
        lines = "\t".join(cells).split("\n")
        if len(lines) > 1 and sum(line.count("\t") >= tabs for line in lines if line.strip()) > 1:
            raise InputError(
                f"{path}, line {number}: a quote opens here and closes on line {number + len(lines) - 1}, but these "
                f"lines could each be a row. {_NO_QUOTING} If they are one row, set `corpus.quoting: standard`."
            )
        yield number, cells


def _parsed(
    path: str, header: Header, first: int, runs: Iterator[bytes], quoting: int
) -> Iterator[tuple[int, list[str]]]:
    newline = "" if header.ends_with_return else "\n"
    lines = chain.from_iterable(io.TextIOWrapper(io.BytesIO(run), UTF8, "surrogateescape", newline) for run in runs)
    above = max(header.line + 1 - first, 0)
    number = first = first + above
    dialect: dict[str, Any] = {"delimiter": header.delimiter, "skipinitialspace": header.has_spaces, "quoting": quoting}
    reader = csv.reader(islice(lines, above, None), strict=True, **dialect)
    try:
        for cells in reader:
            yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        advice = "" if quoting == csv.QUOTE_NONE else f" {_NO_QUOTING}"
        raise InputError(f"{path}, line {number}: {_explained(str(error))}{advice}") from error


def _explained(error: str) -> str:
    if "end of data" in error:
        return "a quote in this row is never closed, or the file is truncated. Close it, or download the file again."
    if "field limit" in error:
        limit = limits.mebibytes(limits.DOCUMENT_BYTES)
        return f"a cell in this row is longer than the limit of {limit}. Close its quote, or divide it."
    if "new-line" in error:
        return "a carriage return stands in a cell without quotes. Remove it, or put the cell in quotes."
    return 'a quoted cell in this row goes on after its closing quote. Inside quotes, write each " twice.'
