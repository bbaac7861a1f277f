"""Serialized records as a `tf.data.Dataset`, epoch after epoch, from any record on."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from pretrain_ops.loading.randomness import Purpose, key_for, permutations
from pretrain_ops.loading.scratch import Scratch
from pretrain_ops.loading.selection import FILES_AT_ONCE, SHUFFLED_RECORDS, Span
from pretrain_ops.loading.serialized_examples import Opener
from pretrain_ops.records.schema import Schema
from pretrain_ops.storage import store_for

RECORDS_IN_TURN = 16
_TYPES = {"int64": tf.int64, "float32": tf.float32, "bytes": tf.string}


def parse(records: tf.Tensor, schema: Schema) -> dict[str, tf.Tensor]:
    wanted = {each.name: tf.io.FixedLenFeature([each.length], _TYPES[each.dtype]) for each in schema}
    return dict(tf.io.parse_example(records, wanted))


class RecordStream:
    """With a seed, each epoch takes the files in a new order and, unless it `keeps_order`, mixes their records.

    Files are mixed in groups, and no record passes from one group into the next. So a place in the stream can be found
    again by reading only its own group.
    """

    def __init__(self, spans: Sequence[Span], seed: int | None, keeps_order: bool, open_file: Opener) -> None:
        self._spans, self._open_file = spans, open_file
        self._seed = seed
        self._mixes = seed is not None and not keeps_order
        self._group_size = FILES_AT_ONCE if self._mixes else 1

    def after(self, records_done: int, epochs: int | None = None) -> tf.data.Dataset:
        """The records up to the end of epoch number `epochs`, or without end."""
        locations, *columns = zip(*self._spans, strict=True)
        in_file, firsts, sizes = (tf.constant(column, tf.int64) for column in columns)
        local_paths = _local_paths(locations)
        epoch, done = divmod(records_done, sum(span.size for span in self._spans))
        ends = np.cumsum(tf.gather(sizes, self._file_order(epoch)))
        groups_done = int(np.searchsorted(ends, done, side="right")) // self._group_size
        done -= int(ends[groups_done * self._group_size - 1]) if groups_done else 0

        def groups(epoch: tf.Tensor) -> tf.data.Dataset:
            order = tf.data.Dataset.from_tensor_slices(self._file_order(epoch))
            return order.batch(self._group_size).map(lambda group: (epoch, group))

        def read_file(file: tf.Tensor, path: tf.Tensor) -> tf.data.Dataset:
            # One record more or less would shift every later one away from its place in a resumed run.
            whole = tf.data.experimental.assert_cardinality(in_file[file])
            records = self._open_file(path).apply(whole).skip(firsts[file])
            return records.take(tf.where(firsts[file] + sizes[file] < in_file[file], sizes[file], -1))

        def read_group(epoch: tf.Tensor, group: tf.Tensor) -> tf.data.Dataset:
            opened = tf.data.Dataset.from_tensor_slices((group, local_paths(group)))
            records = opened.interleave(read_file, self._group_size, RECORDS_IN_TURN)
            if self._seed is None or not self._mixes:
                return records
            key = key_for(self._seed, Purpose.RECORD_ORDER, epoch * len(locations) + tf.cast(group[0], tf.int64))
            seed = tf.random.stateless_uniform([], key, 1, 2**31, tf.int64)
            return records.shuffle(SHUFFLED_RECORDS, seed, reshuffle_each_iteration=False)

        numbers = tf.data.Dataset.counter(epoch) if epochs is None else tf.data.Dataset.range(epoch, epochs)
        return numbers.flat_map(groups).skip(groups_done).flat_map(read_group).skip(done)

    def _file_order(self, epoch: int | tf.Tensor) -> tf.Tensor:
        # Batches are drawn on the CPU, and a GPU need not give the same order.
        with tf.device("CPU"):
            if self._seed is None:
                return tf.range(len(self._spans))
            return permutations([len(self._spans)], key_for(self._seed, Purpose.FILE_ORDER, epoch))


def _local_paths(locations: Sequence[str]) -> Callable[[tf.Tensor], tf.Tensor]:
    """From files' numbers to paths. Remote files are downloaded in turn, each group taking the place of the last."""
    in_place = [store_for(location).local_path(location) for location in locations]
    if all(in_place):
        paths = tf.constant(in_place)
        return lambda group: tf.gather(paths, group)
    scratch = Scratch()

    def fetch(group: NDArray[np.int32]) -> NDArray[np.object_]:
        scratch.fetch(*{locations[file] for file in group})
        return np.array([scratch.place_of(locations[file]).encode() for file in group], object)

    return lambda group: tf.ensure_shape(tf.numpy_function(fetch, [group], tf.string), [None])
