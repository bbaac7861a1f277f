"""Batches of NumPy arrays as a `tf.data.Dataset`."""

from collections.abc import Callable, Iterator

import tensorflow as tf

from pretrain_ops.errors import ValidationError
from pretrain_ops.records.batches import MASK, Batch
from pretrain_ops.records.schema import Schema, holds_sequences

_TYPES = {"int64": tf.int64, "float32": tf.float32, "bytes": tf.string}


def as_dataset(batches: Callable[[], Iterator[Batch]], schema: Schema, rows: int | None = None) -> tf.data.Dataset:
    """The dataset has the schema's features. `rows` is the size of every batch, if they all have the same."""
    if holds_sequences(schema):
        signature = {name: tf.TensorSpec([rows, None], tf.int64) for name in (schema[0].name, MASK)}
    else:
        signature = {feature.name: tf.TensorSpec([rows, feature.length], _TYPES[feature.dtype]) for feature in schema}

    def generate() -> Iterator[Batch]:
        try:
            for batch in batches():
                yield {name: batch[name] for name in signature}
        except ValidationError as error:
            # TensorFlow turns this into its InvalidArgumentError, and any exception of ours into an UnknownError.
            raise ValueError(str(error)) from error

    return tf.data.Dataset.from_generator(generate, output_signature=signature)
