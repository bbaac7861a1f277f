"""Examples in about 40 bytes each, since all of a shard's must wait for the last shuffle; and their rows.

An example is a run of varints: where A starts among the tokens, its size, the same for B, the label, and the number
of masked positions. Then for each of those, from the left, `gap * 4 + fate`, followed by an id if one replaces it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pretrain_ops.kernels import Buffer, Flags, Int32s, Int32Table, Int64s, helper, inline, kernel
from pretrain_ops.kernels.bits import trailing_zeros
from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.recipes.bert.settings import MARKERS, BertSettings
from pretrain_ops.recipes.origins import Origins
from pretrain_ops.records.unaligned import prefetch

# A masked position's fate is one of these, or the id that replaces its token.
MASKED, KEPT = -2, -1
ONE = int(np.float32(1).view(np.int32))
"""A weight of 1.0, as a table holds it."""
TABLE_BYTES = 1 << 18  # With its encoded form, a table stays in the processor's cache.
_AHEAD, _TOKENS_IN_CACHE_LINE = 4, 16

Masks = tuple[Int32s, Int32s]
"""The masked positions' fates, and words of 32 bits that say which positions those are."""


class Examples(NamedTuple):
    packed: Buffer
    starts: Int64s
    """Where each is in `packed`, in the order of writing."""
    is_written: Flags
    """For each of the shard's tokens, whether any example holds it."""


def largest_example(predictions: int) -> int:
    return 36 + 8 * predictions


def tables(
    examples: Examples, tokens: Int32s, settings: BertSettings, special_ids: SpecialIds, origins: Origins
) -> Iterator[Int32Table]:
    """Each is valid until the next is asked for."""
    length = settings.max_seq_length
    width = 3 * length + 3 * settings.predictions + 1
    table = np.empty((TABLE_BYTES // (4 * width) + 1, width), np.int32)
    markers = special_ids["[CLS]"], special_ids["[SEP]"], special_ids["[MASK]"]
    held = np.empty((len(examples.starts), 4), np.int32)
    for first in range(0, len(examples.starts), len(table)):
        starts = examples.starts[first : first + len(table)]
        _fill_rows(examples.packed, starts, tokens, length, *markers, table, held[first:])
        yield table[: len(starts)]
    origins.add_records(held, spans_per_record=2)


@inline
def _put(out: Buffer, at: int, value: int) -> int:
    while value >= 0x80:
        out[np.uint64(at)] = value & 0x7F | 0x80
        value, at = value >> 7, at + 1
    out[np.uint64(at)] = value
    return at + 1


@inline
def _get(packed: Buffer, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = packed[np.uint64(at)]
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
        if byte < 0x80:
            return value, at


@inline
def set_fate(masks: Masks, position: int, fate: int) -> None:
    fates, bits = masks
    fates[np.uint64(position)] = fate
    bits[np.uint64(position >> 5)] |= 1 << (position & 31)


@helper
def pack(pair: tuple[int, int, int, int, int], masks: Masks, positions: Int32s, out: Buffer, at: int) -> int:
    """Append an example, and clear its masks. `positions` is scratch."""
    fates, bits = masks
    count = previous = 0
    for index in range(len(bits)):
        left, bits[index] = bits[index] & 0xFFFFFFFF, 0
        while left:
            positions[np.uint64(count)] = 32 * index + trailing_zeros(left)
            count, left = count + 1, left & left - 1
    for value in pair:
        at = _put(out, at, value)
    at = _put(out, at, count)
    for position in positions[:count]:
        fate = fates[np.uint64(position)]
        at = _put(out, at, (position - previous) * 4 + min(fate, 0) - MASKED)
        if fate >= 0:
            at = _put(out, at, fate)
        previous = position
    return at


@inline
def _copy(source: Int32s, out: Int32s) -> None:
    for at in range(len(source)):
        out[at] = source[at]


@inline
def _fill(out: Int32s, value: int) -> None:
    for at in range(len(out)):
        out[at] = value


@inline
def _prefetch_tokens(packed: Buffer, at: int, tokens: Int32s) -> None:
    for _ in range(2):
        start, at = _get(packed, at)
        size, at = _get(packed, at)
        for token in range(start, start + size, _TOKENS_IN_CACHE_LINE):
            prefetch(tokens, token)


@kernel
def _fill_rows(
    packed: Buffer,
    starts: Int64s,
    tokens: Int32s,
    length: int,
    cls: int,
    sep: int,
    mask: int,
    rows: Int32Table,
    held: Int32Table,
) -> None:
    """`held` gets the starts and ends of each record's two spans of `tokens`."""
    predictions = (rows.shape[1] - 1) // 3 - length
    for index, at in enumerate(starts):
        if index + _AHEAD < len(starts):  # Shuffled examples lie far apart, and so do their tokens.
            _prefetch_tokens(packed, starts[index + _AHEAD // 2], tokens)
            prefetch(packed, starts[index + _AHEAD])
        a_start, at = _get(packed, at)
        a_size, at = _get(packed, at)
        b_start, at = _get(packed, at)
        b_size, at = _get(packed, at)
        label, at = _get(packed, at)
        count, at = _get(packed, at)
        spans = held[index]
        spans[0], spans[1], spans[2], spans[3] = a_start, a_start + a_size, b_start, b_start + b_size
        row, size = rows[index], a_size + b_size + MARKERS
        _copy(tokens[a_start : a_start + a_size], row[1:])
        _copy(tokens[b_start : b_start + b_size], row[a_size + 2 :])
        _fill(row[size:], 0)
        _fill(row[length : length + size], 1)
        _fill(row[2 * length + a_size + 2 : 2 * length + size], 1)
        row[0], row[a_size + 1], row[size - 1], row[-1] = cls, sep, sep, label
        position, predicted = 0, row[3 * length :]
        positions, originals, weights = predicted, predicted[predictions:], predicted[2 * predictions :]
        for column in range(count):
            value, at = _get(packed, at)
            position, fate = position + (value >> 2), (value & 3) + MASKED
            original = row[np.uint64(position)]
            positions[column], originals[column], weights[column] = position, original, ONE
            shown = mask if fate == MASKED else original
            if fate >= 0:
                shown, at = _get(packed, at)
            row[np.uint64(position)] = shown
