"""Finds each role's cell in the rows of one file, which is a table or fastText's lines of `__label__`."""

import difflib
import io
import re
from collections.abc import Iterator
from typing import Any

from pretrain_ops.documents import limits
from pretrain_ops.documents.decoding import Fault, Text
from pretrain_ops.documents.readers.base import PLAIN, Recognised
from pretrain_ops.documents.readers.row import MISSING, AmbiguousName, Filtered, MissingColumn, Row, folded, listed
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.labelled.cells import COLUMN_ADVICE, BadRow, text_length

OPTIONAL_ROLES = ("text_b", "id", "domain")
_LEADING_LABEL = re.compile(r"\s*__label__(\S+)")
_MISSPELT_LABEL = re.compile(r"\s*_+label_", re.IGNORECASE)
_LIKENESS = 0.8
"""The least similarity at which a column's name counts as a typo. `lable` and `label` have just this much."""


class FileCells:
    """Finds the cells of one file's rows."""

    def __init__(self, found: Recognised, by_role: dict[str, str], required: list[str]) -> None:
        self._found, self._by_role, self._required = found, by_role, required
        self._meant = {folded(name) for column in by_role.values() for name in (column, column.partition(".")[0])}
        self._judged: set[tuple[str, ...]] = set()

    def rows(self) -> Iterator[Row | Fault]:
        if self._found.format == PLAIN and self._found.text:
            if others := [name for role in OPTIONAL_ROLES if (name := self._by_role.get(role)) in self._required]:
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
