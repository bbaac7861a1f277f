"""What reading a file found besides its text. It is kept with the file's scan, so every build can say it again."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from pretrain_ops.store.tally import LeftOut, Tally, add_by_reason

MOST_WARNINGS = 10


class Notes(BaseModel):
    model_config = ConfigDict(defer_build=True)

    documents: Tally = Field(default_factory=Tally)
    skipped: dict[str, LeftOut] = Field(default_factory=dict)
    """Files and members, by what they are."""
    formats: Counter[str] = Field(default_factory=Counter[str])
    """How many files and members have each."""
    misfits: Counter[str] = Field(default_factory=Counter[str])
    """The bytes of text that do not fit the settings, by what they look like."""
    ambiguous: LeftOut | None = None
    """The files whose blank lines may or may not end documents."""
    documents_by_choice: Counter[str] = Field(default_factory=Counter[str])
    """How many documents each value of `corpus.documents` would make of the plain text, if the spec names none."""
    descriptions: dict[str, "Notes"] = Field(default_factory=dict)
    """The notes of each README and its like, kept apart until the whole corpus shows whether they are documents."""
    warnings: list[str] = Field(default_factory=list)

    @property
    def kept(self) -> int:
        return self.documents.kept

    def keep(self, documents: int) -> None:
        self.documents.inputs += documents

    def drop(self, reason: str, place: str, characters: int = 0) -> None:
        self.documents.inputs += 1
        self.documents.drop(reason, place)
        self.documents.text.leave_out(characters)

    def filter_out(self, reason: str, place: str, characters: int = 0) -> None:
        self.documents.inputs += 1
        self.documents.filter_out(reason, place)
        self.documents.text.leave_out(characters)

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
            total.descriptions |= notes.descriptions
            if notes.ambiguous:
                total.note_ambiguous(*notes.ambiguous.ids, count=notes.ambiguous.count)
            for message in notes.warnings:
                total.warn(message)
        return total
