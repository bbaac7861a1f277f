"""Counting the characters that a tokenizer turns into its unknown token or discards.

Ids cannot tell this: SentencePiece fuses a run of unknown characters into one token, and a BPE without an unknown
token leaves no trace of them. Most tokenizers know a character either everywhere or nowhere, so each distinct
character is tried once, and the text is only scanned.
"""

import functools
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from pretrain_ops.batching import batched_by_size
from pretrain_ops.store.tally import Tally
from pretrain_ops.tokenization.base import Loss, Tokenizer

BATCH_CHARACTERS = 1 << 18
SAMPLE_WORDS = 200
LONGEST_SHOWN = 30

_UNTRIED, _KEPT, _LOST = range(3)


def count_text(tally: Tally, texts: Sequence[str], tokenizer: Tokenizer) -> None:
    """Add the texts' characters to the tally, with those that the tokenizer loses and the words that have them."""
    tally.text.characters += sum(map(len, texts))
    if tokenizer.keeps_all_text:
        return
    find_loss = tokenizer.find_loss if tokenizer.loses_by_word else _alphabet_of(tokenizer).find_loss
    for batch in batched_by_size(texts, len, BATCH_CHARACTERS):
        loss = find_loss(batch)
        if loss.characters:
            tally.text.unknown += loss.characters
            shown = Counter[str]()
            for word, count in loss.words.items():
                shown[word[:LONGEST_SHOWN]] += count
            tally.add_unknown_words(shown)


class _Alphabet:
    """What a tokenizer does with each character that it has met."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._fates = np.full(sys.maxunicode + 1, _UNTRIED, np.uint8)
        self._kept_ascii = b""
        composed, decomposed = tokenizer.normalised("\u00e9"), tokenizer.normalised("e\u0301")
        self._composes = composed == decomposed and "\u00e9" in composed

    def find_loss(self, texts: Sequence[str]) -> Loss:
        text = "\n".join(filter(self._may_lose, texts))
        if self._composes:  # A tokenizer may know a letter with its accent, and not the accent alone.
            text = unicodedata.normalize("NFC", text)
        rest = text.encode().translate(None, self._kept_ascii).decode()
        codes = np.frombuffer(rest.encode("utf-32-le"), np.uint32)
        fates = self._fates[codes]
        if not fates.all():
            self._try(np.unique(codes[fates == _UNTRIED]).tolist())
            fates = self._fates[codes]
        lost = codes[fates == _LOST]
        return Loss(len(lost), _words_with(set(lost[: SAMPLE_WORDS * LONGEST_SHOWN].tolist()), text))

    def _may_lose(self, text: str) -> bool:
        return not text.isascii() or bool(text.encode().translate(None, self._kept_ascii))

    def _try(self, codes: list[int]) -> None:
        for code in codes:
            is_lost = not chr(code).isspace() and self._tokenizer.find_loss([chr(code)]).characters
            self._fates[code] = _LOST if is_lost else _KEPT
        self._kept_ascii = bytes(np.flatnonzero(self._fates[:128] == _KEPT).tolist())


@functools.lru_cache(maxsize=2)
def _alphabet_of(tokenizer: Tokenizer) -> _Alphabet:
    return _Alphabet(tokenizer)


def _words_with(codes: set[int], text: str) -> Counter[str]:
    """Count the first words of the text that have one of these characters."""
    if not codes:
        return Counter()
    tails = re.finditer(f"[{re.escape(''.join(map(chr, sorted(codes))))}]\\S*", text)
    return Counter(
        text[max(tail.start() - LONGEST_SHOWN // 2, 0) : tail.end()].split()[-1] for tail in islice(tails, SAMPLE_WORDS)
    )
