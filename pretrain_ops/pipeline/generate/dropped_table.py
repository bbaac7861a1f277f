"""Joining the rows of all documents that were left out into the Parquet files of a build's dropped table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pretrain_ops.batching import batched_by_size
from pretrain_ops.pipeline.split.split_corpus import SplitCorpus
from pretrain_ops.progress import still_working
from pretrain_ops.sharding.stored_blocks import read_block
from pretrain_ops.storage import files
from pretrain_ops.store.dropped import COLUMNS, DroppedPart, stored_dropped
from pretrain_ops.store.file_names import FileNames
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.manifest import DroppedFile
from pretrain_ops.store.output import Output

if TYPE_CHECKING:
    import pyarrow

ROWS_IN_A_FILE = 1 << 19
TABLE_VERSION = 1


class _Part(NamedTuple):
    name: str
    rows: int
    source: str
    file: str
    """This goes before what the rows have in that column."""


def write_dropped_table(
    corpus: SplitCorpus, more: dict[str, list[DroppedPart]], names: FileNames, output: Output
) -> list[DroppedFile]:
    """Store the files that are missing, and describe all. `more` has each source's parts from after the split.

    A curated build has a file even if nothing was dropped, so that a query of it needs no special case.
    """
    parts = [
        _Part(part.name, part.rows, source, names.of(part.file or ""))
        for source, reading in corpus.readings.items()
        for part in (*reading.dropped, *more.get(source, ()))
    ]
    groups = list(batched_by_size(parts, lambda part: part.rows, ROWS_IN_A_FILE)) or [[]] * bool(corpus.funnel)
    described = [DroppedFile(key=key_of([own, TABLE_VERSION]), rows=sum(part.rows for part in own)) for own in groups]
    for file, group in zip(described, groups, strict=True):
        if not _is_whole(location := stored_dropped(output, file.key)):
            with still_working("Listing the dropped documents"):
                _write(location, _batches(group, output.text_folder))
    return described


def _is_whole(location: str) -> bool:
    try:
        with files.open_to_read(location) as file:
            file.seek(max(file.seek(0, 2) - 4, 0))
            return file.read(4) == b"PAR1"
    except FileNotFoundError:
        return False


def _batches(parts: Sequence[_Part], text_folder: str) -> Iterator[pyarrow.RecordBatch]:
    import numpy as np
    import pyarrow

    from pretrain_ops.store.columns import repeated_texts

    stored = files.concurrently(lambda part: read_block(text_folder, part.name), parts, text_folder)
    for part, content in zip(parts, stored, strict=True):
        batch = pyarrow.ipc.open_stream(content).read_next_batch()
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns["source"] = repeated_texts([part.source], np.zeros(len(batch), np.int8))
        if part.file:
            members = columns["file"].dictionary_encode()
            whole = [part.file + member for member in members.dictionary.to_pylist()]
            columns["file"] = repeated_texts(whole, np.frombuffer(members.indices.buffers()[1], np.int32, len(batch)))
        yield pyarrow.RecordBatch.from_arrays([columns[name] for name in COLUMNS], COLUMNS)


def _write(location: str, batches: Iterator[pyarrow.RecordBatch]) -> None:
    import pyarrow
    import pyarrow.parquet

    numbers = {"value": pyarrow.float64(), "line": pyarrow.int64()}
    schema = pyarrow.schema([(name, numbers.get(name, pyarrow.large_string())) for name in COLUMNS])
    sink = pyarrow.BufferOutputStream()
    # Without Arrow's own schema in the file, readers give the usual string type.
    table = pyarrow.Table.from_batches(batches, schema)
    pyarrow.parquet.write_table(table, sink, compression="zstd", store_schema=False, write_page_checksum=True)
    files.write_bytes(location, sink.getvalue().to_pybytes())
