"""What reading a file found besides its text. It is kept with the file's scan, so every build can report it."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from pretrain_ops.store.dropped import READING, DroppedPart, DroppedRow, encode_rows
from pretrain_ops.store.tally import LeftOut, Tally, add_by_reason

MOST_WARNINGS = 10
ROWS_IN_A_PART = 1 << 16


class Place(NamedTuple):
    """Where a document lies, and its id if that is known."""

    path: str
    number: int | None = None
    numbered_by: str = "line"
    id: str | None = None

    def __str__(self) -> str:
        return self.path if self.number is None else f"{self.path}, {self.numbered_by} {self.number}"


class _Listing(NamedTuple):
    path: str
    keep: Callable[[bytes], str]
    waiting: list[DroppedRow]


class Notes(BaseModel):
    model_config = ConfigDict(defer_build=True)

    documents: Tally = Field(default_factory=Tally)
    skipped: dict[str, LeftOut] = Field(default_factory=dict)
    """The files and archive members that were skipped, by reason."""
    formats: Counter[str] = Field(default_factory=Counter[str])
    """The number of files and archive members in each format."""
    misfits: Counter[str] = Field(default_factory=Counter[str])
    """The bytes of text that do not fit the settings, by what they look like."""
    ambiguous: LeftOut | None = None
    """The files whose blank lines may or may not end documents."""
    documents_by_choice: Counter[str] = Field(default_factory=Counter[str])
    """How many documents each value of `corpus.documents` would make of the plain text, if the spec names none."""
    descriptions: dict[str, "Notes"] = Field(default_factory=dict)
    """The notes of each README and its like, kept apart until the whole corpus shows whether they are documents."""
    warnings: list[str] = Field(default_factory=list)
    dropped: list[DroppedPart] = Field(default_factory=list)
    """The stored rows of the documents that were left out."""
    _listing: _Listing | None = PrivateAttr(None)

    @property
    def kept(self) -> int:
        return self.documents.kept

    def keep(self, documents: int) -> None:
        self.documents.inputs += documents

    def drop(self, reason: str, place: Place, characters: int = 0) -> None:
        self.documents.drop(reason, str(place))
        self._leave_out(reason, place, characters)

    def filter_out(self, reason: str, place: Place, characters: int = 0) -> None:
        self.documents.filter_out(reason, str(place))
        self._leave_out(reason, place, characters)

    def _leave_out(self, reason: str, place: Place, characters: int) -> None:
        self.documents.inputs += 1
        self.documents.text.leave_out(characters)
        if listing := self._listing:
            member = place.path.removeprefix(listing.path)
            listing.waiting.append(DroppedRow(place.id, READING, reason, member, place.number))
            if len(listing.waiting) == ROWS_IN_A_PART:
                self._store_waiting(listing)

    def list_rows_of(self, path: str, keep: Callable[[bytes], str]) -> None:
        """From now until `store_rows`, have `keep` store a row for each document of this file that is left out."""
        self._listing = _Listing(path, keep, [])

    def of_description(self, path: str) -> "Notes":
        own = self.descriptions.setdefault(path, Notes())
        if self._listing and not own._listing:
            own.list_rows_of(self._listing.path, self._listing.keep)
        return own

    def store_rows(self) -> None:
        for notes in (self, *self.descriptions.values()):
            if notes._listing and notes._listing.waiting:
                notes._store_waiting(notes._listing)
            notes._listing = None

    def _store_waiting(self, listing: _Listing) -> None:
        name = listing.keep(encode_rows(listing.waiting))
        self.dropped.append(DroppedPart(name=name, rows=len(listing.waiting), file=listing.path))
        listing.waiting.clear()

    def skip(self, reason: str, path: str) -> None:
        self.skipped.setdefault(reason, LeftOut()).add(1, [path])

    def note_ambiguous(self, *paths: str, count: int = 1) -> None:
        self.ambiguous = self.ambiguous or LeftOut()
        self.ambiguous.add(count, paths)

    def warn(self, message: str) -> None:
        if len(self.warnings) < MOST_WARNINGS and message not in self.warnings:
            self.warnings.append(message)

    @classmethod
    def total(cls, all_notes: Sequence["Notes"]) -> Self:
        total = cls(documents=Tally.total(notes.documents for notes in all_notes))
        for notes in all_notes:
            add_by_reason(total.skipped, notes.skipped)
            total.formats.update(notes.formats)
            total.misfits.update(notes.misfits)
            total.documents_by_choice.update(notes.documents_by_choice)
            total.dropped += notes.dropped
            total.descriptions |= notes.descriptions
            if notes.ambiguous:
                total.note_ambiguous(*notes.ambiguous.ids, count=notes.ambiguous.count)
            for message in notes.warnings:
                total.warn(message)
        return total
