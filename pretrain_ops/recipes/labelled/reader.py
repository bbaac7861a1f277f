"""Files of labelled rows, and which of their columns hold what."""

import difflib
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import msgspec

from pretrain_ops.documents import descriptions, limits
from pretrain_ops.documents.corpus_reader import CorpusReader, Member
from pretrain_ops.documents.dataset_splits import is_named_for_test
from pretrain_ops.documents.decoding import Fault, Text
from pretrain_ops.documents.document import Document
from pretrain_ops.documents.formats import read_files
from pretrain_ops.documents.holdout import is_held_out
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.readers.base import PLAIN, Recognised
from pretrain_ops.documents.readers.row import MISSING, AmbiguousName, Filtered, MissingColumn, Row, folded, listed
from pretrain_ops.documents.row_documents import NO_TEXT
from pretrain_ops.documents.source_code import is_description
from pretrain_ops.documents.text import TextReader
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.labelled.cells import COLUMN_ADVICE, BadRow, row_from, text_length
from pretrain_ops.recipes.labelled.class_names import class_names
from pretrain_ops.recipes.labelled.rows import FileFacts, PlacedRow, placed_rows
from pretrain_ops.recipes.labelled.settings import LabelledSettings

ROLES = ("text", "text_b", "label", "id", "domain")
UNLABELLED = "no label (-1)"
WITHHELD = "no label in a test file"
_OPTIONAL = ("text_b", "id", "domain")
_LEADING_LABEL = re.compile(r"\s*__label__(\S+)")
_MISSPELT_LABEL = re.compile(r"\s*_+label_", re.IGNORECASE)
_LIKENESS = 0.8
"""The least similarity at which a column's name counts as a typo. `lable` and `label` have just this much."""


@dataclass(frozen=True)
class RowReader(CorpusReader):
    reports_progress = True

    corpus: TextReader
    settings: LabelledSettings
    needs_labels: bool

    def __post_init__(self) -> None:
        for role in ("text_b", "label"):
            if self.column(role) == self.column("text"):
                raise InputError(
                    f"corpus.columns: text and {role} are both {self.column(role)!r}. Give each its own column."
                )

    def members(self, path: str, longest: int, notes: Notes) -> Iterator[Member]:
        for found in read_files(path, replace(self.corpus, text_field=self._required()[0]), notes):
            if found.format == PLAIN and found.stream.path != path and is_description(found.stream.name):
                notes.skip(descriptions.REASON, found.stream.path)
                continue
            notes.formats["__label__" if found.format == PLAIN else found.format] += 1
            yield Member(found.stream.path, self._documents(found, notes), lambda: False)

    def read(self, paths: Iterable[str], notes: Notes) -> Iterator[PlacedRow]:
        """Yield the rows in the order of the shards, in which an archive's members are sorted."""
        for path in paths:
            documents = ((member.path, each, 0) for member in self.members(path, 0, notes) for each in member.documents)
            yield from placed_rows(sorted(documents, key=itemgetter(0)))

    def column(self, role: str) -> str | None:
        """Return a role's column. With `{text: text_b}`, that column is not the second text as well."""
        named = self.corpus.columns or {}
        is_taken = role in _OPTIONAL and any(column == role != other for other, column in named.items())
        column = named.get(role, role)
        return None if is_taken and column == role else column

    def _required(self) -> list[str]:
        """Return the columns that a file must have, which include all that the spec names."""
        roles = {"text", *(role for role in _OPTIONAL if self.column(role) != role)}
        roles |= {"label"} if self.needs_labels else set()
        roles |= {"text_b"} if self.settings.layout == "pair" else set()
        return [column for role in ROLES if role in roles and (column := self.column(role))]

    def _documents(self, found: Recognised, notes: Notes) -> Iterator[Document]:
        roles = [role for role in ROLES if role != "domain" or self.settings.layout == "student"]
        # A benchmark often withholds its test labels. Such rows are filtered out, and are not errors.
        is_test = is_named_for_test(found.stream.path)
        rules = replace(self, needs_labels=False) if is_test else self
        columns = _Columns(found, {role: name for role in roles if (name := self.column(role))}, rules._required())
        fraction, label_column = self.corpus.validation_fraction, self.column("label")
        is_first = True
        for raw in columns.rows():
            place = found.place(raw.number)
            try:
                cells = columns.cells_of(raw)
                assert isinstance(raw, Row)
                names = class_names(raw.description, label_column) if raw.description and label_column else ()
                row = row_from(cells, self.settings, rules.needs_labels, has_class_names=bool(names))
            except BadRow as fault:
                reason, message = fault.args
                if self.corpus.on_error != "skip":
                    raise InputError(f"{place}: {message} To drop such rows, set `corpus.on_error: skip`.") from None
                notes.drop(reason, place, columns.text_length(raw))
                continue
            if row is None:
                notes.filter_out(NO_TEXT, place, text_length(cells))
            elif row.labels is None and self.needs_labels:
                notes.filter_out(WITHHELD if is_test else UNLABELLED, place, text_length(cells))
            else:
                notes.keep(1)
                held_out = bool(fraction) and is_held_out((row.text + row.text_b).encode(), fraction)
                facts = FileFacts("line" if found.format == PLAIN else found.reader.numbered_by, names)
                metadata, is_first = msgspec.json.encode(facts) if is_first else b"", False
                yield Document(row.line(), raw.number, metadata=metadata, held_out=held_out)


class _Columns:
    """Finds the cells of one file's rows."""

    def __init__(self, found: Recognised, by_role: dict[str, str], required: list[str]) -> None:
        self._found, self._by_role, self._required = found, by_role, required
        self._meant = {folded(name) for column in by_role.values() for name in (column, column.partition(".")[0])}
        self._judged: set[tuple[str, ...]] = set()

    def rows(self) -> Iterator[Row | Fault]:
        if self._found.format == PLAIN and self._found.text:
            if others := [name for role in _OPTIONAL if (name := self._by_role.get(role)) in self._required]:
                raise InputError(
                    f"{self._found.stream.path} is plain text, which has labels and one text but no column "
                    f"{others[0]!r}. Save it as CSV, or leave it out of corpus.paths."
                )
            yield from _label_lines(self._found.text)
            return
        try:
            for row in self._found.rows(self._required, list(self._by_role.values())):
                if isinstance(row, Filtered):
                    self._found.notes.filter_out(row.reason, self._found.place(row.number, row.id), row.characters)
                else:
                    yield row
        except MissingColumn as error:
            raise InputError(f"{error} {COLUMN_ADVICE}") from error

    def cells_of(self, row: Row | Fault) -> dict[str, Any]:
        """Return the row's cells by their roles."""
        if isinstance(row, Fault):
            raise BadRow(row.reason, row.message)
        if not isinstance(row.values, dict):
            raise BadRow("not an object", "it is not a JSON object. Put each object on its own line.")
        if self._found.format == PLAIN:
            return row.values
        try:
            cells = {role: cell for role, column in self._by_role.items() if (cell := row.get(column)) is not MISSING}
        except AmbiguousName as error:
            raise BadRow(error.reason, str(error)) from None
        names = (*row.values, *row.unread)
        for role, column in self._by_role.items():
            if role not in cells and column in self._required:
                message = f"it has no field {column!r}. Its fields are {listed(names)}. {COLUMN_ADVICE}"
                raise BadRow(f"no field {column!r}", message)
        if names not in self._judged:
            self._check_unused_columns(names, [role for role in self._by_role if role not in cells], row.number)
            self._judged.add(names)
        return cells

    def text_length(self, row: Row | Fault) -> int:
        """Count the characters of a bad row's texts, as far as they can be found."""
        if isinstance(row, Fault):
            return row.characters
        columns = {"text": "text"} if self._found.format == PLAIN else self._by_role
        try:
            return text_length({role: cell for role, name in columns.items() if (cell := row.get(name)) is not MISSING})
        except AmbiguousName:
            return 0

    def _check_unused_columns(self, names: tuple[str, ...], lacking: list[str], number: int) -> None:
        """Warn of an optional column that seems to have another name, since it would silently be ignored."""
        spare = {folded(name): name for name in names if name and folded(name) not in self._meant}
        for role in lacking if spare else ():
            column = self._by_role[role]
            alike = [spare[key] for key in difflib.get_close_matches(folded(column), spare, cutoff=_LIKENESS)]
            if alike and role == "label":
                raise InputError(
                    f"{self._found.place(number)}: it has no {column!r}, but has {alike[0]!r}. Rename that column, or "
                    f"name it in corpus.columns.label. If these rows are unlabelled, add an empty column {column!r}."
                )
            if alike or role == "label":
                self._found.notes.warn(
                    f"{self._found.stream.path} has no column {column!r}, so its rows have no {role}. If that is in "
                    f"one of {listed(alike or spare.values())}, rename it, or name it in corpus.columns.{role}."
                )


def _label_lines(text: Text) -> Iterator[Row | Fault]:
    for first, run in text.lines(limits.DOCUMENT_BYTES, "Divide this row."):
        for number, line in enumerate(io.BytesIO(run), first):
            if fault := text.fault_in(line, number):
                yield fault
            elif rest := line.decode().lstrip("\ufeff").strip():
                labels = []
                while match := _LEADING_LABEL.match(rest):
                    labels.append(match[1])
                    rest = rest[match.end() :]
                if "__label__" in rest:
                    message = "__label__ stands inside its text. Put labels first."
                    yield Fault(number, "a label in the text", message, len(rest))
                elif _MISSPELT_LABEL.match(rest):
                    message = f"it starts with {rest.split()[0]!r:.40}. Write __label__NAME."
                    yield Fault(number, "a misspelt label", message, len(rest))
                else:
                    yield Row(number, {"text": rest, "label": labels or None})
