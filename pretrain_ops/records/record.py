"""One record as plain Python values, whatever container it came from."""

from collections.abc import Iterator, Mapping
from typing import Any

from pretrain_ops.records.schema import ANY_LENGTH, DataType, Feature, Schema


class Record(Mapping[str, list[Any]]):
    """A list of values for each feature. `index` is the record's place in its file, where that is known."""

    def __init__(
        self,
        values: Mapping[str, list[Any]],
        dtypes: Mapping[str, DataType],
        index: int | None = None,
        schema: Schema = (),
    ) -> None:
        self._values, self.dtypes, self.index = values, dtypes, index
        self._declared = {feature.name: feature for feature in schema}

    def checked(self, schema: Schema) -> "Record":
        """Return a copy that raises `ValueError` when a feature that breaks the schema is looked up."""
        return Record(self._values, self.dtypes, self.index, schema)

    def __getitem__(self, name: str) -> list[Any]:
        values = self._values[name]
        if name in self._declared:
            _check(values, self.dtypes[name], self._declared[name])
        return values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def _check(values: list[Any], dtype: DataType, feature: Feature) -> None:
    if dtype != feature.dtype:
        raise ValueError(f"'{feature.name}' is not a list of {feature.dtype}")
    if feature.length not in (ANY_LENGTH, len(values)):
        raise ValueError(f"'{feature.name}' has {len(values)} values, not {feature.length}")
    if dtype == "int64" and values and not feature.least <= min(values) <= max(values) < feature.limit:
        raise ValueError(
            f"'{feature.name}' holds a value that is not a number from {feature.least} to {feature.limit - 1}"
        )
