"""How a file is read as units, between which a shard may be cut."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

from pretrain_ops.documents.notes import Notes


class Measure(NamedTuple):
    lines: int
    words: int
    """Each is a token or more, whatever the tokenizer."""
    least_tokens: int
    """What an ordinary tokenizer that knows the script makes of the text at the least; 0 only if it is blank."""


class Piece(NamedTuple):
    """What one file gives to a shard."""

    content: bytes
    path: str = ""
    first_line: int = 1
    """The number in the file of its first line, or record."""
    goes_on: bool = False
    """Whether its last document does, in the next shard."""
    continues: bool = False
    """Whether its first document began in an earlier shard."""


Unit = tuple[bytes, bool, bool]
"""Its content, never empty; whether a document ends with it; and whether it is held out for validation."""


class Member(NamedTuple):
    """A file, or one of those in an archive."""

    path: str
    units: Iterator[Unit]
    is_verbatim: Callable[[], bool]
    """Whether the units so far, joined, are the file's own bytes. If not, they are kept in the store."""


class ReadAgain(Exception):
    """What a reader found late in a file changes how its start is read, so `reader` must start over."""

    def __init__(self, reader: "CorpusReader") -> None:
        self.reader = reader


class CorpusReader(ABC):
    reports_progress: ClassVar[bool] = False
    """Of the file's own bytes. If not, the units' bytes are counted."""

    @abstractmethod
    def members(self, path: str, longest: int, notes: Notes) -> Iterator[Member]:
        """Each is read before the next is asked for. A unit over `longest` should be divided."""

    @abstractmethod
    def measure(self, path: str, content: bytes) -> Measure:
        """Of consecutive units."""
