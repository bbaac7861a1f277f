"""Hash tables that kernels search: of any numbers, and of a vocabulary's tokens by their bytes."""

from typing import NamedTuple

import numpy as np

from pretrain_ops.kernels import Buffer, Bytes, Int64s, helper, inline, kernel

ABSENT = (1 << 63) - 1
LONGEST_PIECE = 512
"""The kernels' time for a piece of text grows with the square of its bytes, so the library takes longer ones."""
_MIXER = 0x2545F4914F6CDD1D


def table_of(keys: Int64s, values: Int64s) -> Int64s:
    """The keys are not negative. Of equal ones, the last is found."""
    table = np.full(4 << len(keys).bit_length(), -1, np.int64)
    _fill_table(keys, values, table)
    return table


class TokenTable(NamedTuple):
    places: Int64s
    """Each token's place in `starts`, by its hash."""
    text: Buffer
    starts: Int64s

    @classmethod
    def of(cls, text: Buffer, lengths: list[int]) -> "TokenTable":
        starts = np.cumsum([0, *lengths], dtype=np.int64)
        hashes, sizes = np.zeros(len(lengths), np.int64), np.diff(starts)
        longer = np.flatnonzero(sizes)
        for offset in range(min(sizes.max(initial=0), LONGEST_PIECE)):
            longer = longer[sizes[longer] > offset]
            hashes[longer] = (hashes[longer] ^ text[starts[longer] + offset]) * _MIXER
        return cls(table_of(hashes & ABSENT, np.arange(len(lengths))), text, starts)


@inline
def mixed(value: int) -> int:
    """Multiply without a sign, since Numba takes it for granted that signed numbers never overflow."""
    return np.int64(np.uint64(value) * np.uint64(_MIXER))  # type: ignore[return-value]


@inline
def _first_place(key: int, table: Int64s) -> int:
    return mixed(key) >> 36 & len(table) - 2


@kernel
def _fill_table(keys: Int64s, values: Int64s, table: Int64s) -> None:
    for index in range(len(keys) - 1, -1, -1):
        place = _first_place(keys[index], table)
        while table[place] >= 0:
            place = place + 2 & len(table) - 1
        table[place], table[place + 1] = keys[index], values[index]


@inline
def value_of(key: int, table: Int64s) -> int:
    place = _first_place(key, table)
    while table[np.uint64(place)] != key:
        if table[np.uint64(place)] < 0:
            return ABSENT
        place = place + 2 & len(table) - 1
    return int(table[np.uint64(place + 1)])


@helper
def find_token(piece: Bytes, places: Int64s, text: Buffer, starts: Int64s) -> int:
    """Return the place in a `TokenTable` of the token that spells the piece, or -1."""
    key = 0
    for byte in piece:
        key = mixed(key ^ byte)
    key &= ABSENT
    place = _first_place(key, places)
    while places[place] >= 0:
        token = places[place + 1]
        if places[place] == key and starts[token + 1] - starts[token] == len(piece):
            same = 0
            while same < len(piece) and piece[same] == text[starts[token] + same]:
                same += 1
            if same == len(piece):
                return int(token)
        place = place + 2 & len(places) - 1
    return -1
