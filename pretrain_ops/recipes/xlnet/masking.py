"""Choosing the tokens to predict in half a record, with the original's draws in the original's order.

A span takes two of the generator's outputs for its length, and one or more for the gap before it. Each draw depends
on the one before, which is slow. So the span that would start at each output is worked out ahead, eight at a time.
"""

import numpy as np

from pretrain_ops.kernels import Buffer, Flags, Int32s, UInt32s, helper, inline, kernel
from pretrain_ops.kernels.bits import trailing_zeros
from pretrain_ops.kernels.lanes import LANES, count_from, load, looked_up, repeated, store, where
from pretrain_ops.recipes.mersenne import WORDS, numpy_below, outputs_at, place_of, real_bits, skip
from pretrain_ops.records.unaligned import load_8

# Spans of 1 to 5 tokens have weights 1/n. These are the thresholds that NumPy's `choice` works out from them.
_LONGEST_SPAN = 5
_WEIGHTS = 1.0 / np.arange(1, _LONGEST_SPAN + 1)
_SHARES = np.cumsum(_WEIGHTS / _WEIGHTS.sum())
_SPAN_THRESHOLDS = np.ceil(_SHARES / _SHARES[-1] * 2.0**53).astype(np.int64)
_BITS_AT_ONCE = 56

# A plan has a span's length in 3 bits, the number of outputs that it takes in 3, and then its gap. It is negative
# where the draws must be made one by one. The array of plans ends with two tables by length.
_MOST_OUTPUTS = 6
_CONTEXTS = WORDS + 1
_GAP_MASKS = _CONTEXTS + LANES


def plans_for(alpha: int, beta: int) -> Int32s:
    """Return the array that `plan_spans` fills. A span's context is the tokens around it that stay unmasked."""
    contexts = [length * alpha // beta for length in range(LANES)]
    masks = [(1 << (context - 1).bit_length()) - 1 for context in contexts]
    return np.array([-1] * _CONTEXTS + contexts + masks, np.int32)


@helper
def plan_spans(numpy: UInt32s, plans: Int32s) -> None:
    """Plan a span at each of the generator's outputs but the last few."""
    contexts, masks = load(plans, _CONTEXTS), load(plans, _GAP_MASKS)
    for at in range(0, WORDS - LANES, LANES):
        high, length, unsure = outputs_at(numpy, at) >> 5, repeated(1), repeated(0)
        for index in range(_LONGEST_SPAN - 1):
            length -= high > _SPAN_THRESHOLDS[index] >> 26
            unsure |= high == _SPAN_THRESHOLDS[index] >> 26  # Only then does the second output matter.
        context, mask, plan = looked_up(contexts, length), looked_up(masks, length), repeated(-1)
        for taken in range(_MOST_OUTPUTS, 2, -1):
            gap = outputs_at(numpy, at + taken - 1) & mask
            plan = where(gap < context, gap << 6 | taken << 3, plan)
        store(plans, at, plan | length | unsure | (context == 1))  # A choice of one gap takes no output.


@inline
def _keep_plans(numpy: UInt32s, earlier_place: int, plans: Int32s) -> None:
    if place_of(numpy) < earlier_place:  # The generator has made new outputs.
        plan_spans(numpy, plans)


@inline
def _draw_span(numpy: UInt32s, plans: Int32s, most: int) -> tuple[int, int]:
    """Return a span's length, and the gap before it."""
    place = place_of(numpy)
    plan = np.int64(plans[np.uint64(place)])
    if plan >= 0 and plan & 7 <= most:
        skip(numpy, plan >> 3 & 7)  # type: ignore[arg-type]
        return plan & 7, plan >> 6  # type: ignore[return-value]
    draw, length = real_bits(numpy), 1
    for index in range(_LONGEST_SPAN - 1):
        length += _SPAN_THRESHOLDS[index] <= draw
    length = min(length, most)
    gap = numpy_below(numpy, plans[_CONTEXTS + length] + 0)
    _keep_plans(numpy, place, plans)
    return length, gap


def word_starts_of(tokens: Int32s, starts_word: Flags) -> Buffer:
    """Return a bit for each token that says whether it starts a word, and room to read past the last."""
    flags = np.zeros(len(tokens) + 128, np.bool_)
    _look_up(tokens, starts_word, flags)
    return np.packbits(flags, bitorder="little")


@kernel
def _look_up(tokens: Int32s, starts_word: Flags, flags: Flags) -> None:
    for at in range(len(tokens)):
        flags[at] = starts_word[np.uint32(tokens[at])]


@helper
def mask_half(
    runs: tuple[int, int, int, int, int], goal: int, word_starts: Buffer, numpy: UInt32s, plans: Int32s, marks: Int32s
) -> None:
    """Mark `goal` of the tokens. The marks are in the text's order, even if the row is backward.

    In that order, a half has two runs of text with a marker between them. `runs` gives the first's start, the marker's
    place, the second's end, and what to add to a place in each run to find its token. The other places hold markers.
    """
    lead, split, stop, first_shift, second_shift = runs
    size, cursor, marked = len(marks) - LANES, 0, 0
    for at in range(0, size, LANES):
        store(marks, at, repeated(0))
    while cursor < size and marked < goal:
        length, gap = _draw_span(numpy, plans, goal - marked)
        start = cursor + gap
        if lead <= start < stop:  # A marker counts as a word's start.
            limit, shift = (split, first_shift) if start <= split else (stop, second_shift)
            while True:
                bit = start + shift
                steps = trailing_zeros(load_8(word_starts, bit >> 3) >> (bit & 7) | 1 << _BITS_AT_ONCE)
                start = min(start + steps, limit)
                if steps < _BITS_AT_ONCE or start == limit:
                    break
        if start + length >= size:
            break
        store(marks, start, (count_from(0) < length) & 1)
        marked += length
        cursor = start + length + plans[np.uint64(_CONTEXTS + length)] - gap
    while marked < goal:
        earlier_place, place = place_of(numpy), np.uint64(numpy_below(numpy, size))
        _keep_plans(numpy, earlier_place, plans)
        marked += 1 - marks[place]
        marks[place] = 1
