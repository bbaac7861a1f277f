"""A long list of record files in little memory. Every worker of a loader holds one."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pretrain_ops.containers.base import StoredFile


class PackedStrings:
    """Locations in one array, without the start that they share."""

    def __init__(self, strings: Sequence[str]) -> None:
        self._prefix = os.path.commonprefix(list(strings))  # noqa: RUF071 - any shared characters will do
        self._tails = np.array([os.fsencode(each[len(self._prefix) :]) for each in strings], np.bytes_)

    def at(self, place: int) -> str:
        return self._prefix + os.fsdecode(self._tails[place])


class FileTable(Sequence[StoredFile]):
    def __init__(self, stored_files: Sequence[StoredFile]) -> None:
        self.locations = PackedStrings([file.location for file in stored_files])
        self.records = np.array([file.records for file in stored_files], np.int64)
        self.bytes = np.array([file.bytes for file in stored_files], np.int64)
        self.stored = PackedStrings([file.stored for file in stored_files])

    @classmethod
    def of(cls, stored_files: Sequence[StoredFile]) -> Self:
        return stored_files if isinstance(stored_files, cls) else cls(stored_files)

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self[each] for each in range(len(self))[place]]
        records, size = int(self.records[place]), int(self.bytes[place])
        return StoredFile(self.locations.at(place), records, size, self.stored.at(place))
