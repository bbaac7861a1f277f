"""What the encoder and the decoder share: the frame, the protobuf tags, and a schema as arrays.

A frame is: length (8 bytes), its checksum (4), the payload, its checksum (4). The payload nests as
Example { 1: Features { 1: entry { 1: name, 2: Feature { 1, 2 or 3: a list { 1: its packed values } } } ... } }.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.records.schema import Feature, Schema, column_starts

HEADER_BYTES = 12
FOOTER_BYTES = 4

# Tags of length-delimited fields, by field number.
FIELD_1 = 0x0A
FIELD_2 = 0x12
FIELD_3 = 0x1A
BYTES_LIST, FLOAT_LIST, INT64_LIST = FIELD_1, FIELD_2, FIELD_3
LIST_TAGS = {"bytes": BYTES_LIST, "float32": FLOAT_LIST, "int64": INT64_LIST}

# The columns of `Layout.features`.
NAME_START, NAME_END, FIRST_COLUMN, END_COLUMN, LIST_TAG, LEAST, LIMIT, IS_WIDE = range(8)

# What the decoder can find wrong with a record.
NO_FAULT, LENGTH_CHECKSUM, DATA_CHECKSUM, OVERSIZED, MALFORMED = range(5)
UNKNOWN_FEATURE, MISSING_FEATURE, WRONG_TYPE, WRONG_LENGTH, OUT_OF_RANGE = range(5, 10)


class Layout(NamedTuple):
    names: NDArray[np.uint8]
    features: NDArray[np.int64]

    @classmethod
    def of(cls, schema: Schema) -> "Layout":
        names = [feature.name.encode() for feature in schema]
        name_starts, columns = np.cumsum([0, *map(len, names)]).tolist(), column_starts(schema)
        features = [
            [*name_starts[at : at + 2], *columns[at : at + 2], LIST_TAGS[feature.dtype], *_bounds(feature)]
            for at, feature in enumerate(schema)
        ]
        return cls(np.frombuffer(b"".join(names), np.uint8), np.array(features, np.int64))

    @property
    def width(self) -> int:
        return int(self.features[-1, END_COLUMN])


def _bounds(feature: Feature) -> tuple[int, int, bool]:
    return (0, 0, True) if feature.is_wide else (feature.least, feature.limit, False)


def largest_frame(schema: Schema) -> int:
    """Bound a record's size, bytes values aside. A feature has five tags and lengths, of up to six bytes each."""
    features = sum(30 + len(feature.name.encode()) + 10 * feature.length for feature in schema)
    return HEADER_BYTES + 6 + features + FOOTER_BYTES
