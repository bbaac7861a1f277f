import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorflow.core.example.example_pb2 import Example

from pretrain_ops.containers.errors import DamagedRecord
from pretrain_ops.containers.tfrecord.ragged import _crc, encode_record, read_records
from pretrain_ops.records.schema import ANY_LENGTH, Feature

SCHEMA = (
    Feature("samples", ANY_LENGTH, 2**15, least=-(2**15)),
    Feature("frames", ANY_LENGTH, dtype="bytes"),
    Feature("states", ANY_LENGTH, dtype="float32"),
    Feature("label", 1, 3, least=-1),
)
SOUND = {"samples": [1, -1], "frames": [b"a", b""], "states": [0.5], "label": [2]}


def framed(payload):
    length = len(payload).to_bytes(8, "little")
    return length + _crc(length) + payload + _crc(payload)


def example_of(record):
    example = Example()
    for name, values in record.items():
        kind = {"frames": "bytes_list", "states": "float_list"}.get(name, "int64_list")
        getattr(example.features.feature[name], kind).value.extend(values)
    return example


def read(content):
    return [
        {name: list(values) for name, values in each.items()} for each in read_records(io.BytesIO(content).read, SCHEMA)
    ]


@pytest.mark.parametrize(
    "record", [SOUND | {"samples": list(range(-(2**15), 2**15))}, SOUND | {"samples": [], "frames": [], "states": []}]
)
def test_protobuf_reads_what_we_write_and_we_what_it_writes(record):
    arrays = {name: np.array(record[name], np.int16) for name in ("samples", "label")}
    ours = bytes(encode_record(record | arrays, SCHEMA))

    assert Example.FromString(ours[12:-4]) == example_of(record)
    assert read(ours + framed(example_of(record).SerializeToString())) == [record, record]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        *(({"samples": [5, value]}, "from -32768 to 32767") for value in (2**15, -(2**15) - 1, 2**21, 2**40, -(2**63))),
        ({"label": [3]}, "'label' holds a value that is not a number from -1 to 2"),
        ({"label": [1, 1]}, "'label' has 2 values, not 1"),
        ({"more": [1]}, "not in the schema"),
        ({"frames": None}, "lacks the feature 'frames'"),
    ],
)
def test_a_record_that_breaks_the_schema_is_named(change, fault):
    wrong = {name: values for name, values in (SOUND | change).items() if values is not None}

    with pytest.raises(DamagedRecord, match=f"record 1 .*{fault}"):
        read(b"".join(framed(example_of(record).SerializeToString()) for record in (SOUND, wrong)))


@given(st.data())
def test_whatever_is_accepted_is_what_protobuf_reads(data):
    payload = bytearray(example_of(SOUND).SerializeToString(deterministic=True))
    payload[data.draw(st.integers(0, len(payload) - 1))] = data.draw(st.integers(0, 255))
    try:
        [record] = read(framed(bytes(payload)))
    except DamagedRecord:
        return
    assert example_of(record).SerializeToString(deterministic=True) == Example.FromString(
        bytes(payload)
    ).SerializeToString(deterministic=True)
