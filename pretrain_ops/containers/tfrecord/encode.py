"""Encode tables as framed `tf.train.Example` bytes, many records a call.

Each feature has a slot in a scratch buffer. Its values are packed there, and its tags and sizes are put in front of
them, from the inside out. Those stay for the next record if its values take as many bytes, as most do.
"""

import numpy as np

from pretrain_ops.containers.tfrecord import wire
from pretrain_ops.containers.tfrecord.crc import length_crc, masked_crc
from pretrain_ops.containers.tfrecord.varints import LONGEST_VARINT, SPARE, pack_integers, put_varint
from pretrain_ops.containers.tfrecord.wide import pack_wide
from pretrain_ops.containers.tfrecord.wire import FIELD_1, FIELD_2, FOOTER_BYTES, HEADER_BYTES, Layout, largest_frame
from pretrain_ops.kernels import Buffer, Bytes, Int32s, Int32Table, Int64Table, helper, inline, kernel
from pretrain_ops.kernels.bits import leading_zeros
from pretrain_ops.records.schema import Schema
from pretrain_ops.records.unaligned import copy_items, store_4

ENTRY_FRAMING = 5 * 6
"""A feature has five tags and sizes, of up to six bytes each."""
# A slot says where a feature's entry starts in the scratch buffer, where its values start, and where both end.
_START, _VALUES, _END = range(3)


class Encoder:
    def __init__(self, schema: Schema) -> None:
        self._layout = Layout.of(schema)
        self._largest_frame = largest_frame(schema)
        features = self._layout.features
        self._bytes_columns = features[features[:, wire.LIST_TAG] == wire.BYTES_LIST, wire.FIRST_COLUMN]
        fronts = ENTRY_FRAMING + features[:, wire.NAME_END] - features[:, wire.NAME_START]
        backs = LONGEST_VARINT * (features[:, wire.END_COLUMN] - features[:, wire.FIRST_COLUMN]) + SPARE
        ends = np.cumsum(fronts + backs)
        self._slots = np.zeros((len(schema), 3), np.int64)
        self._slots[:, _VALUES] = ends - backs
        self._scratch = np.empty(ends[-1], np.uint8)
        self._buffer = np.empty(0, np.uint8)

    def encode(self, table: Int32Table, blob: bytes = b"") -> memoryview:
        """Take the parts of a `schema.Rows`. The result is valid until the next call."""
        if table.shape[1] != self._layout.width:
            raise ValueError(f"rows have {table.shape[1]} columns, the schema {self._layout.width}")
        room = len(table) * self._largest_frame
        for column in self._bytes_columns:
            starts, ends = table[:, column], table[:, column + 1]
            if not np.all((starts >= 0) & (starts <= ends) & (ends <= len(blob))):
                raise ValueError("a bytes value lies outside the blob")
            room += int((ends - starts).sum())
        if len(self._buffer) < room:
            self._buffer = np.empty(room, np.uint8)
        values, data = table.reshape(-1), np.frombuffer(blob, np.uint8)
        size = _encode_rows(values, data, *self._layout, self._slots, self._scratch, self._buffer)
        return self._buffer.data[:size]


@inline
def _prepend_field(out: Buffer, start: int, end: int, tag: int) -> int:
    """Make `out[start:end]` a field by writing its tag and size in front of it, and return where those start."""
    front = start - _front_size(end - start)
    out[np.uint64(front)] = tag
    put_varint(out, front + 1, end - start)
    return front


@inline
def _front_size(content: int) -> int:
    return (77 - leading_zeros(content | 1)) * 37 >> 8  # type: ignore[no-any-return]  # 37 / 256 stands for 1 / 7.


@helper
def prepend_entry(out: Buffer, start: int, end: int, list_tag: int, names: Bytes, name: int, name_end: int) -> int:
    """Make the packed values in `out[start:end]` an entry of an Example's features, and return where it starts."""
    if start < end or list_tag == wire.BYTES_LIST:
        start = _prepend_field(out, start, end, FIELD_1)
    value = _prepend_field(out, _prepend_field(out, start, end, list_tag), end, FIELD_2)
    start = value - (name_end - name)
    copy_items(names, name, name_end, out, start)
    return _prepend_field(out, _prepend_field(out, start, value, FIELD_1), end, FIELD_1)


@inline
def open_frame(out: Buffer, at: int, entries: int) -> int:
    """Start a frame whose entries take this many bytes, and return where they go."""
    size = _front_size(entries) + entries
    store_4(out, at, size)
    store_4(out, at + 4, 0)
    store_4(out, at + 8, length_crc(size))
    out[np.uint64(at + HEADER_BYTES)] = FIELD_1
    return put_varint(out, at + HEADER_BYTES + 1, entries)


@inline
def close_frame(out: Buffer, start: int, at: int) -> int:
    """End the frame from `start`, whose entries end at `at`, and return where the next goes."""
    store_4(out, at, masked_crc(out, start + HEADER_BYTES, at))
    return at + FOOTER_BYTES


@kernel
def _encode_rows(
    table: Int32s, blob: Bytes, names: Bytes, features: Int64Table, slots: Int64Table, scratch: Buffer, out: Buffer
) -> int:
    """`table` has the rows one after another. Bytes values, which have any size, go straight from `blob` to `out`."""
    frame = 0
    for row in range(0, len(table), features[-1, wire.END_COLUMN]):
        entries = 0
        for index in range(len(features)):
            first, last = row + features[index, wire.FIRST_COLUMN], row + features[index, wire.END_COLUMN]
            tag, start = features[index, wire.LIST_TAG], slots[index, _VALUES]
            if features[index, wire.IS_WIDE]:
                end = pack_wide(table, first, last, scratch, start)
            elif tag == wire.INT64_LIST:
                end = pack_integers(table, first, last, features[index, wire.LIMIT], scratch, start)
            elif tag == wire.FLOAT_LIST:
                end = start + copy_items(table, first, last, scratch, start)
            else:
                end = start + table[first + 1] - table[first]
            if end != slots[index, _END]:
                name, name_end = features[index, wire.NAME_START], features[index, wire.NAME_END]
                slots[index, _START] = prepend_entry(scratch, start, end, tag, names, name, name_end)
                slots[index, _END] = end
            entries += end - slots[index, _START]
        at = open_frame(out, frame, entries)
        for index in range(len(features)):
            is_bytes = features[index, wire.LIST_TAG] == wire.BYTES_LIST
            at += copy_items(scratch, slots[index, _START], slots[index, _VALUES if is_bytes else _END], out, at)
            if is_bytes:
                first = row + features[index, wire.FIRST_COLUMN]
                at += copy_items(blob, table[first], table[first + 1], out, at)
        frame = close_frame(out, frame, at)
    return frame
