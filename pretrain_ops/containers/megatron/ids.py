"""Write and read the `.bin` file, which is every record's ids with nothing between them.

Ids are uint8 for a vocabulary of up to 256 tokens, uint16 up to 65,536, and int32 above.
"""

from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from pretrain_ops.containers.errors import DamagedRecord, NoSuchRecord
from pretrain_ops.containers.megatron.index import encode_index, id_type, read_count, read_lengths, read_places
from pretrain_ops.records.record import Record
from pretrain_ops.records.schema import Feature
from pretrain_ops.records.sequences import Sequences, runs_of, starts_of
from pretrain_ops.storage import files
from pretrain_ops.store.shards import Chunk

IDS_AT_A_TIME = 1 << 17  # These stay in the processor's cache while they are converted, checked and hashed.
PLACES_AT_A_TIME = 1024
_CUT_OFF = "the file is cut off in the middle of it"
_GOES_ON = "the file goes on after the last record of its index"


def write_ids(records: Iterable[Sequences], feature: Feature, index: str) -> Iterator[Chunk]:
    lengths, dtype = [np.empty(0, np.int64)], id_type(feature)
    for run in (run for some in records for run in some.in_runs(IDS_AT_A_TIME)):
        if fault := run.range_fault(feature):  # In a narrower type, the id would pass for another.
            raise ValueError(fault[1])
        lengths.append(run.lengths)
        yield run.values.astype(dtype).view(np.uint8).data, len(run)
    files.write_bytes(index, encode_index(np.concatenate(lengths), feature))


def read_ids(file: IO[bytes], feature: Feature, index: str) -> Iterator[Sequences]:
    starts, dtype = starts_of(read_lengths(index, feature)), id_type(feature)
    offsets = starts * dtype.itemsize
    for first, last in runs_of(starts, IDS_AT_A_TIME):
        content = file.read(offsets[last] - offsets[first])
        if (end := offsets[first] + len(content)) < offsets[last]:
            cut = int(np.searchsorted(offsets, end, side="right")) - 1
            raise DamagedRecord(cut, offsets[cut], _CUT_OFF)
        run = Sequences(np.frombuffer(content, dtype).astype(np.int32), starts[first : last + 1] - starts[first])
        if fault := run.range_fault(feature):
            raise DamagedRecord(first + fault[0], offsets[first + fault[0]], fault[1])
        yield run
    if file.read(1):
        raise DamagedRecord(len(starts) - 1, offsets[-1], _GOES_ON)


def read_ids_at(file: IO[bytes], indices: Iterable[int], feature: Feature, index: str) -> Iterator[Record]:
    count, dtype, known = read_count(index, feature), id_type(feature), range(0)
    for number in indices:
        if not 0 <= number < count:
            raise NoSuchRecord(number)
        if number not in known:
            known = range(number, min(number + PLACES_AT_A_TIME, count))
            offsets, sizes = read_places(index, feature, count, known)
        offset, size = int(offsets[number - known.start]), int(sizes[number - known.start])
        file.seek(offset)
        if len(content := file.read(size)) < size:
            raise DamagedRecord(number, offset, _CUT_OFF)
        if number == count - 1 and file.read(1):
            raise DamagedRecord(number, offset + size, _GOES_ON)
        yield Record({feature.name: np.frombuffer(content, dtype).tolist()}, {feature.name: "int64"}, number)
