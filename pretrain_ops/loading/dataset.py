"""`pretrain_ops.load_dataset` gives a build's records to TensorFlow."""

import os
import weakref
from functools import partial
from typing import TYPE_CHECKING

from pretrain_ops.distribution import install_advice
from pretrain_ops.errors import InputError
from pretrain_ops.loading.selection import Selection
from pretrain_ops.store.reader_lock import ReaderLock

if TYPE_CHECKING:
    import tensorflow as tf

PREFETCHED_BATCHES = 2


def load_dataset(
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
) -> "tf.data.Dataset":
    """Return the batches that `read_records` gives for the same arguments, as a dataset of dicts of tensors."""
    selection = Selection(path, split, batch_size, shuffle, seed, epochs, drop_remainder, start_batch)
    plan = selection.plan(shard)
    try:
        import tensorflow as tf
    except ImportError as error:
        raise InputError(
            f"load_dataset needs TensorFlow ({error}). {install_advice('train')}, or use read_records."
        ) from error
    from pretrain_ops.loading.tensors import as_dataset

    rows = plan.batch_size if drop_remainder or plan.keeps_rows else None
    stop = selection.epochs and selection.epochs * plan.batches_in_epoch
    batches = as_dataset(partial(selection.batches, plan), selection.start_batch, stop, selection.features, rows)
    options = tf.data.Options()
    # Under a multi-worker strategy, TensorFlow would divide this reader's share once more.
    options.experimental_distribute.auto_shard_policy = (
        tf.data.experimental.AutoShardPolicy.OFF if plan.readers > 1 else tf.data.experimental.AutoShardPolicy.DATA
    )
    dataset = batches.prefetch(PREFETCHED_BATCHES).with_options(options)
    # Its iterators, and the datasets that are made from it, refer to it. So the lock lasts as long as any of them.
    weakref.finalize(dataset, ReaderLock.release, selection.opened.lock)
    return dataset
