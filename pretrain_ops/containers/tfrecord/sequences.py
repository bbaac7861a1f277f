"""Encode and decode framed `tf.train.Example` bytes with one list of ids of any length, many records a call."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pretrain_ops.containers.errors import DamagedRecord
from pretrain_ops.containers.tfrecord import wire
from pretrain_ops.containers.tfrecord.decode import FAULTS, ReadInto, are_equal, field_at, read_frames
from pretrain_ops.containers.tfrecord.encode import ENTRY_FRAMING, close_frame, open_frame, prepend_entry
from pretrain_ops.containers.tfrecord.varints import (
    LONGEST_VARINT,
    SPARE,
    count_varints,
    pack_integers,
    scratch_for,
    unpack_integers,
)
from pretrain_ops.containers.tfrecord.wire import FIELD_1, FIELD_2, FOOTER_BYTES, HEADER_BYTES, INT64_LIST
from pretrain_ops.kernels import Buffer, Bytes, Int32s, Int64s, kernel
from pretrain_ops.records.schema import Feature
from pretrain_ops.records.sequences import Sequences
from pretrain_ops.records.unaligned import copy_items

_LARGEST_FRAMING = HEADER_BYTES + 6 + ENTRY_FRAMING + FOOTER_BYTES


def encode_sequences(records: Sequences, feature: Feature) -> memoryview:
    name = np.frombuffer(feature.name.encode(), np.uint8)
    out = np.empty(len(records) * (_LARGEST_FRAMING + len(name)) + LONGEST_VARINT * len(records.values), np.uint8)
    scratch = np.empty(ENTRY_FRAMING + len(name) + LONGEST_VARINT * records.lengths.max(initial=0) + SPARE, np.uint8)
    values = np.require(records.values, np.int32, ["C", "W"])
    return out.data[: _encode(values, records.starts, name, feature.limit, scratch, out)]


def decode_sequences(data: Bytes, starts: Int64s, ends: Int64s, feature: Feature) -> Sequences:
    """Return the records whose messages lie at these places in `data`. A fault's index counts among those records."""
    name = np.frombuffer(feature.name.encode(), np.uint8)
    values, edges = np.empty((ends - starts).sum(), np.int32), np.zeros(len(starts) + 1, np.int64)
    scratch = scratch_for((ends - starts).max(initial=0))
    count, fault, found = _decode(data, starts, ends, name, feature.limit, values, edges, scratch)
    if fault:
        raise DamagedRecord(count, starts[count], FAULTS[fault].format(feature=feature, found=found))
    return Sequences(values[: edges[-1]], edges)


def read_sequences(read_into: ReadInto, feature: Feature) -> Iterator[Sequences]:
    """Yield a file's records in order."""
    return read_frames(read_into, partial(decode_sequences, feature=feature))


@kernel
def _encode(values: Int32s, starts: Int64s, name: Bytes, limit: int, scratch: Buffer, out: Buffer) -> int:
    frame, packed = 0, ENTRY_FRAMING + len(name)
    for index in range(len(starts) - 1):
        end = pack_integers(values, starts[index], starts[index + 1], limit, scratch, packed)
        start = prepend_entry(scratch, packed, end, INT64_LIST, name, 0, len(name))
        at = open_frame(out, frame, end - start)
        frame = close_frame(out, frame, at + copy_items(scratch, start, end, out, at))
    return frame


@kernel
def _decode(
    data: Bytes, starts: Int64s, ends: Int64s, name: Bytes, limit: int, values: Int32s, edges: Int64s, scratch: Int32s
) -> tuple[int, int, int]:
    """Return how many records are sound, the fault of the one after them, and the number that goes with it."""
    for index in range(len(starts)):
        end = ends[index]
        features, features_end = field_at(data, starts[index], end, FIELD_1)
        entry, entry_end = field_at(data, features, features_end, FIELD_1)
        key, key_end = field_at(data, entry, entry_end, FIELD_1)
        value, value_end = field_at(data, key_end, entry_end, FIELD_2)
        if features_end != end or value < 0 or value_end != entry_end:
            return index, wire.MALFORMED, 0
        if entry_end != end or not are_equal(data, key, key_end, name, 0, len(name)):
            return index, wire.UNKNOWN_FEATURE, 0
        listed, listed_end = field_at(data, value, end, INT64_LIST)
        packed, packed_end = (end, end) if listed == end else field_at(data, listed, listed_end, FIELD_1)
        if packed_end != end:
            return index, wire.WRONG_TYPE, 0
        first = edges[index]
        edges[index + 1] = last = first + count_varints(data, packed, end)
        fault, found = unpack_integers(data, packed, end, 0, limit, values, first, last, scratch)
        if fault:
            return index, fault, found
    return len(starts), wire.NO_FAULT, 0
