import gzip
import io

import numpy as np
import pytest

from pretrain_ops.containers import container_for
from pretrain_ops.containers.errors import DamagedRecord, NoSuchRecord, UnreadableRecord, WrongFormat
from pretrain_ops.records.schema import ANY_LENGTH, Feature
from tests.records.protobuf import example, frame, integers

TFRECORD = container_for("tfrecord")
SCHEMA = [Feature("ids", ANY_LENGTH)]
DOCUMENTS = [[0], [127, 128, 2**15, 2**16], [2**21, 2**31 - 1], list(range(70_000))]
FRAMES = [frame(example(integers("ids", ids))) for ids in DOCUMENTS]
CONTENT = b"".join(FRAMES)


def read_at(content, indices):
    return [(record.index, record["ids"]) for record in TFRECORD.read_at(io.BytesIO(content), indices, SCHEMA)]


def written(documents, schema):
    records = ({"ids": np.array(ids, np.int64)} for ids in documents)
    return b"".join(bytes(content) for content, _ in TFRECORD.write(records, schema))


def test_records_of_any_length_hold_ids_of_32_bits():
    assert written(DOCUMENTS, SCHEMA) == CONTENT
    read = [record["ids"] for record in TFRECORD.read(io.BytesIO(CONTENT + written([[]], SCHEMA)), SCHEMA)]
    assert [ids.tolist() for ids in read] == [*DOCUMENTS, []]
    assert {ids.dtype.name for ids in read} == {"int32"}


@pytest.mark.parametrize("stray", [-1, 50_000, 2**32 + 5])
def test_an_id_outside_the_vocabulary_is_damage(stray):
    schema = [Feature("ids", ANY_LENGTH, 50_000)]
    with pytest.raises(DamagedRecord, match=r"record 1 .*from 0 to 49999"):
        list(TFRECORD.read(io.BytesIO(written([[49_999], [5, stray]], schema)), schema))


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
