"""A few short passages from all over a shard."""

import re
from collections.abc import Sequence
from itertools import accumulate

from pretrain_ops.documents.corpus_reader import Piece

PASSAGES, PASSAGE_BYTES = 16, 256
_BLANK_LINE = re.compile(r"\n\s*\n")


def sample_passages(pieces: Sequence[Piece]) -> list[str]:
    """Take them at even distances. None spans a blank line, which may stand between two documents."""
    runs_by_piece = [piece.runs for piece in pieces]
    step = max(sum(len(run) for runs in runs_by_piece for run in runs) // PASSAGES, PASSAGE_BYTES)
    passages, offset = [], 0
    for runs in runs_by_piece:
        *firsts, size = accumulate(map(len, runs), initial=0)
        for start in range(offset, size, step):
            end = start + PASSAGE_BYTES
            parts = (run[max(start - first, 0) : max(end - first, 0)] for run, first in zip(runs, firsts, strict=True))
            text = b"".join(parts).decode(errors="ignore")  # A passage may start or end inside a character.
            passages.append(max(_BLANK_LINE.split(text), key=len).strip())
        offset = (offset - size) % step
    return passages
