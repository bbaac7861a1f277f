"""A recipe declares its features once; the writer, the validator and the manifest all follow that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pretrain_ops.kernels import Int32Table

Indices: TypeAlias = "NDArray[np.int64]"

DataType = Literal["int64", "float32", "bytes"]
MOST_FEATURES = 63  # The decoder keeps a bit for each.
ANY_INT64 = range(-(2**63), 2**63)
ANY_LENGTH = -1
"""A schema with such a feature is ragged: its records are read and written one by one, not as tables."""


@dataclass(frozen=True)
class Feature:
    """A list. An int64's values are at least `least` and below `limit`, and fit in 32 bits unless it is wide."""

    name: str
    length: int
    limit: int = 2**31
    dtype: DataType = "int64"
    least: int = 0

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


Schema = Sequence[Feature]
RaggedRecord = Mapping[str, Any]
"""Each feature's values by its name: an array of integers or of float32, or a list of bytes."""


def is_ragged(schema: Schema) -> bool:
    return any(feature.length == ANY_LENGTH for feature in schema)


class Rows(NamedTuple):
    """Records as a table of int32, one a row, with their features side by side in the schema's order.

    A float32, or an integer of 2**31 or more, is held by its bits. A bytes feature has two columns: where its value
    starts and ends in `blob`. A wide integer has two as well: its low half and its high one.
    """

    table: Int32Table
    blob: bytes = b""


def column_starts(schema: Schema) -> list[int]:
    """Return each feature's first column, and then the table's width."""
    widths = (2 if feature.dtype == "bytes" else feature.length * (1 + feature.is_wide) for feature in schema)
    return list(accumulate(widths, initial=0))
