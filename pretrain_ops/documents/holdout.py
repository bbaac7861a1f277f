"""Which documents are held out for validation."""

from collections.abc import Iterable, Iterator

import xxhash

from pretrain_ops.documents.document import Document
from pretrain_ops.documents.long_documents import whole_documents

VALIDATION = "validation"
"""The split's name."""


def is_held_out(document: bytes, fraction: float) -> bool:
    """Decide by a hash of the text without white space, so that rewrapping a document never moves it."""
    text = document.translate(None, b" \t\n\r\v\f\x1c\x1d\x1e\x1f")
    if not text.isascii():
        text = "".join(text.decode().split()).encode()
    return bool(text) and xxhash.xxh3_64_intdigest(text) < fraction * 2**64


def holding_out(parts: Iterable[Document], fraction: float, path: str) -> Iterator[Document]:
    for document in whole_documents(parts, path, "corpus.validation_fraction"):
        # The last document of a file may lack the blank line that must part it from the next in its split.
        if (missing := 2 - document.content.count(b"\n", len(document.content) - document.gap)) > 0:
            document.content += b"\n" * missing
            document.gap += missing
        document.held_out = is_held_out(document.content, fraction)
        yield document
