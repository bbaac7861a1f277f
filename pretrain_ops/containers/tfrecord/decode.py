"""Decode framed `tf.train.Example` bytes into tables, and check everything on the way.

The bytes may be anything at all, so every read is bounded by a length that was checked first.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from pretrain_ops.containers.errors import DamagedRecord
from pretrain_ops.containers.tfrecord import wire
from pretrain_ops.containers.tfrecord.crc import length_crc, masked_crc
from pretrain_ops.containers.tfrecord.frames import LARGEST_PAYLOAD, is_header
from pretrain_ops.containers.tfrecord.offsets import find_ends
from pretrain_ops.containers.tfrecord.varints import scratch_for, unpack_integers
from pretrain_ops.containers.tfrecord.wide import unpack_wide
from pretrain_ops.containers.tfrecord.wire import (
    DATA_CHECKSUM,
    FIELD_1,
    FIELD_2,
    FOOTER_BYTES,
    HEADER_BYTES,
    LENGTH_CHECKSUM,
    MALFORMED,
    MISSING_FEATURE,
    NO_FAULT,
    OUT_OF_RANGE,
    OVERSIZED,
    UNKNOWN_FEATURE,
    WRONG_LENGTH,
    WRONG_TYPE,
    Layout,
    largest_frame,
)
from pretrain_ops.kernels import Bytes, Int32s, Int32Table, Int64s, Int64Table, inline, kernel
from pretrain_ops.kernels.bits import trailing_zeros
from pretrain_ops.records.schema import Rows, Schema
from pretrain_ops.records.unaligned import copy_items, load_4, load_8

READ_BYTES = 1 << 20  # With the rows that it fills, this stays in the processor's last cache.

Decoded = TypeVar("Decoded")
ReadInto = Callable[[memoryview], int]
"""A binary file's `readinto`."""

FAULTS = {
    LENGTH_CHECKSUM: "the CRC of its length is wrong",
    DATA_CHECKSUM: "the CRC of its data is wrong",
    OVERSIZED: "it has {found:,} bytes, far more than the schema allows",
    MALFORMED: "it is not a tf.train.Example",
    UNKNOWN_FEATURE: "it has a feature that is repeated or not in the schema",
    MISSING_FEATURE: "it lacks the feature '{feature.name}'",
    WRONG_TYPE: "'{feature.name}' is not a packed list of {feature.dtype}",
    WRONG_LENGTH: "'{feature.name}' has {found} values, not {feature.length}",
    OUT_OF_RANGE: "'{feature.name}' holds {found}, "
    "but its values must be {feature.least} or more and below {feature.limit}",
}


def read_rows(read_into: ReadInto, schema: Schema) -> Iterator[Rows]:
    """Yield a file's records as tables."""
    layout, has_blob = Layout.of(schema), any(feature.dtype == "bytes" for feature in schema)

    def decode(data: Bytes, starts: Int64s, ends: Int64s) -> Rows:
        return Rows(_table_of(data, starts, ends, starts, layout, schema), data.tobytes() if has_blob else b"")

    # The limit is generous, so that a record with a wrong length or an extra feature is reported as that.
    largest = LARGEST_PAYLOAD if any(each.is_text for each in schema) else largest_frame(schema) + (1 << 24)
    return read_frames(read_into, decode, largest)


def read_frames(
    read_into: ReadInto, decode: Callable[[Bytes, Int64s, Int64s], Decoded], largest: int = LARGEST_PAYLOAD
) -> Iterator[Decoded]:
    """Read a file in blocks, and yield what `decode` makes of each block's messages, given their starts and ends.

    The records before a damaged one are yielded before it is reported.
    """
    pending, records, offset, lacking = b"", 0, 0, 0
    while True:
        block = np.empty(len(pending) + max(READ_BYTES, lacking), np.uint8)
        block.data[: len(pending)] = pending
        if not (added := read_into(block.data[len(pending) :])):
            break
        data = block[: len(pending) + added]
        edges = np.empty(len(data) // HEADER_BYTES + 2, np.int64)
        edges[0], headers = 0, find_ends(data, edges[1:])
        whole = headers - int(edges[headers] > len(data))
        count, fault = _check_frames(data, edges[:whole], edges[1:])
        starts, ends = edges[:count] + HEADER_BYTES, edges[1 : count + 1] - FOOTER_BYTES
        try:
            if count:
                yield decode(data, starts, ends)
        except DamagedRecord as error:
            if error.index:
                yield decode(data, starts[: error.index], ends[: error.index])
            raise DamagedRecord(records + error.index, offset + edges[error.index], error.fault) from error
        used = int(edges[count])
        records, offset, pending, lacking = records + count, offset + used, data[used:].tobytes(), 0
        size = int.from_bytes(pending[:8], "little")
        if len(pending) >= HEADER_BYTES and not fault:
            fault = LENGTH_CHECKSUM if not is_header(pending[:HEADER_BYTES]) else OVERSIZED * (size > largest)
            lacking = HEADER_BYTES + size + FOOTER_BYTES - len(pending)  # A large frame is read in one go.
        if fault:
            raise DamagedRecord(records, offset, FAULTS[fault].format(found=size))
    if pending:
        raise DamagedRecord(records, offset, "the file is cut off in the middle of it")


def check_frames(data: Bytes, starts: Int64s, ends: Int64s) -> None:
    """Check the lengths and CRCs of the frames at these places. A fault's index counts among those records."""
    count, fault = _check_frames(data, starts, ends)
    if fault:
        raise DamagedRecord(count, starts[count], FAULTS[fault])


def decode_rows(data: Bytes, starts: Int64s, ends: Int64s, layout: Layout, schema: Schema) -> Rows:
    """Return the records whose messages lie at these places in `data`. A fault's index counts among those records."""
    sizes = ends - starts
    table = _table_of(data, starts, ends, np.cumsum(sizes) - sizes, layout, schema)
    if all(feature.dtype != "bytes" for feature in schema):
        return Rows(table)
    return Rows(table, b"".join(data.data[start:end] for start, end in zip(starts, ends, strict=True)))


def _table_of(data: Bytes, starts: Int64s, ends: Int64s, in_blob: Int64s, layout: Layout, schema: Schema) -> Int32Table:
    """`in_blob` says where each message will start in the table's blob."""
    width = layout.width
    # A value takes a byte or more. So a message that is shorter is the last to be tried, and memory stays bounded.
    rows = min(len(starts), int((ends - starts).sum()) // sum(feature.length for feature in schema) + 1)
    table, scratch = np.empty(rows * width, np.int32), scratch_for(width)
    previous = np.zeros((len(schema), 3), np.int64)
    count, fault, feature, found = _decode_messages(data, starts, ends, in_blob, *layout, table, scratch, previous)
    if fault:
        raise DamagedRecord(count, starts[count], FAULTS[fault].format(feature=schema[feature], found=found))
    return table.reshape(rows, width)


@inline
def field_at(data: Bytes, at: int, end: int, tag: int) -> tuple[int, int]:
    """Return where the content of the field at `at` starts and ends, or (-1, -1) for another tag or an overrun."""
    if at < 0 or at + 2 > end or data[np.uint64(at)] != tag:
        return -1, -1
    size, shift, at = data[np.uint64(at + 1)] + 0, 7, at + 2
    while size >> shift:  # The last byte's continuation bit is set.
        if at == end or shift == 35:
            return -1, -1
        size += data[np.uint64(at)] - 1 << shift
        shift, at = shift + 7, at + 1
    return (at, at + size) if at + size <= end else (-1, -1)


@inline
def are_equal(data: Bytes, start: int, end: int, other: Bytes, other_start: int, other_end: int) -> bool:
    if end - start != other_end - other_start:
        return False
    if end - start >= 8:  # The last word may overlap the one before it.
        while start < end - 8 and load_8(data, start) == load_8(other, other_start):
            start, other_start = start + 8, other_start + 8
        return start >= end - 8 and load_8(data, end - 8) == load_8(other, other_end - 8)
    while start < end and data[np.uint64(start)] == other[np.uint64(other_start)]:
        start, other_start = start + 1, other_start + 1
    return start == end


@inline
def _parse_entry(
    data: Bytes, at: int, end: int, names: Bytes, features: Int64Table, feature: int, seen: int
) -> tuple[int, int, int, int]:
    """Return a fault, the entry's feature, and where its values start and end. `feature` is the likeliest."""
    entry, at = field_at(data, at, end, FIELD_1)
    name, name_end = field_at(data, entry, at, FIELD_1)
    value, value_end = field_at(data, name_end, at, FIELD_2)
    if value < 0 or value_end != at:
        return MALFORMED, 0, 0, 0
    for _ in range(len(features)):
        facts = features[np.uint64(feature)]
        if are_equal(data, name, name_end, names, facts[wire.NAME_START], facts[wire.NAME_END]):
            if seen >> feature & 1:
                break
            values, values_end = field_at(data, value, at, facts[wire.LIST_TAG])
            packed, packed_end = field_at(data, values, values_end, FIELD_1)
            return WRONG_LENGTH if values == at else WRONG_TYPE if packed_end != at else NO_FAULT, feature, packed, at
        feature = feature + 1 if feature + 1 < len(features) else 0
    return UNKNOWN_FEATURE, 0, 0, 0


@inline
def _decode_values(
    data: Bytes, start: int, end: int, to_blob: int, facts: Int64s, table: Int32s, row: int, scratch: Int32s
) -> tuple[int, int]:
    """Return a fault and its number. Adding `to_blob` to a place in `data` gives its place in the blob."""
    first, last = row + facts[wire.FIRST_COLUMN], row + facts[wire.END_COLUMN]
    if facts[wire.IS_WIDE]:
        found = unpack_wide(data[start:end], table[first:last])
        return NO_FAULT if 2 * found == last - first else MALFORMED if found < 0 else WRONG_LENGTH, found
    if facts[wire.LIST_TAG] == wire.INT64_LIST:
        return unpack_integers(data, start, end, facts[wire.LEAST], facts[wire.LIMIT], table, first, last, scratch)
    if facts[wire.LIST_TAG] == wire.BYTES_LIST:
        table[first], table[first + 1] = start + to_blob, end + to_blob
    elif end - start == 4 * (last - first):
        copy_items(data, start, end, table, first)
    else:
        return MALFORMED if end - start & 3 else WRONG_LENGTH, end - start >> 2
    return NO_FAULT, 0


@kernel
def _check_frames(data: Bytes, starts: Int64s, ends: Int64s) -> tuple[int, int]:
    """Return how many frames are sound, and the fault of the one after them."""
    for count in range(len(starts)):
        at = starts[count]
        start, end = at + HEADER_BYTES, ends[count] - FOOTER_BYTES
        if load_8(data, at) != end - start or length_crc(end - start) != load_4(data, at + 8):
            return count, LENGTH_CHECKSUM
        if masked_crc(data, start, end) != load_4(data, end):
            return count, DATA_CHECKSUM
    return len(starts), NO_FAULT


@kernel
def _decode_messages(
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    in_blob: Int64s,
    names: Bytes,
    features: Int64Table,
    table: Int32s,
    scratch: Int32s,
    previous: Int64Table,
) -> tuple[int, int, int, int]:
    """Return how many messages were decoded into the flat `table`, and then any fault, its feature and its number.

    Most entries start with the same tags, sizes and name as in the record before, and then need no parsing. So
    `previous` says, for each feature, where the entry that was last parsed starts, its values start, and it ends.
    """
    for count in range(len(starts)):
        end, to_blob, row = ends[count], in_blob[count] - starts[count], count * features[-1, wire.END_COLUMN]
        at, entries_end = field_at(data, starts[count], end, FIELD_1)
        if entries_end != end:
            return count, MALFORMED, 0, 0
        seen = feature = 0
        while at < end:
            known = previous[np.uint64(feature)]
            values, stop = at + known[1] - known[0], at + known[2] - known[0]
            if seen >> feature & 1 or not (at < stop <= end and are_equal(data, at, values, data, known[0], known[1])):
                fault, feature, values, stop = _parse_entry(data, at, end, names, features, feature, seen)
                if fault:
                    return count, fault, feature, 0
                known = previous[np.uint64(feature)]
                known[0], known[1], known[2] = at, values, stop
            fault, found = _decode_values(
                data, values, stop, to_blob, features[np.uint64(feature)], table, row, scratch
            )
            if fault:
                return count, fault, feature, found
            at, seen, feature = stop, seen | 1 << feature, feature + 1 if feature + 1 < len(features) else 0
        if trailing_zeros(~seen) < len(features):
            return count, MISSING_FEATURE, trailing_zeros(~seen), 0
    return len(starts), NO_FAULT, 0, 0
