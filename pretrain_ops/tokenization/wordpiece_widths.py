"""How much text a WordPiece token stands for. Tokens have no offsets, so counts of cut characters go by this."""

import functools

import numpy as np

from pretrain_ops.kernels import Int32s
from pretrain_ops.tokenization.wordpiece_vocabulary import CONTINUATION, UNKNOWN, WordPieceVocabulary


@functools.lru_cache(maxsize=2)
def token_widths(vocabulary: WordPieceVocabulary) -> Int32s:
    """Count the characters that each id stands for, with the blank before a word. [UNK]'s count as unknown."""
    widths = np.zeros(vocabulary.vocab_size, np.int32)
    widths[list(vocabulary.ids.values())] = [
        len(entry) - len(CONTINUATION) if entry[:2] == CONTINUATION else len(entry) + 1 for entry in vocabulary.entries
    ]
    widths[vocabulary.ids[UNKNOWN]] = 0
    return widths
