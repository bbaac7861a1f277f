"""Batches of NumPy arrays as a `tf.data.Dataset`.

This does without `Dataset.from_generator`. That changes the whole process's `malloc` settings, which makes every large
array several times as costly, and an iterator of it that is alive at exit hangs the interpreter.
"""

import atexit
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from pretrain_ops.errors import ValidationError
from pretrain_ops.records.batches import MASK, Batch
from pretrain_ops.records.schema import Schema, holds_sequences

_TYPES = {"int64": tf.int64, "float32": tf.float32, "bytes": tf.string}
_MOST_CURSORS = 2
_LAST_CALL_SECONDS = 0.05

BatchesFrom = Callable[[int], Iterator[Batch]]
"""A function that yields the batches from a given number on."""


def as_dataset(
    batches_from: BatchesFrom, start: int, stop: int | None, schema: Schema, rows: int | None = None
) -> tf.data.Dataset:
    """Return the batches with numbers from `start` to before `stop`, or without end, with the schema's features.

    `rows` is the size of every batch, if they all have the same.
    """
    lengths: list[int | None] = [feature.length for feature in schema]
    if holds_sequences(schema):  # Each batch is padded to its own longest sequence, and has a mask.
        schema, lengths = [schema[0], replace(schema[0], name=MASK)], [None, None]
    cursors = _Cursors(batches_from, schema)

    def read(number: tf.Tensor) -> tuple[tf.Tensor, ...]:
        types = [tf.bool, *(_TYPES[feature.dtype] for feature in schema)]
        return tuple(tf.numpy_function(cursors.batch, [number], types))

    def named(_: tf.Tensor, *tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        columns = zip(schema, lengths, tensors, strict=True)
        return {feature.name: tf.ensure_shape(tensor, [rows, length]) for feature, length, tensor in columns}

    numbers = tf.data.Dataset.counter(start) if stop is None else tf.data.Dataset.range(start, max(start, stop))
    batches = numbers.map(read).take_while(lambda is_open, *_: tf.ensure_shape(is_open, [])).map(named)
    return batches.apply(tf.data.experimental.assert_cardinality(numbers.cardinality()))


class _Cursors:
    """Gives batches by number. It keeps the latest iterators, so that batches in sequence share their fetches."""

    def __init__(self, batches_from: BatchesFrom, schema: Schema) -> None:
        self._batches_from, self._schema = batches_from, schema
        self._by_next_number: dict[int, Iterator[Batch]] = {}
        self._lock, self._is_closed = threading.Lock(), False
        _LIVE.add(self)

    def batch(self, wanted: Any) -> list[Any]:
        """Return whether there is a batch, and its arrays. Once closed there is none, which stops all prefetching."""
        number = int(wanted)
        with self._lock:
            if self._is_closed:
                return [False, *(np.empty(0, feature.dtype) for feature in self._schema)]
            batches = self._by_next_number.pop(number, None) or self._batches_from(number)
            try:
                batch = next(batches)
            except ValidationError as error:
                # TensorFlow turns this into its InvalidArgumentError, and any exception of ours into an UnknownError.
                raise ValueError(str(error)) from None
            self._by_next_number = dict([*self._by_next_number.items(), (number + 1, batches)][-_MOST_CURSORS:])
        return [True, *(batch[feature.name] for feature in self._schema)]

    def close(self) -> None:
        self._is_closed = True
        with self._lock:
            self._by_next_number.clear()


_LIVE: weakref.WeakSet[_Cursors] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """Let TensorFlow's prefetching threads finish their calls. One that enters a dying interpreter never returns."""
    if live := list(_LIVE):
        for cursors in live:
            cursors.close()
        time.sleep(_LAST_CALL_SECONDS)
