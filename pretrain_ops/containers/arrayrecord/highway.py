"""The 64-bit HighwayHash with Riegeli's key, for kernels."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.kernels import Array, Buffer, helper, inline
from pretrain_ops.records.unaligned import load_8

State = Annotated[NDArray[np.uint64], Array("uint64", dimensions=2)]
"""Scratch memory: the four lanes of each of the hash's vectors, and of the packet that is added next."""
_V0, _V1, _MUL0, _MUL1, _PACKET = range(5)

_u = np.uint64
_LOW = _u(0xFFFFFFFF)
_BYTE = tuple(_u(0xFF << 8 * place) for place in range(8))
_KEY = np.frombuffer(b"Riegeli/records\n" * 2, "<u8")
_FIRST = np.array([0xDBE6D5D5FE4CCE2F, 0xA4093822299F31D0, 0x13198A2E03707344, 0x243F6A8885A308D3], np.uint64)
_SECOND = np.array([0x3BD39E10CB0EF593, 0xC0ACF169B5F18A8C, 0xBE5466CF34E90C6C, 0x452821E638D01377], np.uint64)
_START = np.array([_FIRST ^ _KEY, _SECOND ^ (_KEY << _u(32) | _KEY >> _u(32)), _FIRST, _SECOND, [0] * 4], np.uint64)


def new_state() -> State:
    return _START.copy()


@inline
def _zipped(a: Any, b: Any) -> tuple[Any, Any]:
    """Shuffle the sixteen bytes of two lanes."""
    low = (a & _BYTE[3] | b & _BYTE[4]) >> 24 | (a & _BYTE[5] | b & _BYTE[6]) >> 16 | a & _BYTE[2]
    high = (b & _BYTE[3] | a & _BYTE[4]) >> 24 | b & _BYTE[2] | (b & _BYTE[5]) >> 16 | (b & _BYTE[1]) << 24
    low |= (a & _BYTE[1]) << 32 | (b & _BYTE[7]) >> 8 | a << 56
    return low, high | (a & _BYTE[6]) >> 8 | (b & _BYTE[0]) << 48 | a & _BYTE[7]


@helper
def _add_packet(state: State) -> None:
    for lane in range(4):
        v1 = state[_V1, lane] + state[_MUL0, lane] + state[_PACKET, lane]
        v0 = state[_V0, lane] + state[_MUL1, lane]
        state[_MUL0, lane] ^= (v1 & _LOW) * (state[_V0, lane] >> _u(32))
        state[_MUL1, lane] ^= (v0 & _LOW) * (v1 >> _u(32))
        state[_V0, lane], state[_V1, lane] = v0, v1
    for lane in range(0, 4, 2):
        for source, target in ((_V1, _V0), (_V0, _V1)):
            low, high = _zipped(state[source, lane], state[source, lane + 1])
            state[target, lane] += low
            state[target, lane + 1] += high


@inline
def _source_in_rest(place: int, size: int) -> int:
    """Say which of the last `size` bytes stands at a place in the last packet, or return -1 for a zero."""
    odd = size & 3
    if place < size - odd:
        return place
    if size & 16:
        return size - 32 + place if place >= 28 else -1
    return size - odd + (0, odd >> 1, odd - 1)[place - 16] if odd and 16 <= place < 19 else -1


@helper
def highway_hash(data: Buffer, state: State) -> int:
    for row in range(4):
        for lane in range(4):
            state[row, lane] = _START[row, lane]
    size = len(data) % 32
    start = len(data) - size
    for at in range(0, start, 32):
        for lane in range(4):
            state[_PACKET, lane] = _u(load_8(data, at + 8 * lane))
        _add_packet(state)
    if size:
        left, right = _u(size), _u(32 - size)
        for lane in range(4):
            state[_V0, lane] += left << _u(32) | left
            low, high = state[_V1, lane] & _LOW, state[_V1, lane] >> _u(32)
            state[_V1, lane] = (low << left | low >> right) & _LOW | (high << left | high >> right) << _u(32)
            state[_PACKET, lane] = 0
        for place in range(32):
            source = _source_in_rest(place, size)
            if source >= 0:
                state[_PACKET, place >> 3] |= _u(data[start + source]) << _u(8 * (place & 7))
        _add_packet(state)
    for _ in range(4):
        for lane in range(4):
            word = state[_V0, lane ^ 2]
            state[_PACKET, lane] = word << _u(32) | word >> _u(32)
        _add_packet(state)
    return int(np.int64(state[_V0, 0] + state[_V1, 0] + state[_MUL0, 0] + state[_MUL1, 0]))
