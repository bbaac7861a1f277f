"""Encode and decode framed `tf.train.Example` bytes with one list of ids of any length, many records a call."""

from collections.abc import Callable, Iterator

import numpy as np

from pretrain_ops.containers.errors import DamagedRecord
from pretrain_ops.containers.tfrecord import decode
from pretrain_ops.containers.tfrecord.crc import masked_crc
from pretrain_ops.containers.tfrecord.decode import bytes_to_read, check_frames, field_at, unpack_integers
from pretrain_ops.containers.tfrecord.encode import field_size, open_field, pack_integers, prepare_integers
from pretrain_ops.containers.tfrecord.offsets import find_ends
from pretrain_ops.containers.tfrecord.wire import FIELD_1, FIELD_2, FOOTER_BYTES, HEADER_BYTES, INT64_LIST
from pretrain_ops.kernels import Buffer, Bytes, Int32s, Int64s, kernel
from pretrain_ops.records.schema import Feature
from pretrain_ops.records.sequences import Sequences
from pretrain_ops.records.unaligned import store_4

_LONGEST_VARINT = 10
_LARGEST_FRAMING = HEADER_BYTES + 6 * 6 + FOOTER_BYTES  # A record has six tags and lengths.


def encode_sequences(records: Sequences, feature: Feature) -> memoryview:
    name = np.frombuffer(feature.name.encode(), np.uint8)
    out = np.empty(len(records) * (_LARGEST_FRAMING + len(name)) + _LONGEST_VARINT * len(records.values), np.uint8)
    words = np.empty(records.lengths.max(initial=0), np.int32)
    values = np.require(records.values, np.int32, ["C", "W"])
    return out.data[: _encode(values, records.starts, name, feature.limit, words, out)]


def decode_sequences(data: Bytes, starts: Int64s, ends: Int64s, feature: Feature) -> Sequences:
    """Return the records whose messages lie at these places in `data`. A fault's index counts among those records."""
    name = np.frombuffer(feature.name.encode(), np.uint8)
    values, edges = np.empty((ends - starts).sum(), np.int32), np.zeros(len(starts) + 1, np.int64)
    count, fault, found = _decode(data, starts, ends, name, feature.limit, values, edges)
    if fault:
        raise DamagedRecord(count, starts[count], decode.FAULTS[fault].format(feature=feature, found=found))
    return Sequences(values[: edges[-1]], edges)


def read_sequences(read: Callable[[int], bytes], feature: Feature) -> Iterator[Sequences]:
    """Yield a file's records in order."""
    pending, records, offset = b"", 0, 0
    while block := read(bytes_to_read(pending)):
        pending += block
        data, edges = np.frombuffer(pending, np.uint8), np.zeros(len(pending) // HEADER_BYTES + 2, np.int64)
        headers = find_ends(data, edges[1:])
        count = headers - int(edges[headers] > len(data))
        starts, ends, used = edges[:count], edges[1 : count + 1], int(edges[count])
        try:
            check_frames(data, starts, ends)
            yield decode_sequences(data, starts + HEADER_BYTES, ends - FOOTER_BYTES, feature)
        except DamagedRecord as error:
            raise DamagedRecord(records + error.index, offset + starts[error.index], error.fault) from error
        records, offset, pending = records + count, offset + used, pending[used:]
        if count == headers and len(pending) >= HEADER_BYTES:
            raise DamagedRecord(records, offset, decode.FAULTS[decode.LENGTH_CHECKSUM])
    if pending:
        raise DamagedRecord(records, offset, "the file is cut off in the middle of it")


@kernel
def _encode(values: Int32s, starts: Int64s, name: Bytes, limit: int, words: Int32s, out: Buffer) -> int:
    at = 0
    for index in range(len(starts) - 1):
        own = values[starts[index] : starts[index + 1]]
        size = prepare_integers(own, limit, words[: len(own)]) if len(own) else 0
        listed = field_size(size) if size else 0
        entry = field_size(len(name)) + field_size(field_size(listed))
        store_4(out, at, field_size(field_size(entry)))
        store_4(out, at + 4, 0)
        store_4(out, at + 8, masked_crc(out, at, at + 8))
        payload = at + HEADER_BYTES
        at = open_field(out, open_field(out, payload, FIELD_1, field_size(entry)), FIELD_1, entry)
        at = open_field(out, at, FIELD_1, len(name))
        for place in range(len(name)):
            out[at + place] = name[place]
        at = open_field(out, open_field(out, at + len(name), FIELD_2, field_size(listed)), INT64_LIST, listed)
        if size:
            at = open_field(out, at, FIELD_1, size)
            pack_integers(own, limit, words[: len(own)], size, out[at:])
            at += size
        store_4(out, at, masked_crc(out, payload, at))
        at += FOOTER_BYTES
    return at


@kernel
def _decode(
    data: Bytes, starts: Int64s, ends: Int64s, name: Bytes, limit: int, values: Int32s, edges: Int64s
) -> tuple[int, int, int]:
    """Return how many records are sound, the fault of the one after them, and the number that goes with it."""
    for index in range(len(starts)):
        end = ends[index]
        features, features_end = field_at(data, starts[index], end, FIELD_1)
        entry, entry_end = field_at(data, features, features_end, FIELD_1)
        key, key_end = field_at(data, entry, entry_end, FIELD_1)
        value, value_end = field_at(data, key_end, entry_end, FIELD_2)
        if features_end != end or value < 0 or value_end != entry_end:
            return index, decode.MALFORMED, 0
        is_other = entry_end != end or key_end - key != len(name)
        for place in range(min(len(name), key_end - key)):
            is_other |= data[key + place] != name[place]
        if is_other:
            return index, decode.UNKNOWN_FEATURE, 0
        listed, listed_end = field_at(data, value, end, INT64_LIST)
        packed, packed_end = (end, end) if listed == end else field_at(data, listed, listed_end, FIELD_1)
        if packed_end != end:
            return index, decode.WRONG_TYPE, 0
        varints, count = data[packed:end], np.int32(0)
        for place in range(len(varints)):
            count = np.int32(count + (varints[place] < 0x80))
        edges[index + 1] = edges[index] + count
        fault, found = unpack_integers(data[packed - 3 : end], 0, limit, values[edges[index] : edges[index + 1]])
        if fault:
            return index, fault, found
    return len(starts), decode.NO_FAULT, 0
