"""Hashing a batch's normalised words and their n-grams.

Case, accents, punctuation and white space do not count, and all numbers are alike, as in datatrove. But an n-gram that
is mostly numbers keeps their digits, or else any two tables of figures would match.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pretrain_ops.curation.batch import Batch
from pretrain_ops.curation.dedup import characters
from pretrain_ops.curation.dedup.characters import BASE, DIGIT, IGNORED, LAST_LETTER, LETTER, PAGE, UNKNOWN, WORD
from pretrain_ops.kernels import Buffer, Bytes, Flags, Int64s, UInt64s, inline, kernel

_DIGIT_BITS = 24
_ZERO, _NINE = b"09"
_POINTS = tuple(b".,")


class Hashed(NamedTuple):
    """Document `i` has `values[edges[i]:edges[i + 1]]`."""

    values: UInt64s
    edges: Int64s

    @property
    def sizes(self) -> Int64s:
        return np.diff(self.edges)

    def documents(self) -> Int64s:
        """Return the number of each value's document."""
        return np.repeat(np.arange(len(self.edges) - 1), self.sizes)

    def of(self, document: int) -> UInt64s:
        return self.values[self.edges[document] : self.edges[document + 1]]

    def only(self, are_wanted: Flags) -> "Hashed":
        """Return the same documents, with the unwanted ones emptied."""
        return Hashed(self.values[np.repeat(are_wanted, self.sizes)], _edges(self.sizes * are_wanted))

    @classmethod
    def joined(cls, documents: Sequence[UInt64s]) -> "Hashed":
        return cls(np.concatenate([np.empty(0, np.uint64), *documents]), _edges(list(map(len, documents))))


def _edges(sizes: Int64s | list[int]) -> Int64s:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def words_of(batch: Batch) -> Hashed:
    """Hash each word of the batch. The low bits of a hash stand for the word's digits, and are zero without any."""
    words = Hashed(np.empty(len(batch.data), np.uint64), np.zeros(len(batch) + 1, np.int64))
    while True:
        wanted = np.zeros(characters.CODE_POINTS // PAGE, bool)
        _hash_words(batch.data, batch.starts, batch.ends, characters.kinds, characters.steps, wanted, *words)
        if not wanted.any():
            return Hashed(words.values[: words.edges[-1]], words.edges)
        for page in np.flatnonzero(wanted).tolist():
            characters.fill_page(page)


def with_exact_numbers(words: Hashed) -> Hashed:
    """Return words in which different numbers always differ."""
    values: UInt64s = words.values << np.uint64(64 - _DIGIT_BITS)
    values ^= words.values
    values &= np.uint64(2**64 - 2**_DIGIT_BITS)
    return Hashed(values, words.edges)


def ngrams_of(words: Hashed, n: int, or_whole: bool = False) -> Hashed:
    """Hash each run of `n` words. With `or_whole`, a document of fewer words has all of them as its one n-gram."""
    edges = _edges(np.maximum(words.sizes - n + 1, or_whole & (words.sizes > 0)))
    ngrams = Hashed(np.empty(edges[-1], np.uint64), edges)
    _hash_ngrams(*words, n, *ngrams)
    return ngrams


@inline
def scrambled(value: np.uint64) -> np.uint64:
    value = (value ^ value >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    value = (value ^ value >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return value ^ value >> np.uint64(32)


@inline
def _word(letters: np.uint64, digits: np.uint64) -> np.uint64:
    low = scrambled(digits) >> np.uint64(64 - _DIGIT_BITS) | np.uint64(1) if digits else np.uint64(0)
    return scrambled(letters) << np.uint64(_DIGIT_BITS) | low


@kernel
def _hash_words(
    text: Bytes,
    starts: Int64s,
    ends: Int64s,
    kinds: Buffer,
    steps: UInt64s,
    wanted: Flags,
    words: UInt64s,
    edges: Int64s,
) -> None:
    count = 0
    for document in range(len(starts)):
        at, end = starts[document], ends[document]
        letters = digits = np.uint64(0)
        number_end, has_point = -1, False
        while at < end:
            start, code = at, np.int64(text[np.uint64(at)])
            at += 1
            if code >= 0xC0:
                more = 1 + (code >= 0xE0) + (code >= 0xF0)
                code &= 0x3F >> more
                for _ in range(more):
                    code = code << 6 | text[at] & 0x3F
                    at += 1
            kind, term = kinds[np.uint64(code)], steps[np.uint64(2 * code + 1)]
            if kind in (LETTER, LAST_LETTER):
                letters = letters * steps[np.uint64(2 * code)] + term
                if kind == LETTER:
                    continue
            elif kind == DIGIT:
                if start != number_end:
                    letters, has_point = letters * np.uint64(BASE) + np.uint64(_ZERO), False
                digits, number_end = digits * np.uint64(BASE) + term, at
                continue
            elif kind == IGNORED:
                continue
            elif kind == UNKNOWN:
                wanted[code // PAGE] = True
            elif start == number_end and code in _POINTS and not has_point and at < end and _ZERO <= text[at] <= _NINE:
                digits, number_end, has_point = digits * np.uint64(BASE), at, True
                continue
            if letters:
                words[count] = _word(letters, digits)
                count += 1
                letters = digits = np.uint64(0)
            if kind == WORD:
                words[count] = _word(term, digits)
                count += 1
        if letters:
            words[count] = _word(letters, digits)
            count += 1
        edges[document + 1] = count


@kernel
def _hash_ngrams(words: UInt64s, word_edges: Int64s, n: int, ngrams: UInt64s, edges: Int64s) -> None:
    base, shift, digit_mask = np.uint64(BASE), np.uint64(_DIGIT_BITS), np.uint64((1 << _DIGIT_BITS) - 1)
    leaving = np.uint64(1)
    for _ in range(n):
        leaving *= base
    for document in range(len(edges) - 1):
        own, out = words[word_edges[document] : word_edges[document + 1]], ngrams[edges[document] : edges[document + 1]]
        size = min(n, len(own))
        # Both hashes roll: one without the words' digits, and one with them.
        alike = exact = np.uint64(0)
        numbers = np.int64(0)
        for at in range(len(own) if len(out) else 0):
            word, old = own[at], own[np.uint64(at - n)] if at >= n else np.uint64(0)
            alike = alike * base + (word >> shift) - (old >> shift) * leaving
            exact = exact * base + word - old * leaving
            numbers += np.int64(word & digit_mask != 0) - np.int64(old & digit_mask != 0)
            if at + 1 >= size:
                out[np.uint64(at + 1 - size)] = scrambled(exact if 3 * numbers > 2 * size else alike)
