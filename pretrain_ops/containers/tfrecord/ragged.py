"""Encode and decode records whose features have any length, such as audio or video, one at a time."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pretrain_ops.containers.errors import DamagedRecord, UnreadableRecord
from pretrain_ops.containers.tfrecord.crc import masked_crc
from pretrain_ops.containers.tfrecord.frames import read_rest, size_in
from pretrain_ops.containers.tfrecord.shorts import pack_shorts, unpack_shorts
from pretrain_ops.containers.tfrecord.varints import LONGEST_VARINT
from pretrain_ops.containers.tfrecord.wide import pack_wide, unpack_wide
from pretrain_ops.containers.tfrecord.wire import FIELD_1, FIELD_2, FOOTER_BYTES, HEADER_BYTES, LIST_TAGS
from pretrain_ops.kernels import Buffer, Bytes, Int32s, kernel
from pretrain_ops.records.protobuf import fields
from pretrain_ops.records.schema import ANY_LENGTH, Feature, RaggedRecord, Schema

_MALFORMED = "it is not a tf.train.Example"

Parts = list[bytes | memoryview]
"""A message before it is joined, so that nesting it copies nothing."""


def encode_record(record: RaggedRecord, schema: Schema) -> memoryview:
    entries: Parts = []
    for feature in schema:
        values = _field(LIST_TAGS[feature.dtype], _listed(record[feature.name], feature))
        entries += _field(FIELD_1, [*_field(FIELD_1, [feature.name.encode()]), *_field(FIELD_2, values)])
    payload = _field(FIELD_1, entries)
    length = sum(map(len, payload)).to_bytes(8, "little")
    frame = memoryview(bytearray().join([length, _crc(length), *payload, bytes(FOOTER_BYTES)]))
    frame[-FOOTER_BYTES:] = _crc(frame[HEADER_BYTES:-FOOTER_BYTES])
    return frame


def _listed(values: Any, feature: Feature) -> Parts:
    if feature.dtype == "bytes":
        return [part for value in values for part in _field(FIELD_1, [value])]
    packed = pack_varints(values) if feature.dtype == "int64" else np.asarray(values, "<f4").tobytes()
    return _field(FIELD_1, [packed]) if packed else []


def pack_varints(values: ArrayLike) -> memoryview:
    if (array := np.asarray(values)).dtype == np.int16:
        return pack_shorts(array)
    out = np.empty(LONGEST_VARINT * len(array), np.uint8)
    return out.data[: _pack_wide(array.astype(np.int64, order="C", casting="safe").view(np.int32), out)]


def _field(tag: int, content: Parts) -> Parts:
    start, size = [tag], sum(map(len, content))
    while size >= 0x80:
        start.append(size & 0x7F | 0x80)
        size >>= 7
    return [bytes([*start, size]), *content]


def read_records(read: Callable[[int], bytes], schema: Schema) -> Iterator[RaggedRecord]:
    """Check both CRCs and the schema. `read` may give less than it is asked for only at the end."""
    offset = 0
    for index in count():
        if not (header := read(HEADER_BYTES)):
            return
        try:
            payload, _ = read_rest(read, size_in(header))
            record = _decoded(memoryview(payload), schema)
        except (UnreadableRecord, ValueError) as error:
            raise DamagedRecord(index, offset, str(error)) from error
        yield record
        offset += HEADER_BYTES + len(payload) + FOOTER_BYTES


def _decoded(payload: memoryview, schema: Schema) -> RaggedRecord:
    wanted, record = {feature.name.encode(): feature for feature in schema}, {}
    for features in _repeated(payload):
        for entry in _repeated(features):
            parts = _sized_fields(entry)
            if [number for number, _ in parts] != [1, 2]:
                raise ValueError(_MALFORMED)
            if not (feature := wanted.pop(bytes(parts[0][1]), None)):
                raise ValueError("it has a feature that is repeated or not in the schema")
            record[feature.name] = _values(parts[1][1], feature)
    if wanted:
        raise ValueError(f"it lacks the feature '{next(iter(wanted)).decode()}'")
    return record


def _values(message: memoryview, feature: Feature) -> Any:
    lists = _sized_fields(message)
    if [number for number, _ in lists] != [LIST_TAGS[feature.dtype] >> 3]:
        raise ValueError(f"'{feature.name}' is not a list of {feature.dtype}")
    items = _repeated(lists[0][1])
    values: Any
    if feature.dtype == "bytes":
        values = list(map(bytes, items))
    elif feature.dtype == "float32":
        values = np.frombuffer(b"".join(items), "<f4")
    else:
        values = _unpack_integers(items, feature)
        if values is None:
            raise ValueError(
                f"'{feature.name}' holds a value that is not a number from {feature.least} to {feature.limit - 1}"
            )
    if feature.length not in (ANY_LENGTH, len(values)):
        raise ValueError(f"'{feature.name}' has {len(values)} values, not {feature.length}")
    return values


def _unpack_integers(items: list[memoryview], feature: Feature) -> NDArray[Any] | None:
    """Return None unless all values are within the feature's range. Audio samples stay at 16 bits."""
    values: NDArray[Any] | None
    if is_short := -(2**15) <= feature.least < 0 and feature.limit <= 2**15:
        values = unpack_shorts(items)
    else:
        values = unpack_varints(b"".join(items))
    if values is None or (len(values) and not feature.least <= int(values.min()) <= int(values.max()) < feature.limit):
        return None
    return values if is_short or feature.limit > 2**31 else values.astype(np.int32)


def unpack_varints(packed: bytes) -> NDArray[np.int64] | None:
    """Return None if a number does not end."""
    values = np.empty(len(packed), np.int64)
    found = _unpack_wide(np.frombuffer(packed, np.uint8), values.view(np.int32))
    return None if found < 0 else values[:found]


def _sized_fields(message: memoryview) -> list[tuple[int, memoryview]]:
    found = list(fields(cast(bytes, message)))  # Slices of a view copy nothing.
    if any(isinstance(value, int) for _, value in found):
        raise ValueError(_MALFORMED)
    return cast(list[tuple[int, memoryview]], found)


def _repeated(message: memoryview) -> list[memoryview]:
    """Return the values of a message that has only a field 1."""
    found = _sized_fields(message)
    if any(number != 1 for number, _ in found):
        raise ValueError(_MALFORMED)
    return [value for _, value in found]


def _crc(content: bytes | memoryview) -> bytes:
    """The library takes no view, and a copy of each record would slow the writer."""
    return _crc_of_all(np.frombuffer(memoryview(content).toreadonly(), np.uint8)).to_bytes(4, "little")


@kernel
def _crc_of_all(content: Bytes) -> int:
    return masked_crc(content, 0, len(content))


@kernel
def _pack_wide(halves: Int32s, out: Buffer) -> int:
    return pack_wide(halves, 0, len(halves), out, 0)


@kernel
def _unpack_wide(packed: Bytes, halves: Int32s) -> int:
    return unpack_wide(packed, halves)
