"""16-bit numbers as a packed int64 list, in which each takes one to three bytes, or ten if it is negative.

The signs of audio samples cannot be predicted, so neither direction branches on a value.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pretrain_ops.kernels import Array, Buffer, Bytes, kernel
from pretrain_ops.records.unaligned import load_4, load_8, store_4

Shorts = Annotated[NDArray[np.int16], Array("int16")]
ReadOnlyShorts = Annotated[NDArray[np.int16], Array("int16", read_only=True)]

_LONGEST = 10
_SPARE = 12  # So many bytes are read or written for every value.
_NEGATIVE_END = 0x01FF


def pack_shorts(values: ArrayLike) -> memoryview:
    shorts = np.asarray(values).astype(np.int16, order="C", casting="safe", copy=False).view()
    shorts.flags.writeable = False
    out = np.empty(_LONGEST * len(shorts) + _SPARE, np.uint8)
    return out.data[: _pack(shorts, out)]


def unpack_shorts(parts: Sequence[memoryview]) -> NDArray[np.int16] | None:
    """Return None if the parts hold anything but 16-bit numbers."""
    padded = np.frombuffer(b"".join([*parts, bytes(_SPARE)]), np.uint8)
    out = np.empty(len(padded), np.int16)
    count = _unpack(padded, out)
    return None if count < 0 else out[:count]


@kernel
def _pack(values: ReadOnlyShorts, out: Buffer) -> int:
    at = 0
    for index in range(len(values)):
        value = np.int64(values[index])
        sign = value >> 63
        second, third = np.int64(value >= 1 << 7), np.int64(value >= 1 << 14)
        groups = value & 0x7F | value << 1 & 0x7F00 | value << 2 & 0x7F0000
        store_4(out, at, groups | second << 7 | third << 15 | sign & 0xFF808080)
        store_4(out, at + 4, -1)
        store_4(out, at + 8, _NEGATIVE_END)
        at += 1 + second + third + (sign & 9)  # type: ignore[assignment]
    return at


@kernel
def _unpack(padded: Bytes, out: Shorts) -> int:
    """Returns the count, or -1."""
    at = count = wrong = 0
    end = len(padded) - _SPARE
    while at < end:
        word = load_8(padded, at)
        second = word >> 7 & 1
        third = word >> 15 & second
        negative = word >> 23 & third
        value = word & 0x7F | word >> 1 & 0x3F80 & -second | word >> 2 & 0x1FC000 & -third
        if_negative = ~(word | 0x017F7F) | (load_4(padded, at + 8) & 0xFFFF ^ _NEGATIVE_END)
        wrong |= if_negative & -negative | value >> 15 & (negative - 1)
        out[np.uint64(count)] = value
        count += 1
        at += 1 + second + third + 7 * negative
    return -1 if wrong or at != end else count
