import numpy as np
import pytest

from pretrain_ops.containers.tfrecord.encode import Encoder
from pretrain_ops.records.schema import Feature
from tests.records.tables import random_table, written_by_hand


def test_any_table_equals_plain_protobuf_with_googles_checksums():
    for seed in range(150):
        schema, rows = random_table(seed)
        assert bytes(Encoder(schema).encode(rows)) == written_by_hand(schema, rows), seed


@pytest.mark.parametrize("value", [0, *(2**bits - less for bits in (7, 14, 21, 28) for less in (0, 1)), 2**31 - 1])
def test_one_large_value_is_encoded_wherever_it_stands(value):
    for length in (1, 7, 8, 9, 33, 70):
        schema, rows = [Feature("ids", length, 2**31)], np.eye(length, dtype=np.int32) * value
        assert bytes(Encoder(schema).encode(rows)) == written_by_hand(schema, rows)


def test_an_encoder_takes_tables_of_any_size_in_turn():
    schema = [Feature("ids", 3, 2**31)]
    encoder = Encoder(schema)
    for count in (0, 2, 500, 1, 0):
        rows = np.full((count, 3), 2**31 - 1 - count, np.int32)
        assert bytes(encoder.encode(rows)) == written_by_hand(schema, rows)


@pytest.mark.parametrize(("row", "fault"), [([1, 1], "2 columns"), ([1] * 4, "4 columns")])
def test_rows_that_do_not_fit_are_refused(row, fault):
    with pytest.raises(ValueError, match=fault):
        Encoder([Feature("ids", 3, 10)]).encode(np.array([row], np.int32))
