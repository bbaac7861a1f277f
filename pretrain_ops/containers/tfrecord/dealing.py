"""Deal a stream of sound TFRecord frames to several writers in turn."""

from collections.abc import Callable, Sequence

import numpy as np

from pretrain_ops.containers.tfrecord.wire import FOOTER_BYTES, HEADER_BYTES
from pretrain_ops.kernels import Buffer, Bytes, Int64s, kernel
from pretrain_ops.records.unaligned import load_8

_FRAMING = HEADER_BYTES + FOOTER_BYTES


class Dealer:
    def __init__(self, writers: Sequence[Callable[[memoryview], object]]) -> None:
        self._writers = writers
        self._pending, self._turn = b"", 0

    def write(self, block: bytes) -> None:
        """A block may end inside a record."""
        data = np.frombuffer(self._pending + block, np.uint8)
        starts, hand = np.zeros(len(data) // _FRAMING + 1, np.int64), np.empty(len(data), np.uint8)
        count, hands = _find_frames(data, starts), len(self._writers)
        for first in range(min(count, hands)):
            size = _gather(data, starts[: count + 1], first, hands, hand)
            self._writers[(self._turn + first) % hands](hand.data[:size])
        self._pending, self._turn = data[starts[count] :].tobytes(), (self._turn + count) % hands


@kernel
def _find_frames(data: Bytes, starts: Int64s) -> int:
    count = at = 0
    while at + _FRAMING <= len(data) and 0 <= load_8(data, at) <= len(data) - at - _FRAMING:
        at += _FRAMING + load_8(data, at)
        count += 1
        starts[count] = at
    return count


@kernel
def _gather(data: Bytes, starts: Int64s, first: int, step: int, hand: Buffer) -> int:
    size = 0
    for index in range(first, len(starts) - 1, step):
        frame, out = data[starts[index] : starts[index + 1]], hand[size:]
        for at in range(len(frame)):
            out[at] = frame[at]
        size += len(frame)
    return size
