"""Write and read an ArrayRecord file's `tf.train.Example` messages, each in a chunk of its own."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import IO

import numpy as np

from pretrain_ops.containers.arrayrecord.chunks import SIGNATURE, messages_in, unwrap_chunks, wrap_chunk, wrap_records
from pretrain_ops.containers.arrayrecord.footer import FIRST_RECORD, encode_ending, read_offsets
from pretrain_ops.containers.base import Fetched, Fetcher, StoredFile
from pretrain_ops.containers.errors import DamagedRecord, NoSuchRecord, UnreadableRecord, WrongFormat
from pretrain_ops.containers.fetching import blaming_files, read_by_file
from pretrain_ops.containers.file_table import FileTable
from pretrain_ops.containers.ranges import read_ranges
from pretrain_ops.containers.tfrecord.decode import READ_BYTES
from pretrain_ops.containers.tfrecord.examples import Example
from pretrain_ops.containers.tfrecord.messages import decoder_for, frames_of
from pretrain_ops.containers.tfrecord.offsets import find_ends
from pretrain_ops.containers.tfrecord.wire import FOOTER_BYTES, HEADER_BYTES
from pretrain_ops.kernels import Bytes
from pretrain_ops.records.record import Record
from pretrain_ops.records.schema import Indices, Records, Schema
from pretrain_ops.records.sequences import runs_of, starts_of
from pretrain_ops.storage import files
from pretrain_ops.store.shards import Chunk

FOOTERS_KEPT = 256
_START = bytes(wrap_chunk(SIGNATURE, 0, 0, b"", 0))


def write_records(records: Iterable[Records], schema: Schema) -> Iterator[Chunk]:
    """The messages are taken out of TFRecord's frames, so the two formats cannot come to differ."""
    yield memoryview(_START), 0
    offsets, sizes, position = [np.empty(0, np.int64)], [np.empty(0, np.int64)], FIRST_RECORD
    for frames, count in frames_of(records, schema):
        data, edges = np.frombuffer(frames.toreadonly(), np.uint8), np.zeros(count + 1, np.int64)
        find_ends(data, edges[1:])
        starts, ends = edges[:-1] + HEADER_BYTES, edges[1:] - FOOTER_BYTES
        content, own = wrap_records(data, starts, ends, position)
        offsets.append(own)
        sizes.append(ends - starts)
        position += len(content)
        yield content, count
    yield memoryview(encode_ending(np.concatenate(offsets), np.concatenate(sizes), position)), 0


def read_records(file: IO[bytes], schema: Schema) -> Iterator[Records]:
    offsets, decode = _offsets_in(file), decoder_for(schema)
    for first, last in runs_of(offsets, READ_BYTES):
        try:
            yield decode(*_messages_between(file, offsets[first : last + 1]))
        except DamagedRecord as error:
            raise DamagedRecord(first + error.index, offsets[first + error.index], error.fault) from error


def read_records_at(file: IO[bytes], indices: Iterable[int]) -> Iterator[Record]:
    offsets = _offsets_in(file)
    for index in indices:
        if not 0 <= index < len(offsets) - 1:
            raise NoSuchRecord(index)
        try:
            data, [start], [end] = _messages_between(file, offsets[index : index + 2])
            example = Example(data[start:end].tobytes())
            record = Record(dict(example), example.dtypes, index)
        except (DamagedRecord, ValueError) as error:
            fault = error.fault if isinstance(error, DamagedRecord) else str(error)
            raise DamagedRecord(index, offsets[index], fault) from error
        yield record


def _offsets_in(file: IO[bytes]) -> Indices:
    if _read(file, 0, FIRST_RECORD) != _START:
        raise WrongFormat("it is not an ArrayRecord file")
    return read_offsets(partial(_read, file), file.seek(0, 2))


def _read(file: IO[bytes], start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)


def _messages_between(file: IO[bytes], offsets: Indices) -> tuple[Bytes, Indices, Indices]:
    data = np.frombuffer(_read(file, offsets[0], offsets[-1]), np.uint8)
    chunks, edges = unwrap_chunks(data, offsets[:-1] - offsets[0], offsets[:-1], offsets[1:])
    return chunks, *messages_in(chunks, edges)


class ChunkFetcher(Fetcher):
    def __init__(self, stored_files: Sequence[StoredFile], schema: Schema) -> None:
        self._files, self._decode = FileTable.of(stored_files), decoder_for(schema)

    def fetch(self, places: Indices, indices: Indices) -> Fetched:
        def ranges_of(file: StoredFile, wanted: Indices) -> Indices:
            offsets = _offsets_of(file)
            return np.array([offsets[wanted], offsets[wanted + 1]])

        starts, ends = np.hstack(read_by_file(ranges_of, self._files, places, indices))
        firsts = starts_of(ends - starts)
        content = np.empty(firsts[-1], np.uint8)
        read_ranges(self._files.locations.at, places, starts, ends, content)
        content.flags.writeable = False

        def decoded(picks: Indices) -> Records:
            chunks, edges = unwrap_chunks(content, firsts[picks], starts[picks], ends[picks])
            return self._decode(chunks, *messages_in(chunks, edges))

        return blaming_files(decoded, places, indices)


@functools.lru_cache(FOOTERS_KEPT)
def _offsets_of(file: StoredFile) -> Indices:
    offsets = read_offsets(partial(files.read_bytes, file.location), file.bytes)
    if len(offsets) != file.records + 1:
        raise UnreadableRecord(f"it does not hold the {file.records:,} records that were written")
    return offsets
