"""`pretrain_ops.read_records`"""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.containers import container_for
from pretrain_ops.containers.errors import UnreadableRecord
from pretrain_ops.errors import ValidationError
from pretrain_ops.loading.selection import FILES_AT_ONCE, SHUFFLED_RECORDS, Selection, Span, select
from pretrain_ops.records.schema import Rows, Schema, column_starts
from pretrain_ops.records.tables import numbers_of
from pretrain_ops.storage import files

Batch = dict[str, NDArray[Any]]

MOST_SHUFFLED_BYTES = 1 << 27


def read_records(
    path: str | os.PathLike[str],
    split: str = "train",
    batch_size: int | None = None,
    *,
    shuffle: bool | None = None,
    seed: int = 0,
    epochs: int | None = 1,
    shard: tuple[int, int] = (0, 1),
    drop_remainder: bool = False,
) -> Iterator[Batch]:
    """Batches of a build, or of an output folder's latest build, as dicts of arrays [rows, length].

    `keep` and `gc` leave the build until the last batch is read or the iterator is dropped.

    Args:
        batch_size: 32 by default. XLNet's is fixed by its records.
        shuffle: Anew in each epoch. By default only `train` is. Of XLNet's records only the files' order is.
        epochs: None repeats without end.
        shard: (index, count). The readers get different records, and together all of them.
        drop_remainder: Leave out the few records without which every reader gets as many batches, all full.
    """
    selection = select(path, split, batch_size, shard, drop_remainder, epochs, seed)
    return _batches(selection, split == "train" if shuffle is None else shuffle, seed, epochs)


def _batches(selection: Selection, shuffled: bool, seed: int, epochs: int | None) -> Iterator[Batch]:
    numbers = itertools.count() if epochs is None else range(epochs)
    chunks = (
        chunk
        for epoch in numbers
        for chunk in (_shuffled(selection, np.random.default_rng([seed, epoch])) if shuffled else _in_order(selection))
    )
    types = {feature.name: np.int64 for feature in selection.schema if feature.dtype == "int64"}
    try:
        for batch in _regrouped(chunks, selection.batch_size):
            yield {name: values.astype(types.get(name, values.dtype)) for name, values in batch.items()}
    finally:
        selection.lock.release()


def _in_order(selection: Selection) -> Iterator[Batch]:
    for span in selection.spans:
        yield from _read(span, selection)


def _shuffled(selection: Selection, random: np.random.Generator) -> Iterator[Batch]:
    spans = [selection.spans[index] for index in random.permutation(len(selection.spans))]
    if selection.keeps_order:
        for span in spans:
            yield from _read(span, selection)
        return
    pool_size = min(SHUFFLED_RECORDS, MOST_SHUFFLED_BYTES // (4 * column_starts(selection.schema)[-1]) + 1)
    for first in range(0, len(spans), FILES_AT_ONCE):
        readers = [_read(span, selection) for span in spans[first : first + FILES_AT_ONCE]]
        in_turn = (chunk for chunks in itertools.zip_longest(*readers) for chunk in chunks if chunk)
        for pool in _regrouped(in_turn, pool_size):
            yield _taken(pool, random.permutation(_size(pool)))


def _read(span: Span, selection: Selection) -> Iterator[Batch]:
    container, schema = container_for(selection.record_format), selection.schema
    seen, end = 0, span.first + span.size
    advice = "Run `pretrain-ops build` to restore it."
    try:
        with files.open_to_read(span.location) as file:
            for rows in cast(Iterator[Rows], container.read(file, schema)):
                wanted = rows.table[max(span.first - seen, 0) : max(end - seen, 0)]
                seen += len(rows.table)
                if len(wanted):
                    yield _features(Rows(wanted.copy(), rows.blob), schema)
                if seen >= end and end < span.records_in_file:
                    return
    except UnreadableRecord as error:
        if fault := container.check(span.location):
            raise ValidationError(f"{span.location}: {fault}.") from error
        raise ValidationError(f"{span.location}, {error}. {advice}") from error
    except FileNotFoundError as error:
        raise ValidationError(f"{span.location} is missing. {advice}") from error
    if seen != span.records_in_file:
        raise ValidationError(f"{span.location} has {seen:,} records, not {span.records_in_file:,}. {advice}")


def _features(rows: Rows, schema: Schema) -> Batch:
    """Integers stay at 32 bits until they are handed out."""
    batch: Batch = {}
    for feature, (start, end) in zip(schema, itertools.pairwise(column_starts(schema)), strict=True):
        columns = rows.table[:, start:end]
        if feature.dtype == "bytes":
            batch[feature.name] = np.array([[rows.blob[first:last]] for first, last in columns.tolist()], object)
        else:
            batch[feature.name] = numbers_of(feature, columns)
    return batch


def _regrouped(chunks: Iterable[Batch], size: int) -> Iterator[Batch]:
    """The same rows, `size` at a time, and then the rest."""
    held: list[Batch] = []
    missing = size
    for chunk in chunks:
        start = 0
        while (end := start + missing) <= _size(chunk):
            yield _joined([*held, _taken(chunk, slice(start, end))])
            held, start, missing = [], end, size
        if start < _size(chunk):
            held.append(_taken(chunk, slice(start, None)))
            missing -= _size(chunk) - start
    if held:
        yield _joined(held)


def _size(batch: Batch) -> int:
    return len(next(iter(batch.values())))


def _taken(batch: Batch, rows: slice | NDArray[np.int64]) -> Batch:
    return {name: values[rows] for name, values in batch.items()}


def _joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
