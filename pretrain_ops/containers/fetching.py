"""What the containers' fetchers share: reading file by file, and saying which file is at fault."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from pretrain_ops.containers.base import Fetched, StoredFile
from pretrain_ops.containers.errors import DamagedRecord, UnreadableFile, UnreadableRecord
from pretrain_ops.containers.file_table import FileTable
from pretrain_ops.records.schema import Indices, Records
from pretrain_ops.storage import files

Result = TypeVar("Result")


def read_by_file(
    read: Callable[[StoredFile, Indices], Result], table: FileTable, places: Indices, indices: Indices
) -> Sequence[Result]:
    """Call `read` for each file with the indices that are wanted of it. The places must be sorted."""

    def read_run(run: tuple[int, int]) -> Result:
        place = int(places[run[0]])
        try:
            return read(table[place], indices[slice(*run)])
        except (UnreadableRecord, FileNotFoundError) as error:
            raise UnreadableFile(place, str(error)) from error

    runs = list(pairwise([*np.flatnonzero(np.diff(places, prepend=-1)).tolist(), len(places)]))
    return files.concurrently(read_run, runs, table.locations.at(0))


def blaming_files(decode: Fetched, places: Indices, indices: Indices) -> Fetched:
    """Have a damaged record named by its file and its index there, and not by its place among the picks."""

    def decoded(picks: Indices) -> Records:
        try:
            return decode(picks)
        except DamagedRecord as error:
            pick = picks[error.index]
            raise UnreadableFile(int(places[pick]), f"record {indices[pick]} is damaged") from error

    return decoded
