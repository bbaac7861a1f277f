"""Splitting texts into the tokens of spaCy's blank English tokenizer, which datatrove counts as words.

Most chunks are ASCII letters with at most one mark after them, and are split here. `chunks.py` takes the others.
"""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pretrain_ops.curation.batch import Batch
from pretrain_ops.curation.quality.characters import BLANK, KINDS, LETTER, MAY_SPLIT, NOT_PUNCTUATION, NOT_SYMBOL
from pretrain_ops.curation.quality.chunks import add_exception, mark_words, table_of_units
from pretrain_ops.curation.quality.exceptions import exceptions
from pretrain_ops.curation.quality.hashing import hash_of, short_hash
from pretrain_ops.curation.quality.utf8 import PERIOD, Texts, character, texts_of
from pretrain_ops.kernels import Buffer, Bytes, Int32s, Int64s, Int64Table, inline, kernel
from pretrain_ops.kernels.bits import count_ones, trailing_zeros
from pretrain_ops.records.byte_masks import BLOCK_BYTES, above, first_bits, without_lowest
from pretrain_ops.records.unaligned import load_8

HASH, START, END, FACTS = range(4)
"""The columns of a word. Its facts are every class that any of its characters has, and above those its length."""
LENGTH_SHIFT = 32

_LETTERS = LETTER | NOT_SYMBOL | NOT_PUNCTUATION
_IS_MARK = np.isin(np.arange(256), list(b'.,;:!?)"'))
_STEM_BITS, _IS_EXCEPTION, _STARTS_EXCEPTION = 16, 1, 2
_RECENT_BITS = 12
_EACH_BYTE = 0x0101010101010101
_AT_ONCE = 16  # So many places are written whatever a block has, since the processor would guess a loop's end wrong.


class Words(NamedTuple):
    """The words of text `i` are `rows[firsts[i] : firsts[i + 1]]`."""

    firsts: Int64s
    rows: Int64Table


def words_of(batch: Batch) -> Words:
    return _split(batch.shared(texts_of), *_tables())


def word_counts(batch: Batch) -> Int64s:
    return np.diff(batch.shared(words_of).firsts)


def hashes_of(words: Sequence[str]) -> Int64s:
    """Return the hashes that these have where they are words."""
    hashes = np.zeros(len(words), np.int64)
    _hash_texts(*texts_of(Batch.of(words)), hashes)
    return hashes


def _split(texts: Texts, table: Int64s, stems: Buffer) -> Words:
    firsts, room = np.zeros(len(texts.starts) + 1, np.int64), texts.longest + 2 * BLOCK_BYTES
    edges, places = np.empty((2, room), np.int64)
    codes, marks = np.empty(room, np.int32), np.empty(room, np.uint8)
    # Room for the worst case would be fresh memory each time, whose page faults cost as much as the splitting.
    for most in (len(texts.data) // 3, len(texts.data)):
        rows, recent = np.empty((most, 4), np.int64), np.zeros((1 << _RECENT_BITS, 3), np.int64)
        if _split_texts(*texts, KINDS, table, stems, edges, places, codes, marks, recent, firsts, rows):
            break
    return Words(firsts, rows)


@functools.cache
def _tables() -> tuple[Int64s, Buffer]:
    """Return the exceptions, and flags by hash for the letters that are one, alone or with a mark after them."""
    table, stems, listed = table_of_units(), np.zeros(1 << _STEM_BITS, np.uint8), exceptions()
    spellings = ["".join(words) for words in listed]
    firsts, rows = _split(texts_of(Batch.of(spellings)), table, stems)
    lengths = (rows[: firsts[-1], FACTS] >> LENGTH_SHIFT).tolist()
    for words, first, last in zip(listed, firsts[:-1].tolist(), firsts[1:].tolist(), strict=True):
        add_exception(words, sum(1 << sum(lengths[first:word]) for word in range(first, last)), table)
    for flag, pattern in (
        (_IS_EXCEPTION | _STARTS_EXCEPTION, "(?m)^[A-Za-z]+$"),
        (_STARTS_EXCEPTION, r"(?m)^[A-Za-z]+(?=\W$)"),
    ):
        stems[hashes_of(re.findall(pattern, "\n".join(spellings))) >> 64 - _STEM_BITS] |= flag
    return table, stems


@kernel
def _hash_texts(data: Bytes, starts: Int64s, ends: Int64s, hashes: Int64s) -> None:
    for text in range(len(starts)):
        hashes[text] = hash_of(data, starts[text], ends[text])


@inline
def _find_edges(data: Bytes, start: int, end: int, edges: Int64s) -> int:
    """Write where each run between ASCII white space starts and ends, and count those places."""
    count = before = 0
    for at in range(start, end + 1, BLOCK_BYTES):
        controls = ~above(data, at, 0x08) | above(data, at, 0x0D) & ~above(data, at, 0x1B)
        visible = first_bits(above(data, at, 0x20) | controls, end - at)
        changes, before = visible ^ (visible << 1 | before), visible >> 63 & 1
        written, count = count, count + count_ones(changes)
        while changes:
            for offset in range(_AT_ONCE):
                edges[np.uint64(written + offset)] = at + trailing_zeros(changes)
                changes = without_lowest(changes)
            written += _AT_ONCE
    return count


@inline
def _leading_letters(eight_bytes: int) -> int:
    lower = (eight_bytes | 0x20 * _EACH_BYTE) & 0x7F * _EACH_BYTE
    from_a, past_z = np.uint64(lower) + np.uint64(0x1F * _EACH_BYTE), np.uint64(lower) + np.uint64(0x05 * _EACH_BYTE)
    return int(trailing_zeros((np.int64(~from_a | past_z) | eight_bytes) & _EACH_BYTE << 7) >> 3)


@inline
def _write(rows: Int64Table, word: int, key: int, start: int, end: int, facts: int) -> None:
    at = np.uint64(word)
    rows[at, HASH], rows[at, START], rows[at, END], rows[at, FACTS] = key, start, end, facts


@inline
def _split_run(
    data: Bytes,
    at: int,
    end: int,
    kinds: Int32s,
    table: Int64s,
    places: Int64s,
    codes: Int32s,
    marks: Buffer,
    rows: Int64Table,
    count: int,
) -> int:
    """Add the words of a run, which white space outside ASCII may divide into several chunks."""
    while at < end:
        size, found, places[0] = 0, 0, at
        while at < end:
            code, at = character(data, at)
            if kinds[np.uint64(code)] & BLANK:
                break
            codes[np.uint64(size)], marks[np.uint64(size)], places[np.uint64(size + 1)] = code, 0, at
            size, found = size + 1, found | kinds[np.uint64(code)]
        marks[size] = 1
        if size > 1 and (found & MAY_SPLIT or places[size] - places[0] == size):
            mark_words(codes, size, kinds, table, marks)
        start, found, length = places[0], 0, 0
        for index in range(size):
            found, length = found | kinds[np.uint32(codes[np.uint64(index)])], length + 1
            if marks[np.uint64(index + 1)]:
                stop = places[np.uint64(index + 1)]
                _write(rows, count, hash_of(data, start, stop), start, stop, length << LENGTH_SHIFT | found)
                start, found, length, count = stop, 0, 0, count + 1
    return count


@kernel
def _split_texts(
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    kinds: Int32s,
    table: Int64s,
    stems: Buffer,
    edges: Int64s,
    places: Int64s,
    codes: Int32s,
    marks: Buffer,
    recent: Int64Table,
    firsts: Int64s,
    rows: Int64Table,
) -> bool:
    """Tell whether `rows` had room. `recent` has the hash and the rows of runs that took the slow way."""
    count = 0
    for text in range(len(starts)):
        for edge in range(0, _find_edges(data, starts[text], ends[text], edges), 2):
            start, end = edges[np.uint64(edge)], edges[np.uint64(edge + 1)]
            if count + end - start >= len(rows):
                return False
            size = _leading_letters(load_8(data, start))
            size = min(size + (_leading_letters(load_8(data, start + 8)) & -(size >> 3)), end - start)
            key, stop = short_hash(data, start, size), start + size
            mark, listed = data[np.uint64(stop)], stems[np.uint64(key) >> np.uint64(64 - _STEM_BITS)]
            # A period stays on a word that ends in one capital.
            has_mark = (
                (stop + 1 == end) & _IS_MARK[mark] & ((mark != PERIOD) | (data[np.uint64(max(stop, 1) - 1)] > 0x60))
            )
            if ((stop == end) | has_mark) & (size > 0) & (listed & 1 << has_mark == 0):
                _write(rows, count, key, start, stop, size << LENGTH_SHIFT | _LETTERS)
                _write(rows, count + 1, short_hash(data, stop, 1), stop, end, 1 << LENGTH_SHIFT | kinds[mark])
                count += 1 + has_mark
                continue
            key = hash_of(data, start, end)
            known = recent[np.uint64(key) >> np.uint64(64 - _RECENT_BITS)]
            if known[0] == key and known[1] < known[2]:
                shift = start - rows[known[1], START]
                for word in range(known[1], known[2]):
                    row = rows[np.uint64(word)]
                    _write(rows, count, row[HASH], row[START] + shift, row[END] + shift, row[FACTS])
                    count += 1
            else:
                first, count = count, _split_run(data, start, end, kinds, table, places, codes, marks, rows, count)
                if first < count and rows[first, START] == start:
                    known[0], known[1], known[2] = key, first, count
        firsts[text + 1] = count
    return True
