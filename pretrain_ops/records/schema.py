"""A recipe declares its features once; the writer, the validator and the manifest all follow that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pretrain_ops.kernels import Int32Table
    from pretrain_ops.records.sequences import Sequences

Indices: TypeAlias = "NDArray[np.int64]"

DataType = Literal["int64", "float32", "bytes"]
MOST_FEATURES = 63  # The decoder keeps a bit for each.
ANY_INT64 = range(-(2**63), 2**63)
ANY_LENGTH = -1
"""A schema with such a feature is ragged: its records make no table."""


@dataclass(frozen=True)
class Feature:
    """A list. An int64's values are at least `least` and below `limit`, and fit in 32 bits unless it is wide."""

    name: str
    length: int
    limit: int = 2**31
    dtype: DataType = "int64"
    least: int = 0
    is_text: bool = False
    """Whether its bytes are UTF-8, which a format with a type for strings then uses."""

    def __post_init__(self) -> None:
        if self.dtype not in get_args(DataType):
            raise ValueError(f"feature '{self.name}': dtype must be one of {', '.join(get_args(DataType))}")
        if self.length != ANY_LENGTH and (self.length < 1 or (self.dtype == "bytes" and self.length != 1)):
            raise ValueError(f"feature '{self.name}': length must be 1 or more, and for bytes exactly 1")
        if not (self.is_wide or -(2**31) <= self.least < self.limit <= (2**31 if self.least < 0 else 2**32)):
            raise ValueError(f"feature '{self.name}': the values from least to limit must fit in 32 bits")

    @property
    def is_wide(self) -> bool:
        """Tell whether the feature takes any int64."""
        return (self.dtype, self.least, self.limit) == ("int64", ANY_INT64.start, ANY_INT64.stop)

    def description(self) -> dict[str, Any]:
        """Return the feature as a manifest lists it."""
        return {key: value for key, value in asdict(self).items() if key != "is_text" or value}

    def refusal_of(self, value: int) -> str:
        return f"'{self.name}' holds {value}, but its values must be {self.least} or more and below {self.limit}"


Schema = Sequence[Feature]
RaggedRecord = Mapping[str, Any]
"""Each feature's values by its name: an array of integers or of float32, or a list of bytes."""


def is_ragged(schema: Schema) -> bool:
    return any(feature.length == ANY_LENGTH for feature in schema)


def holds_sequences(schema: Schema) -> bool:
    """Tell whether a record is one list of ids of any length. Other ragged records are handled one by one."""
    if len(schema) != 1:
        return False
    [feature] = schema
    return (feature.length, feature.dtype, feature.least) == (ANY_LENGTH, "int64", 0) and feature.limit <= 2**31


class Rows(NamedTuple):
    """Records as a table of int32, one a row, with their features side by side in the schema's order.

    A float32, or an integer of 2**31 or more, is held by its bits. A bytes feature has two columns: where its value
    starts and ends in `blob`. A wide integer has two as well: its low half and its high one.
    """

    table: Int32Table
    blob: bytes = b""


Records: TypeAlias = "Rows | Sequences"
"""Many records at once."""


def count_of(records: Records | RaggedRecord) -> int:
    if isinstance(records, Mapping):
        return 1
    return len(records.table if isinstance(records, Rows) else records)


def column_starts(schema: Schema) -> list[int]:
    """Return each feature's first column, and then the table's width."""
    widths = (2 if feature.dtype == "bytes" else feature.length * (1 + feature.is_wide) for feature in schema)
    return list(accumulate(widths, initial=0))
