"""Examples in a compact form, since all of a shard's must wait for the last shuffle; and their rows.

An example is a run of 64-bit words, about eight at a length of 128:

- One says where A and B start among the shard's tokens.
- One holds their sizes, the label, and the number of exceptions.
- A bitmap has a bit for each position in the record, which is set if that position is to be predicted.
- An exception is a predicted position that does not show [MASK], with `KEPT` or the id that it shows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pretrain_ops.kernels import Flags, Int32s, Int32Table, Int64s, inline, kernel
from pretrain_ops.kernels.bits import trailing_zeros
from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.recipes.bert.settings import MARKERS, BertSettings
from pretrain_ops.recipes.origins import Origins
from pretrain_ops.records.byte_masks import without_lowest
from pretrain_ops.records.unaligned import copy_items, prefetch

KEPT = -1
ONE = int(np.float32(1).view(np.int32))
"""A weight of 1.0, as a table holds it."""
TABLE_BYTES = 1 << 21  # A table is encoded to about a megabyte. Smaller writes cost the system more for each byte.

_SIZES, _BITMAP = 1, 2
_B_SIZE, _LABEL, _EXCEPTIONS = 20, 40, 41  # These are places of bits in the word of sizes.
_SIZE_BITS, _LOW_HALF = (1 << _B_SIZE) - 1, 0xFFFFFFFF
_AHEAD, _TOKENS_IN_CACHE_LINE = 8, 16


class Examples(NamedTuple):
    packed: Int64s
    starts: Int64s
    """Where each is in `packed`, in the order of writing."""
    is_written: Flags
    """For each of the shard's tokens, whether any example holds it."""


def largest_example(settings: BertSettings) -> int:
    """Return the most words that one example takes."""
    return _BITMAP + settings.max_seq_length // 64 + 1 + settings.predictions


def tables(
    examples: Examples, tokens: Int32s, settings: BertSettings, special_ids: SpecialIds, origins: Origins
) -> Iterator[Int32Table]:
    """Yield the examples' rows. Each table is valid until the next is asked for."""
    length = settings.max_seq_length
    width = 3 * length + 3 * settings.predictions + 1
    table = np.empty((TABLE_BYTES // (4 * width) + 1, width), np.int32)
    markers = special_ids["[CLS]"], special_ids["[SEP]"], special_ids["[MASK]"]
    zeros_and_ones = np.repeat(np.array([0, 1], np.int32), [width, length])
    held = np.empty((len(examples.starts), 4), np.int32)
    for first in range(0, len(examples.starts), len(table)):
        starts = examples.starts[first : first + len(table)]
        _fill_rows(examples.packed, starts, tokens, zeros_and_ones, *markers, table, held[first:])
        yield table[: len(starts)]
    origins.add_records(held, spans_per_record=2)


@inline
def begin_example(out: Int64s, at: int, a_start: int, a_size: int, b_start: int, b_size: int, label: int) -> int:
    """Write an example in which nothing is predicted yet, and return where it ends."""
    out[at], out[at + _SIZES] = a_start | b_start << 32, a_size | b_size << _B_SIZE | label << _LABEL
    end = at + _BITMAP + (a_size + b_size + MARKERS + 63 >> 6)
    for word in range(at + _BITMAP, end):
        out[np.uint64(word)] = 0
    return end


@inline
def predict(out: Int64s, example: int, position: int) -> None:
    out[np.uint64(example + _BITMAP + (position >> 6))] |= 1 << (position & 63)


@inline
def put_exception(out: Int64s, at: int, position: int, shown: int) -> None:
    out[np.uint64(at)] = position | shown << 32


@inline
def count_exceptions(out: Int64s, example: int, count: int) -> None:
    out[np.uint64(example + _SIZES)] |= count << _EXCEPTIONS


@inline
def _spans(packed: Int64s, at: int) -> tuple[int, int, int, int]:
    starts, sizes = packed[np.uint64(at)], packed[np.uint64(at + _SIZES)]
    a_start, b_start = starts & _LOW_HALF, starts >> 32
    return a_start, a_start + (sizes & _SIZE_BITS), b_start, b_start + (sizes >> _B_SIZE & _SIZE_BITS)


@inline
def _prefetch_tokens(packed: Int64s, at: int, tokens: Int32s, length: int) -> None:
    """The loop has the same length for every example, so that the processor can predict its end."""
    a_start, a_end, b_start, b_end = _spans(packed, at)
    for offset in range(0, length + 2 * _TOKENS_IN_CACHE_LINE, _TOKENS_IN_CACHE_LINE):
        past_a = a_start + offset - (a_end | _TOKENS_IN_CACHE_LINE - 1) - 1
        prefetch(tokens, a_start + offset if past_a < 0 else min(b_start + (past_a & -_TOKENS_IN_CACHE_LINE), b_end))


@kernel
def _fill_rows(
    packed: Int64s,
    starts: Int64s,
    tokens: Int32s,
    zeros_and_ones: Int32s,
    cls: int,
    sep: int,
    mask: int,
    rows: Int32Table,
    held: Int32Table,
) -> None:
    """`held` gets the starts and ends of each record's two spans of `tokens`.

    `zeros_and_ones` has a row of zeros and a sequence of ones, since a copy is quicker than a loop.
    """
    width = rows.shape[1]
    length = len(zeros_and_ones) - width
    predictions = (width - 1) // 3 - length
    for index in range(len(starts)):
        if index + _AHEAD < len(starts):  # Shuffled examples lie far apart, and so do their tokens.
            _prefetch_tokens(packed, starts[index + _AHEAD // 2], tokens, length)
            prefetch(packed, starts[index + _AHEAD])
            prefetch(packed, starts[index + _AHEAD] + 8)
        at, row = starts[index], rows[index]
        a_start, a_end, b_start, b_end = _spans(packed, at)
        held[index, 0], held[index, 1], held[index, 2], held[index, 3] = a_start, a_end, b_start, b_end
        b_position = a_end - a_start + 2
        size, sizes = b_position + b_end - b_start + 1, packed[at + _SIZES]
        copy_items(zeros_and_ones, 0, width, row, 0)
        copy_items(zeros_and_ones, width, width + size, row, length)
        copy_items(zeros_and_ones, width, width + size - b_position, row, 2 * length + b_position)
        copy_items(tokens, a_start, a_end, row, 1)
        copy_items(tokens, b_start, b_end, row, b_position)
        row[0], row[b_position - 1], row[size - 1], row[width - 1] = cls, sep, sep, sizes >> _LABEL & 1

        column, at = 3 * length, at + _BITMAP
        for first in range(0, size, 64):
            left, at = packed[np.uint64(at)], at + 1
            while left:
                position = np.uint64(first + trailing_zeros(left))
                row[np.uint64(column)], row[np.uint64(column + predictions)] = position, row[position]
                row[np.uint64(column + 2 * predictions)], row[position] = ONE, mask
                column, left = column + 1, without_lowest(left)
        for word in range(at, at + (sizes >> _EXCEPTIONS)):
            place, shown = packed[np.uint64(word)] & _LOW_HALF, packed[np.uint64(word)] >> 32
            original = tokens[np.uint64(place + (a_start - 1 if place < b_position else b_start - b_position))]
            row[np.uint64(place)] = original if shown == KEPT else shown
