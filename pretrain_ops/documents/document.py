"""A document, as every reader gives it and every recipe gets it."""

import msgspec
import xxhash

BETWEEN_DOCUMENTS = b"\n\n"
"""A line end and a blank line, as the original scripts want after each document."""


class Document(msgspec.Struct, gc=False):
    """A whole document or, if it is very long, some of its lines. All bytes are UTF-8, except those of media."""

    content: bytes
    line: int
    """The line, row or record of its file at which it starts."""
    gap: int = 0
    """How many of the last bytes of `content` stand between documents, and so are not part of its text."""
    id: bytes = b""
    """The value of its row's `corpus.id_field`, if it has one."""
    metadata: bytes = b""
    """A JSON object, if it has any."""
    is_file: bool = False
    ends: bool = True
    """Whether the document ends with this part."""
    begins: bool = True
    """Whether the document begins with this part, and not in an earlier shard."""
    held_out: bool = False

    @property
    def text(self) -> str:
        return self.content[: len(self.content) - self.gap].decode()

    @property
    def has_text(self) -> bool:
        """False for the blank lines at the start of a file, which pass as a document so that no byte is missing."""
        return len(self.content) > self.gap


def text_hash(document: Document) -> bytes:
    """Hash a document's text. Every build hashes every document, so this uses the fastest good hash."""
    return xxhash.xxh3_128_digest(memoryview(document.content)[: len(document.content) - document.gap])
