"""The draws of Python's `random` and of NumPy's `RandomState`, for kernels. Both are MT19937.

A generator is an array: the 624 words of its state, the place of the next one, then the 624 outputs that they give.
Making the outputs all at once lets the processor work on eight at a time.
"""

import random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.kernels import UInt32s, helper, inline
from pretrain_ops.kernels.bits import leading_zeros, trailing_zeros
from pretrain_ops.kernels.lanes import LANES, load, set_lanes, store

WORDS, _LAG = 624, 397
_PLACE, _OUTPUTS = WORDS, WORDS + 1
STATE_WORDS = _OUTPUTS + WORDS


def from_python(generator: random.Random) -> UInt32s:
    return _with_outputs(np.array(generator.getstate()[1], np.uint32))


def from_numpy(generator: np.random.RandomState) -> UInt32s:
    state = generator.get_state(legacy=False)["state"]
    return _with_outputs(np.append(state["key"], state["pos"]).astype(np.uint32))


def _with_outputs(words_and_place: UInt32s) -> UInt32s:
    return np.concatenate([words_and_place, _tempered(words_and_place[:WORDS])])


@inline
def _tempered(words: Any) -> Any:
    """It takes lanes in a kernel, and an array of uint32 in Python."""
    words = words ^ words >> 11
    words ^= words << 7 & 0x9D2C5680
    words ^= words << 15 & 0xEFC60000
    return words ^ words >> 18


@helper
def _refill(state: UInt32s) -> None:
    for at in range(0, WORDS, LANES):
        following = load(state, at + 1)
        mixed = load(state, at) & 0x80000000 | following & 0x7FFFFFFF
        lagged = load(state, at + _LAG if at < WORDS - _LAG else at + _LAG - WORDS)
        words = lagged ^ mixed >> 1 ^ (following & 1 == 1) & 0x9908B0DF
        store(state, at, words)
        if not at:  # Reads that run past the last word must go on with the first, so those are copied behind it.
            store(state, WORDS, words)
    for at in range(0, WORDS, LANES):
        store(state, _OUTPUTS + at, _tempered(load(state, at)))
    state[_PLACE] = 0


@inline
def _output_at(state: UInt32s, place: int) -> int:
    return np.int64(state[np.uint64(_OUTPUTS + place)])  # type: ignore[return-value]


@inline
def outputs_left(state: UInt32s) -> int:
    """Return how many outputs `peek` can see."""
    return WORDS - state[_PLACE]  # type: ignore[no-any-return]


@inline
def peek(state: UInt32s, offset: int) -> int:
    """Return a coming output of 32 bits, without drawing it."""
    return _output_at(state, state[_PLACE] + offset)


@inline
def skip(state: UInt32s, outputs: int) -> None:
    state[_PLACE] += outputs


@inline
def _output(state: UInt32s) -> int:
    if state[_PLACE] >= WORDS:
        _refill(state)
    place = state[_PLACE] + 0
    state[_PLACE] = place + 1
    return _output_at(state, place)


@inline
def place_of(state: UInt32s) -> int:
    """Return how many of the current outputs have been used."""
    return np.int64(state[_PLACE])  # type: ignore[return-value]


@inline
def outputs_at(state: UInt32s, place: int) -> Any:
    return load(state, _OUTPUTS + place)


@inline
def real(state: UInt32s) -> float:
    """Draw as `random()` does, in both Python and NumPy."""
    return real_bits(state) / 2.0**53


@inline
def real_bits(state: UInt32s) -> int:
    """Draw as `real` does, and return that times 2**53."""
    high = _output(state) >> 5
    return (high << 26) + (_output(state) >> 6)


@inline
def python_below(state: UInt32s, bound: int) -> int:
    """Draw as `randrange(bound)` does, for a bound from 1 to 2**32 - 1."""
    spare_bits: int = leading_zeros(np.int64(bound)) - 32
    while True:
        value = _output(state) >> spare_bits
        if value < bound:
            return value


@inline
def python_shuffle(state: UInt32s, items: NDArray[Any]) -> None:
    """Shuffle a flat array of any type in place, as Python's `shuffle` does."""
    python_shuffle_first(state, items, len(items), len(items))


@helper
def python_shuffle_first(state: UInt32s, items: NDArray[Any], size: int, wanted: int) -> None:
    """Make the draws of a shuffle of `items[:size]`, but put only the first `wanted` right, which halves the moves.

    Unless all are wanted, the array must have room for twice `size`. No branch depends on whether a draw is refused,
    since the processor would mispredict that a third of the time.
    """
    last = size - 1
    while last > 0:
        if state[_PLACE] >= WORDS:
            _refill(state)
        # Until the state is used up or the bound loses a bit, nothing but `last` passes from one draw to the next.
        at, spare_bits = state[_PLACE] + 0, leading_zeros(last + 1) - 32
        lowest = (1 << 31 - spare_bits) - 1
        while last >= max(lowest, wanted) and at < WORDS:
            drawn, here, at = np.uint64(_output_at(state, at) >> spare_bits), np.uint64(last), at + 1
            items[drawn] = items[here]  # A refused draw lies beyond `last`, where nothing is wanted.
            last += np.int64(here < drawn) - 1  # type: ignore[assignment]
        spare_bits = leading_zeros(last + 1) - 32
        while 0 < last < wanted and at < WORDS:
            drawn, here = np.uint64(_output_at(state, at) >> spare_bits), np.uint64(last)
            other = min(drawn, here)  # A refused draw swaps an item with itself.
            items[here], items[other] = items[other], items[here]
            spare_bits += (last & last + 1 == 0) & (drawn <= here)
            last, at = last + np.int64(here < drawn) - 1, at + 1  # type: ignore[assignment]
        state[_PLACE] = at


@inline
def numpy_below(state: UInt32s, bound: int) -> int:
    """Draw as NumPy's `randint(bound)` does, for a bound from 1 to 2**32."""
    if bound == 1:
        return 0
    mask: int = (1 << 64 - leading_zeros(bound - 1)) - 1
    # Eight draws are tried at once, since the processor could not predict which is the first to be accepted.
    place = state[_PLACE] + 0
    if place + LANES <= WORDS and bound < 1 << 31:
        accepted = set_lanes(outputs_at(state, place) & mask < bound)
        if accepted:
            place += trailing_zeros(accepted)
            state[_PLACE] = place + 1
            return _output_at(state, place) & mask
    while True:
        value = _output(state) & mask
        if value < bound:
            return value
