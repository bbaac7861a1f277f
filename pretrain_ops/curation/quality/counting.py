"""Counting kinds of words and lines, for the quality filters of Gopher and FineWeb."""

import functools

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.curation.batch import Batch
from pretrain_ops.curation.quality import utf8
from pretrain_ops.curation.quality.characters import KINDS, LETTER, NOT_SYMBOL, TERMINAL
from pretrain_ops.curation.quality.hashing import earliest, emptied, hash_of, new_table
from pretrain_ops.curation.quality.utf8 import NEWLINE, PERIOD, texts_of
from pretrain_ops.curation.quality.words import FACTS, HASH, LENGTH_SHIFT, hashes_of, words_of
from pretrain_ops.kernels import Bytes, Int32s, Int64s, Int64Table, inline, kernel
from pretrain_ops.kernels.bits import count_ones, trailing_zeros
from pretrain_ops.records.byte_masks import BLOCK_BYTES, equal_to, first_bits, without_lowest

_ELLIPSIS, _BULLET, _HYPHEN = map(ord, "…•-")
_hashes_of = functools.cache(hashes_of)


def occurrences(batch: Batch, wanted: tuple[str, ...], enough: NDArray[np.int64], each: int) -> NDArray[np.int64]:
    """Count these words in each document, at most `each` times each, and stop once a count is enough."""
    counts = np.zeros(len(batch), np.int64)
    _count_words(*batch.shared(words_of), _hashes_of(wanted), enough, each, counts)
    return counts


def gopher_counts(batch: Batch) -> NDArray[np.int64]:
    """The rows are: real words, their characters, words with a letter, #, ellipses, lines, bullets, end ellipses."""
    counts = np.zeros((8, len(batch)), np.int64)
    _count_for_gopher(*batch.shared(texts_of), KINDS, *batch.shared(words_of), counts)
    return counts


def fineweb_counts(batch: Batch, short_line_length: int) -> NDArray[np.int64]:
    """The rows are: lines with text, terminated ones, short ones, repeats' characters, newlines, all characters."""
    counts, texts = np.zeros((6, len(batch)), np.int64), batch.shared(texts_of)
    _count_for_fineweb(*texts, KINDS, short_line_length, *new_table(texts.longest + 1), counts)
    return counts


@kernel
def _count_words(firsts: Int64s, rows: Int64Table, keys: Int64s, enough: Int64s, each: int, counts: Int64s) -> None:
    for text in range(len(counts)):
        for key in keys:
            word, count, most = firsts[text], 0, min(each, enough[text] - counts[text])
            while word < firsts[text + 1] and count < most:
                word, count = word + 1, count + (rows[np.uint64(word), HASH] == key)
            counts[text] += count


@inline
def _ellipses(data: Bytes, start: int, end: int) -> int:
    count, resume = 0, start
    for at in range(start, end - 2, BLOCK_BYTES):
        single = equal_to(data, at, 0xE2) & equal_to(data, at + 1, 0x80) & equal_to(data, at + 2, 0xA6)
        periods = equal_to(data, at, PERIOD) & equal_to(data, at + 1, PERIOD) & equal_to(data, at + 2, PERIOD)
        count, periods = count + count_ones(first_bits(single, end - 2 - at)), first_bits(periods, end - 2 - at)
        while periods:
            place, periods = at + trailing_zeros(periods), without_lowest(periods)
            if place >= resume:
                count, resume = count + 1, place + 3
    return count


@kernel
def _count_for_gopher(
    data: Bytes, starts: Int64s, ends: Int64s, kinds: Int32s, firsts: Int64s, rows: Int64Table, counts: Int64Table
) -> None:
    for text in range(len(starts)):
        start, end = starts[text], ends[text]
        real = characters = alphabetic = 0
        for word in range(firsts[text], firsts[text + 1]):
            facts = rows[np.uint64(word), FACTS]
            is_real = facts & NOT_SYMBOL != 0
            real, characters = real + is_real, characters + is_real * (facts >> LENGTH_SHIFT)
            alphabetic += facts & LETTER != 0
        counts[0, text], counts[1, text], counts[2, text] = real, characters, alphabetic
        counts[3, text], counts[4, text] = utf8.count_of(data, start, end, ord("#")), _ellipses(data, start, end)
        while start < end:
            line_end, following = utf8.first_line(data, start, end, kinds)
            left, right = utf8.stripped(data, start, line_end, kinds)
            counts[5, text] += 1
            if left < right:
                first, last = utf8.character(data, left)[0], utf8.last_character(data, right)[0]
                counts[6, text] += first in (_BULLET, _HYPHEN)
                counts[7, text] += last == _ELLIPSIS or utf8.ends_with_periods(data, left, right)
            start = following


@kernel
def _count_for_fineweb(
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    kinds: Int32s,
    short: int,
    keys: Int64s,
    slots: Int32s,
    counts: Int64Table,
) -> None:
    for text in range(len(starts)):
        start, end = starts[text], ends[text]
        counts[4, text], counts[5, text] = utf8.count_of(data, start, end, NEWLINE), utf8.length(data, start, end)
        table = slots[: emptied(slots, counts[4, text] + 1)]
        while start < end:
            line_end = utf8.find(data, start, end, NEWLINE)
            left, right = utf8.stripped(data, start, line_end, kinds)
            if left < right:
                line, length = counts[0, text], utf8.length(data, start, line_end)
                counts[0, text] += 1
                counts[1, text] += kinds[utf8.last_character(data, line_end)[0]] & TERMINAL != 0
                counts[2, text] += length <= short
                counts[3, text] += length if earliest(hash_of(data, start, line_end), line, keys, table) < line else 0
            start = line_end + 1
