"""Which documents are held out for validation."""

from collections.abc import Iterable, Iterator

import xxhash

from pretrain_ops.documents.corpus_reader import Unit
from pretrain_ops.documents.structure import KEPT_BLANK
from pretrain_ops.documents.units import by_line, ended, whole_documents

VALIDATION = "validation"
"""The split's name."""


def is_held_out(document: bytes, fraction: float) -> bool:
    """Blanks do not count, so wrapping or splitting a document otherwise leaves it on its side."""
    text = document.translate(None, KEPT_BLANK + b" \t\n\r\v\f\x1c\x1d\x1e\x1f")
    if not text.isascii():
        text = "".join(text.decode().split()).encode()
    return bool(text) and xxhash.xxh3_64_intdigest(text) < fraction * 2**64


def units_by_side(runs: Iterable[bytes], longest: int, fraction: float, path: str) -> Iterator[Unit]:
    for document in map(ended, whole_documents(runs, path, "corpus.validation_fraction")):
        held_out = is_held_out(document, fraction)
        for unit, ends_document, _ in by_line(document) if len(document) > longest else [(document, True, held_out)]:
            yield unit, ends_document, held_out
