import gzip
import io
from itertools import pairwise

import pytest

from pretrain_ops.containers import container_for
from pretrain_ops.containers.errors import DamagedRecord, NoSuchRecord, UnreadableRecord, WrongFormat
from pretrain_ops.records.schema import ANY_LENGTH, Feature
from pretrain_ops.records.sequences import Sequences
from tests.records.protobuf import entry, example, field, frame, integers

TFRECORD = container_for("tfrecord")
SCHEMA = [Feature("ids", ANY_LENGTH)]
DOCUMENTS = [[0], [127, 128, 2**15, 2**16], [2**21, 2**31 - 1], list(range(70_000))]
FRAMES = [frame(example(integers("ids", ids))) for ids in DOCUMENTS]
CONTENT = b"".join(FRAMES)


def read_at(content, indices):
    return [(record.index, record["ids"]) for record in TFRECORD.read_at(io.BytesIO(content), indices, SCHEMA)]


def read(content, schema):
    runs = TFRECORD.read(io.BytesIO(content), schema)
    return [run.values[start:end].tolist() for run in runs for start, end in pairwise(run.starts)]


def test_records_of_any_length_hold_ids_of_32_bits():
    assert b"".join(bytes(content) for content, _ in TFRECORD.write([Sequences.of(DOCUMENTS)], SCHEMA)) == CONTENT
    assert read(CONTENT, SCHEMA) == DOCUMENTS


@pytest.mark.parametrize(
    ("record", "fault"),
    [
        *((frame(example(integers("ids", [5, each]))), f"holds {each}, but") for each in (-1, 50_000, 2**32 + 5)),
        (b"\1" + FRAMES[0][1:], "the CRC of its length is wrong"),
        (frame(b"plain text"), "not a tf.train.Example"),
        (frame(example(entry("ids", field(3, field(1, b"\1\x80"))))), "not a tf.train.Example"),
        (frame(example(entry("ids", field(1, field(1, b"\1"))))), "not a packed list of int64"),
        (frame(example(integers("idx", [1]))), "not in the schema"),
        (frame(example(integers("ids", [1]), integers("ids", [1]))), "repeated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_of_a_record_of_any_length_is_named(record, fault):
    with pytest.raises(DamagedRecord, match=rf"^record 20000 \(at byte {20_000 * len(FRAMES[0]):,}\): .*{fault}"):
        read(FRAMES[0] * 20_000 + record + FRAMES[0], [Feature("ids", ANY_LENGTH, 50_000)])


@pytest.mark.parametrize("content", [CONTENT, gzip.compress(CONTENT)])
def test_indices_may_come_in_any_order_and_repeat(content):
    indices = [2, 0, 3, 3, 1]
    assert read_at(content, indices) == [(index, DOCUMENTS[index]) for index in indices]


@pytest.mark.parametrize("index", [-1, 4, 9])
def test_an_index_outside_the_file_is_an_error(index):
    with pytest.raises(NoSuchRecord):
        read_at(CONTENT, [0, index])


def test_the_crc_of_each_record_that_is_read_is_checked():
    damaged = bytearray(CONTENT)
    damaged[len(FRAMES[0]) + len(FRAMES[1]) - 5] ^= 1
    assert read_at(damaged, [2, 0]) == [(2, DOCUMENTS[2]), (0, DOCUMENTS[0])]
    with pytest.raises(UnreadableRecord, match="record 1 is damaged: the CRC of its data"):
        read_at(damaged, [2, 1])


def test_the_scan_stops_at_a_damaged_length_or_a_cut():
    damaged = bytearray(CONTENT)
    damaged[len(FRAMES[0])] ^= 1
    with pytest.raises(UnreadableRecord, match="record 1 is damaged: the CRC of its length"):
        read_at(damaged, [2])
    with pytest.raises(UnreadableRecord, match="record 1 is damaged: the file is cut off"):
        read_at(CONTENT[: len(FRAMES[0]) + 15], [2])
    with pytest.raises(WrongFormat):
        read_at(b"This is no record file.", [2])
