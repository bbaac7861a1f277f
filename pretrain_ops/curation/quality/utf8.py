"""What Python's string methods do, for kernels that read UTF-8. Most functions look at `data[start:end]`."""

from typing import NamedTuple

import numpy as np

from pretrain_ops.curation.batch import Batch
from pretrain_ops.curation.quality.characters import BLANK, KINDS, LINE_END, kind_of
from pretrain_ops.kernels import Buffer, Bytes, Int32s, Int64s, helper, inline, kernel
from pretrain_ops.kernels.bits import count_ones, trailing_zeros
from pretrain_ops.records.byte_masks import BLOCK_BYTES, above, equal_to, first_bits, without_lowest

NEWLINE, _RETURN, PERIOD = b"\n\r."
PADDING = 2 * BLOCK_BYTES
"""So many bytes follow the last text, since kernels read whole blocks."""


class Texts(NamedTuple):
    data: Buffer
    starts: Int64s
    ends: Int64s

    @property
    def longest(self) -> int:
        return int((self.ends - self.starts).max(initial=0))


def texts_of(batch: Batch) -> Texts:
    """Return the batch's texts with padding, and fill in the classes of their characters."""
    texts = Texts(np.concatenate([batch.data, np.zeros(PADDING, np.uint8)]), batch.starts.copy(), batch.ends.copy())
    unknown = np.empty(len(texts.data) // 2, np.int32)
    for code in set(unknown[: _find_unknown(*texts, KINDS, unknown)].tolist()):
        KINDS[code] = kind_of(code)
    return texts


@inline
def character(data: Bytes, at: int) -> tuple[int, int]:
    """Return the code point at a place, and where the next one starts."""
    code = int(np.int64(data[np.uint64(at)]))
    if code < 0x80:
        return code, at + 1
    size = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
    code &= 0x7F >> size
    for following in range(at + 1, at + size):
        code = code << 6 | data[np.uint64(following)] & 0x3F
    return min(code, 0x10FFFF), at + size


@inline
def last_character(data: Bytes, end: int) -> tuple[int, int]:
    """Return the code point before a place, and where it starts."""
    start = end - 1
    while data[np.uint64(start)] & 0xC0 == 0x80:
        start -= 1
    return character(data, start)[0], start


@kernel
def _find_unknown(data: Bytes, starts: Int64s, ends: Int64s, kinds: Int32s, unknown: Int32s) -> int:
    count = 0
    for text in range(len(starts)):
        for at in range(starts[text], ends[text], BLOCK_BYTES):
            leading = first_bits(above(data, at, 0xBF), ends[text] - at)
            while leading:
                unknown[count] = character(data, at + trailing_zeros(leading))[0]
                count, leading = count + (not kinds[unknown[count]]), without_lowest(leading)
    return count


@helper
def length(data: Bytes, start: int, end: int) -> int:
    count = 0
    for at in range(start, end, BLOCK_BYTES):
        count += count_ones(first_bits(above(data, at, 0xBF) | ~above(data, at, 0x7F), end - at))
    return count


@helper
def count_of(data: Bytes, start: int, end: int, byte: int) -> int:
    count = 0
    for at in range(start, end, BLOCK_BYTES):
        count += count_ones(first_bits(equal_to(data, at, byte), end - at))
    return count


@helper
def find(data: Bytes, start: int, end: int, byte: int) -> int:
    """Return the byte's first place, or else `end`."""
    for at in range(start, end, BLOCK_BYTES):
        found = equal_to(data, at, byte)
        if found:
            return int(min(at + trailing_zeros(found), end))
    return end


@helper
def stripped(data: Bytes, start: int, end: int, kinds: Int32s) -> tuple[int, int]:
    while start < end and kinds[character(data, start)[0]] & BLANK:
        start = character(data, start)[1]
    while start < end and kinds[last_character(data, end)[0]] & BLANK:
        end = last_character(data, end)[1]
    return start, end


@helper
def first_line(data: Bytes, start: int, end: int, kinds: Int32s) -> tuple[int, int]:
    """Return where the first of `splitlines` ends, and where the next starts."""
    for at in range(start, end, BLOCK_BYTES):
        separators = equal_to(data, at, 0xE2) & above(data, at + 2, 0xA7)
        candidates = first_bits(~above(data, at, 0x1E) | equal_to(data, at, 0xC2) | separators, end - at)
        while candidates:
            place, candidates = at + trailing_zeros(candidates), without_lowest(candidates)
            code, following = character(data, place)
            if kinds[code] & LINE_END:
                return place, following + (code == _RETURN and following < end and data[following] == NEWLINE)
    return end, end


@inline
def ends_with_periods(data: Bytes, start: int, end: int) -> bool:
    return bool(end - start >= 3 and data[end - 1] == data[end - 2] == data[end - 3] == PERIOD)
