"""How a recipe's corpus is read: each file as documents, between which a shard may be cut."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from pretrain_ops.documents.dividing import at_blank_lines
from pretrain_ops.documents.long_documents import joined

if TYPE_CHECKING:
    from pretrain_ops.documents.document import Document
    from pretrain_ops.documents.listing import CorpusFile
    from pretrain_ops.documents.notes import Notes
    from pretrain_ops.documents.table import DocumentTable


class Measure(NamedTuple):
    words: int
    """The number of words. Any tokenizer makes at least one token of each."""
    least_tokens: int
    """The fewest tokens that a tokenizer for this script would make of the text. It is 0 only for blank text."""


@dataclass(frozen=True)
class Piece:
    """The documents that one file contributes to a shard."""

    head: bytes
    """The joined contents of the documents that were read from the file itself, and not from the store."""
    path: str = ""
    first_line: int = 1
    """The number in the file of its first line, or record."""
    goes_on: bool = False
    """Whether its last document goes on in the next shard."""
    continues: bool = False
    """Whether its first document began in an earlier shard."""
    tables: Sequence[DocumentTable] = ()
    """The documents after `head`, which came from the store."""
    source: str = ""

    @property
    def runs(self) -> list[bytes | memoryview]:
        """The buffers that make up `content`, without copying them."""
        return [self.head, *(table.content for table in self.tables)]

    @functools.cached_property
    def content(self) -> bytes:
        """The contents of all its documents, joined."""
        return b"".join(self.runs)

    @functools.cached_property
    def documents(self) -> list[Document]:
        """The documents that make up `content`, including leading blank lines. The recipe and the index share them.

        Only text with blank lines between its documents is left in its own file, so that part is divided again here.
        """
        head = at_blank_lines([(self.first_line, self.head)], is_whole=not (self.tables or self.goes_on))
        return list(joined(chain(head, *self.tables)))


class Member(NamedTuple):
    """A file, or one of those in an archive."""

    path: str
    documents: Iterator[Document]
    is_verbatim: Callable[[], bool]
    """Whether the contents so far, joined, are the file's own bytes. If not, they are kept in the store."""


class ReadAgain(Exception):
    """Raised when the end of a file changes how its start is divided. `reader` must then read the file again."""

    def __init__(self, reader: CorpusReader) -> None:
        self.reader = reader


class CorpusReader(ABC):
    reports_progress: ClassVar[bool] = False
    """Whether it reports the bytes that it reads of a file. If not, the documents' bytes are counted."""
    reads_media: ClassVar[bool] = False
    """Whether its documents are recordings and the like: each is a block, and is stored only while it is needed."""
    names_documents: ClassVar[bool] = False
    """Whether the records hold its documents' ids and metadata, which keys must then hold too."""

    def choose_files(self, found: Sequence[CorpusFile], named: Collection[str]) -> list[CorpusFile]:
        """Return those of the listed files that belong to the corpus. The spec spells out the `named` ones."""
        return list(found)

    @abstractmethod
    def members(self, path: str, longest: int, notes: Notes) -> Iterator[Member]:
        """Yield the file, or each member in turn. A document over `longest` bytes should be divided."""

    def measure(self, content: bytes, documents: Sequence[Document]) -> Measure:
        """Measure consecutive documents, whose contents are also given joined."""
        count = sum(not document.content.isspace() for document in documents)
        return Measure(count, count)

    def marks_document_ends(self) -> bool:
        """Tell whether the contents, joined, show where each document ends. If not, keys must hold that too."""
        return True
