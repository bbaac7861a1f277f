"""`pretrain_ops.read_records` gives a build's records as batches of NumPy arrays."""

import os
from collections.abc import Iterator

from pretrain_ops.loading.batch_plan import BatchPlan
from pretrain_ops.loading.selection import Selection
from pretrain_ops.records.batches import Batch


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
    start_batch: int = 0,
) -> Iterator[Batch]:
    """Yield the batches of a build, or of an output folder's latest build, as dicts of arrays [rows, length].

    `keep` and `gc` leave the build until the last batch is read or the iterator is dropped.

    Args:
        batch_size: The rows in one reader's batch, 32 by default. XLNet's is fixed by its records.
        shuffle: Whether to shuffle each epoch and mix the sources by their weights. By default only `train` is.
        seed: This decides the order, and the noise of `mlm` and `span_corruption`.
        epochs: The number of epochs. None repeats without end.
        shard: This reader's index, and the number of readers. Each takes its slice of every global batch.
        drop_remainder: Whether to leave out each epoch's last few records, so that every batch is full.
        start_batch: The number of batches that this reader has had already, over all epochs. They are not read.
    """
    selection = Selection(path, split, batch_size, shuffle, seed, epochs, drop_remainder, start_batch)
    return _batches(selection, selection.plan(shard))


def _batches(selection: Selection, plan: BatchPlan) -> Iterator[Batch]:
    try:
        yield from selection.batches(plan, selection.start_batch)
    finally:
        selection.opened.lock.release()
