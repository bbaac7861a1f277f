"""Schemas, rows and files for the tests of the encoder and the decoder."""

import io

import numpy as np

from pretrain_ops.containers.tfrecord.decode import read_rows
from pretrain_ops.records.schema import Feature, column_starts
from tests.records import protobuf

# Each side of every size of varint, for values; and of one and two bytes, for the lengths of fields.
LIMITS = [1, 2, *(2**bits + extra for bits in (7, 14, 21, 28) for extra in (0, 1)), 32_000, 2**31]
LENGTHS = [*range(1, 20), *range(100, 135), 512, 16_380]


def random_table(seed):
    draw = np.random.RandomState(seed)
    schema = [
        Feature(f"{index}é".ljust(draw.choice([2, 9, 130]), "x"), int(draw.choice(LENGTHS)), int(draw.choice(LIMITS)))
        for index in range(draw.randint(1, 6))
    ]
    count, columns = draw.randint(1, 5), []
    for feature in schema:
        shape = (count, feature.length)
        shifts = draw.randint(feature.limit.bit_length(), size=shape) * draw.randint(2)
        values = draw.randint(feature.limit, size=shape) >> shifts
        columns.append(np.where(draw.rand(*shape) < 0.1, feature.limit - 1, values))
    return schema, np.hstack(columns).astype(np.int32)


def by_name(schema, row):
    values = iter(row.tolist())
    return {feature.name: [next(values) for _ in range(feature.length)] for feature in schema}


def payload(features):
    return protobuf.example(*(protobuf.integers(name, values) for name, values in features.items()))


def written_by_hand(schema, rows):
    return b"".join(protobuf.frame(payload(by_name(schema, row))) for row in rows)


def decoded(content, schema, most_bytes=None):
    file = io.BytesIO(content)
    return [
        row for table in tables(lambda buffer: file.readinto(buffer[:most_bytes]), schema) for row in table.tolist()
    ]


def tables(read_into, schema):
    """Yield a file's tables. A bytes value's columns hold 0 and its length, wherever it lay in the file."""
    columns = [start for feature, start in zip(schema, column_starts(schema), strict=False) if feature.dtype == "bytes"]
    for table, _ in read_rows(read_into, schema):
        for start in columns:
            table[:, start + 1] -= table[:, start]
            table[:, start] = 0
        yield table.copy()
