"""Encode tables as framed `tf.train.Example` bytes, many records a call."""

import numpy as np

from pretrain_ops.containers.tfrecord import wire
from pretrain_ops.containers.tfrecord.crc import masked_crc
from pretrain_ops.containers.tfrecord.vectors import join_varints
from pretrain_ops.containers.tfrecord.wide import pack_wide, wide_size
from pretrain_ops.containers.tfrecord.wire import FIELD_1, FIELD_2, FOOTER_BYTES, HEADER_BYTES, Layout, largest_frame
from pretrain_ops.kernels import Buffer, Bytes, Int32s, Int32Table, Int64s, Int64Table, inline, kernel
from pretrain_ops.records.schema import Schema
from pretrain_ops.records.unaligned import store_4


class Encoder:
    def __init__(self, schema: Schema) -> None:
        self._layout = Layout.of(schema)
        self._largest_frame = largest_frame(schema)
        features = self._layout.features
        self._bytes_columns = features[features[:, wire.LIST_TAG] == wire.BYTES_LIST, wire.FIRST_COLUMN]
        self._scratch = np.empty(len(schema), np.int64), np.empty(self._layout.width, np.int32)
        self._buffer = np.empty(0, np.uint8)

    def encode(self, table: Int32Table, blob: bytes = b"") -> memoryview:
        """Takes the parts of a `schema.Rows`. The result is valid until the next call."""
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
        size = _encode_rows(table, np.frombuffer(blob, np.uint8), *self._layout, *self._scratch, self._buffer)
        return self._buffer.data[:size]


@inline
def _varint_size(value: int) -> int:
    return 1 + (value >= 1 << 7) + (value >= 1 << 14) + (value >= 1 << 21) + (value >= 1 << 28)


@inline
def field_size(content: int) -> int:
    return 1 + _varint_size(content) + content


@inline
def _entry_size(name: int, packed: int) -> int:
    return field_size(name) + field_size(field_size(field_size(packed)))


@inline
def _put_varint(out: Buffer, at: int, value: int) -> int:
    while value >= 0x80:
        out[np.uint64(at)] = value & 0x7F | 0x80
        value >>= 7
        at += 1
    out[np.uint64(at)] = value
    return at + 1


@inline
def open_field(out: Buffer, at: int, tag: int, content: int) -> int:
    out[np.uint64(at)] = tag
    return _put_varint(out, at + 1, content)


@inline
def _widened(value: int, limit: int) -> int:
    return value & 0xFFFFFFFF if limit > 1 << 31 else value + 0


@inline
def prepare_integers(values: Int32s, limit: int, words: Int32s) -> int:
    """Returns the packed size. Numba widens every result, so the casts double the speed.

    If the values take one to three bytes, each word gets a value's bytes, and their number as its top byte.
    Otherwise the first word is 0.
    """
    bits = np.int32(0)
    for index in range(len(values)):
        bits = np.int32(bits | values[index])
    words[0] = 0
    if 0 <= bits < 1 << 7:
        return len(values)
    size = np.int32(0)
    if not 0 <= bits < 1 << 21:
        for index in range(len(values)):
            wide = _widened(values[index], limit)
            size = np.int32(size + (_varint_size(wide) if wide >= 0 else 10))
        return int(size)
    for index in range(len(values)):
        value = values[index]
        word = np.int32(value & 0x7F | value << 1 & 0x7F00 | value << 2 & 0x7F0000)
        word = np.int32(word | (0x03008080 if value >= 1 << 14 else 0x02000080 if value >= 1 << 7 else 0x01000000))
        words[index] = word
        size = np.int32(size + (word >> 24))
    return int(size)


@inline
def pack_integers(values: Int32s, limit: int, words: Int32s, size: int, out: Buffer) -> None:
    at = 0
    if size == len(values):
        for index in range(len(values)):
            out[index] = values[index]
    elif words[0]:
        # Token ids have no predictable length, so write spare bytes without branching and step over those in use.
        # The spare ones land on what is written next; the frame's footer leaves room for the last.
        done = 0
        while done + 4 <= len(words) and at + 16 <= size:
            done, at = done + 4, at + join_varints(words, done, out, at)
        for word in words[done:]:
            store_4(out, at, word)
            at += word >> 24
    else:
        for index in range(len(values)):
            wide = _widened(values[index], limit)
            if wide < 0:  # All 64 bits are written, and the last byte holds the highest.
                for shift in range(0, 63, 7):
                    out[at + shift // 7] = wide >> shift & 0x7F | 0x80
                at, wide = at + 9, 1
            at = _put_varint(out, at, wide)


@inline
def _copy(source: Bytes, out: Buffer) -> None:
    for index in range(len(source)):
        out[index] = source[index]


@kernel
def _encode_rows(
    table: Int32Table, blob: Bytes, names: Bytes, features: Int64Table, sizes: Int64s, words: Int32s, out: Buffer
) -> int:
    at = 0
    for row_index in range(len(table)):
        row, entries = table[row_index], 0
        for index, feature in enumerate(features):
            start, end = feature[wire.FIRST_COLUMN], feature[wire.END_COLUMN]
            if feature[wire.IS_WIDE]:
                sizes[index] = wide_size(row[start:end])
            elif feature[wire.LIST_TAG] == wire.INT64_LIST:
                sizes[index] = prepare_integers(row[start:end], feature[wire.LIMIT], words[start:end])
            elif feature[wire.LIST_TAG] == wire.FLOAT_LIST:
                sizes[index] = 4 * (end - start)
            else:
                sizes[index] = row[start + 1] - row[start]
            entries += field_size(_entry_size(feature[wire.NAME_END] - feature[wire.NAME_START], sizes[index]))

        store_4(out, at, field_size(entries))
        store_4(out, at + 4, 0)
        store_4(out, at + 8, masked_crc(out, at, at + 8))
        payload = at + HEADER_BYTES
        at = open_field(out, payload, FIELD_1, entries)
        for index, feature in enumerate(features):
            name, size = names[feature[wire.NAME_START] : feature[wire.NAME_END]], sizes[index]
            at = open_field(out, at, FIELD_1, _entry_size(len(name), size))
            at = open_field(out, at, FIELD_1, len(name))
            _copy(name, out[at:])
            at = open_field(out, at + len(name), FIELD_2, field_size(field_size(size)))
            at = open_field(out, at, feature[wire.LIST_TAG], field_size(size))
            at = open_field(out, at, FIELD_1, size)
            start, end = feature[wire.FIRST_COLUMN], feature[wire.END_COLUMN]
            values = row[start:end]
            if feature[wire.IS_WIDE]:
                pack_wide(values, out[at:])
            elif feature[wire.LIST_TAG] == wire.INT64_LIST:
                pack_integers(values, feature[wire.LIMIT], words[start:end], size, out[at:])
            elif feature[wire.LIST_TAG] == wire.FLOAT_LIST:
                for place in range(len(values)):
                    store_4(out, at + 4 * place, values[place])
            else:
                _copy(blob[values[0] : values[1]], out[at:])
            at += size
        store_4(out, at, masked_crc(out, payload, at))
        at += FOOTER_BYTES
    return at
