"""What TAPAS needs of a WordPiece vocabulary."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pretrain_ops.errors import InputError

if TYPE_CHECKING:
    from pretrain_ops.tokenization.wordpiece_vocabulary import WordPieceVocabulary

CLS, SEP, MASK, UNKNOWN, EMPTY = "[CLS]", "[SEP]", "[MASK]", "[UNK]", "[EMPTY]"


def special_ids(vocabulary: WordPieceVocabulary) -> dict[str, int]:
    return {**vocabulary.require([CLS, SEP, MASK, UNKNOWN]), EMPTY: _empty_id(vocabulary)}


def _empty_id(vocabulary: WordPieceVocabulary) -> int:
    """TAPAS's own vocabulary is BERT's with the first spare entry renamed."""
    spare = (entry for entry in vocabulary.entries if re.fullmatch(r"\[unused\d+\]", entry))
    entry = EMPTY if EMPTY in vocabulary.ids else next(spare, None)
    if entry is None:
        raise InputError(
            f"{vocabulary.origin} has no {EMPTY}, which stands for an empty cell, and no spare entry such as "
            f"[unused0] to take its place. Add a last line that says {EMPTY}."
        )
    return vocabulary.ids[entry]
