"""Batches of NumPy arrays as a `tf.data.Dataset`."""

from collections.abc import Callable, Iterator

import tensorflow as tf

from pretrain_ops.errors import ValidationError
from pretrain_ops.records.batches import Batch
from pretrain_ops.records.schema import Schema

_TYPES = {"int64": tf.int64, "float32": tf.float32, "bytes": tf.string}


def as_dataset(batches: Callable[[], Iterator[Batch]], schema: Schema, rows: int | None = None) -> tf.data.Dataset:
    """The dataset has the schema's features. `rows` is the size of every batch, if they all have the same."""

    def generate() -> Iterator[Batch]:
        try:
            for batch in batches():
                yield {feature.name: batch[feature.name] for feature in schema}
        except ValidationError as error:
            # TensorFlow turns this into its InvalidArgumentError, and any exception of ours into an UnknownError.
            raise ValueError(str(error)) from error

    signature = {feature.name: tf.TensorSpec([rows, feature.length], _TYPES[feature.dtype]) for feature in schema}
    return tf.data.Dataset.from_generator(generate, output_signature=signature)
