"""Reads files of labelled rows as documents."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import itemgetter

import msgspec

from pretrain_ops.documents import descriptions
from pretrain_ops.documents.corpus_reader import CorpusReader, Member
from pretrain_ops.documents.dataset_splits import is_named_for_test
from pretrain_ops.documents.document import Document
from pretrain_ops.documents.formats import read_files
from pretrain_ops.documents.holdout import is_held_out
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.readers.base import PLAIN, Recognised
from pretrain_ops.documents.readers.row import Row
from pretrain_ops.documents.row_documents import NO_TEXT
from pretrain_ops.documents.source_code import is_description
from pretrain_ops.documents.text import TextReader
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.labelled.cells import BadRow, row_from, text_length
from pretrain_ops.recipes.labelled.class_names import class_names
from pretrain_ops.recipes.labelled.file_cells import OPTIONAL_ROLES, FileCells
from pretrain_ops.recipes.labelled.rows import FileFacts, PlacedRow, placed_rows
from pretrain_ops.recipes.labelled.settings import LabelledSettings

ROLES = ("text", "text_b", "label", "id", "domain")
UNLABELLED = "no label (-1)"
WITHHELD = "no label in a test file"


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
        is_taken = role in OPTIONAL_ROLES and any(column == role != other for other, column in named.items())
        column = named.get(role, role)
        return None if is_taken and column == role else column

    def _required(self) -> list[str]:
        """Return the columns that a file must have, which include all that the spec names."""
        roles = {"text", *(role for role in OPTIONAL_ROLES if self.column(role) != role)}
        roles |= {"label"} if self.needs_labels else set()
        roles |= {"text_b"} if self.settings.layout == "pair" else set()
        return [column for role in ROLES if role in roles and (column := self.column(role))]

    def _documents(self, found: Recognised, notes: Notes) -> Iterator[Document]:
        roles = [role for role in ROLES if role != "domain" or self.settings.layout == "student"]
        # A benchmark often withholds its test labels. Such rows are filtered out, and are not errors.
        is_test = is_named_for_test(found.stream.path)
        rules = replace(self, needs_labels=False) if is_test else self
        columns = FileCells(found, {role: name for role in roles if (name := self.column(role))}, rules._required())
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
