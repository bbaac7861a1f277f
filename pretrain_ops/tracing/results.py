"""What `trace` and `diff` give, as plain data. Text is as the corpus has it, so whoever shows it must escape it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Page(NamedTuple):
    """The range of the found documents to return."""

    offset: int = 0
    limit: int | None = None
    characters: int = 0
    """How much of each one's text to give. With 0, no text is read."""

    @property
    def end(self) -> int | None:
        return None if self.limit is None else self.offset + self.limit


WHOLE = Page()


@dataclass(frozen=True)
class Dropped:
    stage: str
    reason: str
    duplicate_of: str | None = None


@dataclass
class TracedDocument:
    id: str | None
    source: str
    file: str
    line: int | None
    dropped: Dropped | None = None
    split: str | None = None
    records: list[int] = field(default_factory=list)
    """The numbers of its records within `split`."""
    text: str | None = None
    old_text: str | None = None
    """In a diff, this is the text that a changed document had."""


@dataclass
class Trace:
    build: str
    split: str
    records: list[int]
    documents: list[TracedDocument]
    has_more: bool = False
    exact: bool = True
    """If this is false, the answer lists every candidate, including some that do not belong in it."""
    complete: bool = True
    """If this is false, some of the text could not be searched."""
    notes: list[str] = field(default_factory=list)


@dataclass
class Diff:
    documents: dict[str, int]
    """The numbers of documents that were `added`, `removed` and `changed`."""
    sources: dict[str, dict[str, int]]
    """The same for each source."""
    examples: dict[str, list[TracedDocument]]
    settings: dict[str, list[Any]]
    """The old and the new value of each setting that differs, by its dotted key."""
