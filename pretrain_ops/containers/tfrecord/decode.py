"""Decode framed `tf.train.Example` bytes into tables, and check everything on the way.

The bytes may be anything at all, so every read is bounded by a length that was checked first.
"""

from collections.abc import Callable, Iterator

import numpy as np

from pretrain_ops.containers.errors import DamagedRecord
from pretrain_ops.containers.tfrecord import wire
from pretrain_ops.containers.tfrecord.crc import masked_crc
from pretrain_ops.containers.tfrecord.frames import LARGEST_PAYLOAD
from pretrain_ops.containers.tfrecord.vectors import keep_varint_ends
from pretrain_ops.containers.tfrecord.wide import unpack_wide
from pretrain_ops.containers.tfrecord.wire import FIELD_1, FIELD_2, FOOTER_BYTES, HEADER_BYTES, Layout, largest_frame
from pretrain_ops.kernels import Bytes, Int32s, Int32Table, Int64s, Int64Table, helper, inline, kernel
from pretrain_ops.records.schema import Rows, Schema
from pretrain_ops.records.unaligned import load_4, load_8

READ_BYTES = 1 << 18  # With the rows that it fills, this stays in the processor's cache.

(
    NO_FAULT,
    LENGTH_CHECKSUM,
    DATA_CHECKSUM,
    OVERSIZED,
    MALFORMED,
    UNKNOWN_FEATURE,
    MISSING_FEATURE,
    WRONG_TYPE,
    WRONG_LENGTH,
    OUT_OF_RANGE,
) = range(10)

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


def read_rows(read: Callable[[int], bytes], schema: Schema) -> Iterator[Rows]:
    """Yield a file's records as tables, each valid until the next is asked for."""
    layout = Layout.of(schema)
    width = layout.width
    # Generous, for bytes values, and so that a record with a wrong length or an extra feature is reported as that.
    largest = LARGEST_PAYLOAD if any(each.is_text for each in schema) else largest_frame(schema) + (1 << 24)
    rows = np.empty((READ_BYTES // sum(feature.length for feature in schema) + 1, width), np.int32)
    pending, records, offset = b"", 0, 0
    while block := read(bytes_to_read(pending)):
        pending += block
        # A value takes a byte or more, so `rows` can hold every record that ends in this block.
        count, used, fault, feature, found = _decode_rows(np.frombuffer(pending, np.uint8), *layout, largest, rows)
        if count:
            yield Rows(rows[:count], pending)
        records, offset, pending = records + count, offset + used, pending[used:]
        if fault:
            raise DamagedRecord(records, offset, FAULTS[fault].format(feature=schema[feature], found=found))
    if pending:
        raise DamagedRecord(records, offset, "the file is cut off in the middle of it")


def bytes_to_read(pending: bytes) -> int:
    """`pending` is the start of a frame, whose header is sound if it is whole. A large frame is read in one go."""
    lacking = HEADER_BYTES + int.from_bytes(pending[:8], "little") + FOOTER_BYTES - len(pending)
    return max(READ_BYTES, lacking if len(pending) >= HEADER_BYTES else 0)


def check_frames(data: Bytes, starts: Int64s, ends: Int64s) -> None:
    """Check the lengths and CRCs of the frames at these places. A fault's index counts among those records."""
    count, fault = _check_frames(data, starts, ends)
    if fault:
        raise DamagedRecord(count, starts[count], FAULTS[fault])


def decode_rows(data: Bytes, starts: Int64s, ends: Int64s, layout: Layout, schema: Schema) -> Rows:
    """Return the records whose messages lie at these places in `data`. A fault's index counts among those records."""
    rows = np.empty((len(starts), layout.width), np.int32)
    count, fault, feature, found = _decode_messages(data, starts, ends, *layout, rows)
    if fault:
        raise DamagedRecord(count, starts[count], FAULTS[fault].format(feature=schema[feature], found=found))
    if all(feature.dtype != "bytes" for feature in schema):
        return Rows(rows)
    return Rows(rows, b"".join(data.data[start:end] for start, end in zip(starts, ends, strict=True)))


@inline
def field_at(data: Bytes, at: int, end: int, tag: int) -> tuple[int, int]:
    """Return where the content of the field at `at` starts and ends, or (-1, -1) for another tag or an overrun."""
    if at < 0 or at >= end or data[at] != tag:
        return -1, -1
    size = 0
    for shift in range(0, 35, 7):
        at += 1
        if at >= end:
            break
        size |= (data[at] & 0x7F) << shift
        if data[at] < 0x80:
            return (at + 1, at + 1 + size) if at + 1 + size <= end else (-1, -1)
    return -1, -1


@inline
def _find_name(name: Bytes, names: Bytes, features: Int64Table) -> int:
    for feature in range(len(features)):
        start = features[feature, wire.NAME_START]
        if features[feature, wire.NAME_END] - start == len(name):
            other, differences = names[start:], 0
            for at in range(len(name)):
                differences |= name[at] ^ other[at]
            if not differences:
                return feature
    return -1


@helper
def _unpack_carefully(packed: Bytes, least: int, limit: int, out: Int32s) -> tuple[int, int]:
    """Unpack values of any size, or say what is wrong with the list."""
    count = 0
    for byte in packed:
        count += byte < 0x80
    if count != len(out):
        return WRONG_LENGTH, count
    index = value = shift = 0
    for byte in packed:
        if shift > 63:
            return MALFORMED, 0
        value |= np.int64(byte & 0x7F) << shift  # type: ignore[assignment]
        shift += 7
        if byte < 0x80:
            if not least <= value < limit:
                return OUT_OF_RANGE, value
            out[index] = value
            index, value, shift = index + 1, 0, 0
    return (MALFORMED if shift else NO_FAULT), 0


@inline
def _unpack_bytes(packed: Bytes, limit: int, out: Int32s) -> bool:
    """Tell whether each byte is a value below the limit. Numba widens every result, so the casts make this fast."""
    highest = np.uint8(0)
    for at in range(len(packed)):
        out[at] = packed[at]
        highest = max(highest, packed[at])
    return bool(highest < min(limit, 0x80))


@inline
def _unpack_short(led: Bytes, limit: int, out: Int32s) -> bool:
    """Tell whether the list has the right number of small values, below the limit. `led` starts 3 bytes before it.

    The lengths of token ids are not predictable. So, without branching, keep the four bytes that end with each last
    byte, and then work out all the values at once. The byte before the list ends its length, as a last byte would.
    """
    packed, count = led[3:], np.int32(0)
    for at in range(len(packed)):
        count = np.int32(count + (packed[at] < 0x80))
    if count != len(out) or packed[-1] >= 0x80:
        return False
    index = done = 0
    while index + 8 <= len(out) and done + 16 <= len(led):
        index, done = index + keep_varint_ends(led, done, out, index), done + 8
    for at in range(done, len(packed)):
        out[np.uint64(index)] = load_4(led, at)
        index += packed[np.uint64(at)] < 0x80
    highest = too_long = np.int32(0)
    for at in range(len(out)):
        word = out[at]
        value = np.int32(word >> 10 & 0x1FC000 | word >> 9 & 0x3F80 | word >> 8 & 0x7F)
        value = value if word & 0x808000 == 0x808000 else np.int32(value >> 7)
        out[at] = value = value if word & 0x800000 else np.int32(word >> 24)
        highest, too_long = max(highest, value), np.int32(too_long | (word & 0x808080 == 0x808080))
    return bool(highest < limit and not too_long)


@inline
def unpack_integers(led: Bytes, least: int, limit: int, out: Int32s) -> tuple[int, int]:
    """Fill `out`, and return a fault and the number that goes with it. `led` starts 3 bytes before the list."""
    packed = led[3:]
    if least <= 0 and (
        _unpack_bytes(packed, limit, out) if len(packed) == len(out) else _unpack_short(led, limit, out)
    ):
        return NO_FAULT, 0
    return _unpack_carefully(packed, least, limit, out)


@inline
def _unpack_floats(packed: Bytes, out: Int32s) -> tuple[int, int]:
    if len(packed) != 4 * len(out):
        return (MALFORMED if len(packed) % 4 else WRONG_LENGTH), len(packed) // 4
    for index in range(len(out)):
        out[index] = load_4(packed, 4 * index)
    return NO_FAULT, 0


@helper
def _decode_example(
    payload: Bytes, offset: int, names: Bytes, features: Int64Table, row: Int32s
) -> tuple[int, int, int]:
    """Return a fault, its feature and its number. `offset` is where the payload starts in the blob."""
    at, end = field_at(payload, 0, len(payload), FIELD_1)
    if end != len(payload):
        return MALFORMED, 0, 0
    seen = 0
    while at < end:
        entry, at = field_at(payload, at, end, FIELD_1)
        name, name_end = field_at(payload, entry, at, FIELD_1)
        value, value_end = field_at(payload, name_end, at, FIELD_2)
        if value < 0 or value_end != at:
            return MALFORMED, 0, 0
        feature = _find_name(payload[name:name_end], names, features)
        if feature < 0 or seen >> feature & 1:
            return UNKNOWN_FEATURE, 0, 0
        seen |= 1 << feature
        facts = features[feature]
        values, values_end = field_at(payload, value, at, facts[wire.LIST_TAG])
        if values == at:
            return WRONG_LENGTH, feature, 0
        packed, packed_end = field_at(payload, values, values_end, FIELD_1)
        if packed_end != at:
            return WRONG_TYPE, feature, 0
        out = row[facts[wire.FIRST_COLUMN] : facts[wire.END_COLUMN]]
        fault, found = NO_FAULT, 0
        if facts[wire.IS_WIDE]:
            found = unpack_wide(payload[packed:at], out)
            fault = NO_FAULT if 2 * found == len(out) else MALFORMED if found < 0 else WRONG_LENGTH
        elif facts[wire.LIST_TAG] == wire.INT64_LIST:
            fault, found = unpack_integers(payload[packed - 3 : at], facts[wire.LEAST], facts[wire.LIMIT], out)
        elif facts[wire.LIST_TAG] == wire.FLOAT_LIST:
            fault, found = _unpack_floats(payload[packed:at], out)
        else:
            out[0], out[1] = offset + packed, offset + at
        if fault:
            return fault, feature, found
    for feature in range(len(features)):
        if not seen >> feature & 1:
            return MISSING_FEATURE, feature, 0
    return NO_FAULT, 0, 0


@kernel
def _decode_rows(
    data: Bytes, names: Bytes, features: Int64Table, largest: int, rows: Int32Table
) -> tuple[int, int, int, int, int]:
    """Decode the whole records that `data` starts with. Return their count and size, then any fault as above."""
    count = at = 0
    while count < len(rows) and at + HEADER_BYTES <= len(data):
        if masked_crc(data, at, at + 8) != load_4(data, at + 8):
            return count, at, LENGTH_CHECKSUM, 0, 0
        size = load_8(data, at)
        if not 0 <= size <= largest:
            return count, at, OVERSIZED, 0, size
        start, end = at + HEADER_BYTES, at + HEADER_BYTES + size
        if end + FOOTER_BYTES > len(data):
            break
        if masked_crc(data, start, end) != load_4(data, end):
            return count, at, DATA_CHECKSUM, 0, 0
        fault, feature, found = _decode_example(data[start:end], start, names, features, rows[count])
        if fault:
            return count, at, fault, feature, found
        count, at = count + 1, end + FOOTER_BYTES
    return count, at, NO_FAULT, 0, 0


@kernel
def _check_frames(data: Bytes, starts: Int64s, ends: Int64s) -> tuple[int, int]:
    """Return how many frames are sound, and the fault of the one after them."""
    for count in range(len(starts)):
        at = starts[count]
        start, end = at + HEADER_BYTES, ends[count] - FOOTER_BYTES
        if masked_crc(data, at, at + 8) != load_4(data, at + 8) or load_8(data, at) != end - start:
            return count, LENGTH_CHECKSUM
        if masked_crc(data, start, end) != load_4(data, end):
            return count, DATA_CHECKSUM
    return len(starts), NO_FAULT


@kernel
def _decode_messages(
    data: Bytes, starts: Int64s, ends: Int64s, names: Bytes, features: Int64Table, rows: Int32Table
) -> tuple[int, int, int, int]:
    """Return how many messages were decoded, and then any fault. The blob is taken to be the messages, joined."""
    joined = 0
    for count in range(len(starts)):
        message = data[starts[count] : ends[count]]
        fault, feature, found = _decode_example(message, joined, names, features, rows[count])
        if fault:
            return count, fault, feature, found
        joined += len(message)
    return len(starts), NO_FAULT, 0, 0
