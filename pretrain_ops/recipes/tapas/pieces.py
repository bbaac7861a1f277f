"""Cells and snippets to word pieces."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import numpy as np

from pretrain_ops.kernels import Int64s
from pretrain_ops.tokenization.ragged import Ragged
from pretrain_ops.tokenization.wordpiece_casing import Casing
from pretrain_ops.tokenization.wordpiece_vocabulary import CONTINUATION, WordPieceVocabulary, encoder_for
from pretrain_ops.tokenization.wordpiece_widths import token_widths

_ALPHANUMERIC = re.compile(r"[^\W_]")
_NOT_AVAILABLE = re.compile(r"\s*[nN]/[aA]\s*")


class CellEncoder:
    def __init__(self, vocabulary: WordPieceVocabulary, casing: Casing) -> None:
        self._encoder, self._lowers = encoder_for(vocabulary, *casing), casing.do_lower_case
        self.widths = token_widths(vocabulary)
        self.entry_ids = np.array(list(vocabulary.ids.values()), np.int32)
        self.continues = np.zeros(vocabulary.vocab_size, np.bool_)
        """For each id, whether it continues a word."""
        self.continues[self.entry_ids] = [entry.startswith(CONTINUATION) for entry in vocabulary.entries]
        characters = set("".join(vocabulary.entries)) if casing.strip_accents else set()
        self._ordered_marks = {c for c in characters if unicodedata.combining(c) and unicodedata.category(c) != "Mn"}

    def normalise_snippet(self, text: str) -> str:
        return " ".join((text.lower() if self._lowers else text).split())

    def encode(self, texts: Collection[str], empty_id: int) -> tuple[Ragged, Int64s, Counter[str]]:
        """Return each text's pieces, how many of its characters are unknown, and the commonest unknown words."""
        lines = [
            text.replace("\n", " ") if _ALPHANUMERIC.search(text) and not _NOT_AVAILABLE.fullmatch(text) else ""
            for text in texts
        ]
        if self._ordered_marks:
            lines = list(map(self._after_first_cleaning, lines))
        encoded = self._encoder.encode_lines("\n".join([*lines, ""]).replace("\r", " ").encode())
        ids, starts = encoded.ids
        empty = np.array([not line for line in lines], np.bool_)
        pieces = Ragged(np.insert(ids, starts[:-1][empty], empty_id), starts + np.append(0, np.cumsum(empty)))
        return pieces, encoded.unknown_characters, encoded.unknown_words

    def _after_first_cleaning(self, line: str) -> str:
        """The original cleans twice. All that the second time can change is the order of marks that are no accents."""
        cleaned = "".join(c for c in unicodedata.normalize("NFD", line) if unicodedata.category(c) != "Mn")
        return line if self._ordered_marks.isdisjoint(cleaned) else cleaned


@functools.lru_cache(maxsize=1)
def cell_encoder_for(vocabulary: WordPieceVocabulary, casing: Casing) -> CellEncoder:
    return CellEncoder(vocabulary, casing)
