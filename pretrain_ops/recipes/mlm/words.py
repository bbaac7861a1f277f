"""Which tokens start a word. A word is a run of letters, marks and digits, or one Chinese character."""

import functools
import unicodedata

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.kernels import Int32Table
from pretrain_ops.tokenization.base import Tokenizer

_PART_OF_A_CHARACTER = "\N{REPLACEMENT CHARACTER}"


class WordStarts:
    """Finds where words start in rows of ids. Each token is decoded once, when it first occurs."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._is_known, self._joins_left, self._joins_right = np.zeros((3, tokenizer.vocab_size), np.bool_)

    def of(self, ids: Int32Table) -> NDArray[np.bool_]:
        for token in np.unique(ids[~self._is_known[ids]]).tolist():
            text = self._tokenizer.spell([token])
            self._is_known[token] = True
            self._joins_left[token] = _is_in_a_word(text[:1])
            # SentencePiece gives a word's blank a token of its own when no piece has both.
            self._joins_right[token] = text == " " or _is_in_a_word(text[-1:])
        starts = np.ones(ids.shape, np.bool_)
        starts[:, 1:] = ~(self._joins_right[ids[:, :-1]] & self._joins_left[ids[:, 1:]])
        return starts


def _is_in_a_word(character: str) -> bool:
    if not character or unicodedata.name(character, "").startswith("CJK"):
        return False
    return character == _PART_OF_A_CHARACTER or unicodedata.category(character)[0] in "LMN"


word_starts = functools.lru_cache(maxsize=2)(WordStarts)
