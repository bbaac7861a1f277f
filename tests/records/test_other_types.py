import struct

import numpy as np
import pytest

from pretrain_ops.containers.errors import DamagedRecord
from pretrain_ops.containers.tfrecord.encode import Encoder
from pretrain_ops.containers.tfrecord.peek import feature_lengths
from pretrain_ops.records.schema import Feature
from tests.records.protobuf import entry, example, field, frame, integers
from tests.records.tables import decoded

SCHEMA = [
    Feature("signed", 3, least=-(2**31)),
    Feature("unsigned", 2, 2**32),
    Feature("floats", 3, dtype="float32"),
    Feature("name", 1, dtype="bytes"),
]
FLOATS = struct.pack("<3f", 1.5, -0.0, float("nan"))
ROW = [-100, -(2**31), 7, -1, 3, *struct.unpack("<3i", FLOATS)]
INTEGERS = integers("signed", ROW[:3]), integers("unsigned", [2**32 - 1, 3])


def record(floats=field(2, field(1, FLOATS)), name=field(1, field(1, b"id"))):  # noqa: B008
    return frame(example(*INTEGERS, entry("floats", floats), entry("name", name)))


@pytest.mark.parametrize("name", [b"", b"id", bytes(range(256)) * 100])
def test_every_type_is_written_as_protobuf_would_and_read_back(name):
    table = np.array([[*ROW, 2, 2 + len(name)]] * 2, np.int32)

    written = bytes(Encoder(SCHEMA).encode(table, b"xx" + name))

    assert written == record(name=field(1, field(1, name))) * 2
    assert decoded(written, SCHEMA) == [[*ROW, 0, len(name)]] * 2


@pytest.mark.parametrize(("start", "end"), [(-1, 1), (2, 1), (0, 3)])
def test_a_bytes_value_outside_the_blob_is_refused(start, end):
    with pytest.raises(ValueError, match="outside the blob"):
        Encoder(SCHEMA).encode(np.array([[*ROW, start, end]], np.int32), b"xx")


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (record(floats=field(2, field(1, FLOATS[:8]))), "'floats' has 2 values, not 3"),
        (record(floats=field(2, field(1, FLOATS[:9]))), "not a tf.train.Example"),
        (record(floats=field(3, field(1, b"abc"))), "'floats' is not a packed list of float32"),
        (record(name=field(1, b"")), "'name' has 0 values, not 1"),
    ],
)
def test_faults_are_named(content, fault):
    with pytest.raises(DamagedRecord, match=fault):
        decoded(content, SCHEMA)


@pytest.mark.parametrize("value", [-101, 4, 5])
def test_a_value_below_the_least_is_named(value):
    with pytest.raises(DamagedRecord, match=f"holds {value}, but its values must be 6 or more"):
        decoded(frame(example(integers("a", [value]))), [Feature("a", 1, least=6)])


@pytest.mark.parametrize(
    "arguments", [{"length": 0}, {"dtype": "int32"}, {"limit": 2**33}, {"least": -1, "limit": 2**32}, {"limit": 0}]
)
def test_a_feature_that_cannot_be_written_is_refused(arguments):
    with pytest.raises(ValueError, match="feature 'a'"):
        Feature(**{"name": "a", "length": 1, **arguments})


@pytest.mark.parametrize(
    ("content", "lengths"),
    [
        (record(), {"signed": 3, "unsigned": 2, "floats": 3, "name": 1}),
        *((junk, {}) for junk in (b"", b"plain text, not records", frame(b"\x08\x01"), record()[:-9])),
    ],
)
def test_the_first_record_shows_a_files_features(tmp_path, content, lengths):
    (tmp_path / "file").write_bytes(content)

    assert feature_lengths(str(tmp_path / "file")) == lengths


WIDE = [0, 127, 128, 2**31, 2**32, 2**56 - 1, 2**56, 2**63 - 1, -1, -(2**31) - 1, -(2**63)]


def test_a_wide_feature_takes_any_int64():
    schema, table = [Feature("a", len(WIDE), 2**63, least=-(2**63))], np.array([WIDE] * 2).view(np.int32)

    written = bytes(Encoder(schema).encode(table))

    assert written == frame(example(integers("a", WIDE))) * 2
    assert decoded(written, schema) == table.tolist()


@pytest.mark.parametrize(
    ("packed", "fault"),
    [
        (b"\1" * 99, "has 99 values, not 2"),
        (b"\1", "has 1 values"),
        (b"\1\1\x80", "not a tf"),
        (b"\x80" * 11 + b"\1\1", "not a tf"),
    ],
)
def test_faults_in_a_wide_feature_are_named(packed, fault):
    with pytest.raises(DamagedRecord, match=fault):
        decoded(frame(example(entry("a", field(3, field(1, packed))))), [Feature("a", 2, 2**63, least=-(2**63))])
