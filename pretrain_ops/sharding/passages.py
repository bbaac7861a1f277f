"""A few short passages from all over a shard."""

import re
from collections.abc import Sequence

from pretrain_ops.documents.corpus_reader import Piece

PASSAGES, PASSAGE_BYTES = 16, 256
_BLANK_LINE = re.compile(r"\n\s*\n")


def sample_passages(pieces: Sequence[Piece]) -> list[str]:
    """Take them at even distances. None spans a blank line, which may stand between two documents."""
    step = max(sum(len(piece.content) for piece in pieces) // PASSAGES, PASSAGE_BYTES)
    passages, offset = [], 0
    for piece in pieces:
        for start in range(offset, len(piece.content), step):
            # A passage may start or end inside a character.
            text = piece.content[start : start + PASSAGE_BYTES].decode(errors="ignore")
            passages.append(max(_BLANK_LINE.split(text), key=len).strip())
        offset = (offset - len(piece.content)) % step
    return passages
