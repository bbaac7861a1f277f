"""`pretrain_ops.load_dataset`"""

import os
import weakref
from functools import partial
from typing import TYPE_CHECKING

from pretrain_ops.distribution import install_advice
from pretrain_ops.errors import InputError
from pretrain_ops.loading.selection import select
from pretrain_ops.store.reader_lock import ReaderLock

if TYPE_CHECKING:
    import tensorflow as tf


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
) -> "tf.data.Dataset":
    """Parsed batches of a build, or of an output folder's latest build. The arguments are `read_records`'s."""
    selection = select(path, split, batch_size, shard, drop_remainder, epochs, seed)
    try:
        import tensorflow as tf
    except ImportError as error:
        raise InputError(
            f"load_dataset needs TensorFlow ({error}). {install_advice('train')}, or use read_records."
        ) from error
    from pretrain_ops.loading.record_stream import RecordStream, parse
    from pretrain_ops.loading.serialized_examples import opener_for

    shuffled = split == "train" if shuffle is None else shuffle
    open_file = opener_for(selection.record_format, selection.schema)
    stream = RecordStream(selection.spans, seed if shuffled else None, selection.keeps_order, open_file)
    batches = stream.after(0, epochs).batch(selection.batch_size, drop_remainder or selection.keeps_order)
    options = tf.data.Options()
    # Under a multi-worker strategy, TensorFlow would divide this reader's share once more.
    options.experimental_distribute.auto_shard_policy = (
        tf.data.experimental.AutoShardPolicy.OFF if shard[1] > 1 else tf.data.experimental.AutoShardPolicy.DATA
    )
    parsed = batches.map(partial(parse, schema=selection.schema), num_parallel_calls=tf.data.AUTOTUNE)
    dataset = parsed.prefetch(tf.data.AUTOTUNE).with_options(options)
    # Its iterators, and the datasets that are made from it, refer to it. So the lock lasts as long as any of them.
    weakref.finalize(dataset, ReaderLock.release, selection.lock)
    return dataset
