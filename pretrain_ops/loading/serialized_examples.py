"""Open a record file as a `tf.data.Dataset` of serialized `tf.train.Example`s, whatever its container."""

import io
from collections.abc import Callable, Iterator
from functools import partial

import tensorflow as tf

from pretrain_ops.containers import container_for
from pretrain_ops.containers.tfrecord.container import TFRecord
from pretrain_ops.containers.tfrecord.frames import payloads_at
from pretrain_ops.records.schema import Schema

READ_BYTES = 1 << 18

Opener = Callable[[tf.Tensor], tf.data.Dataset]
"""It takes a local path."""


def opener_for(record_format: str, schema: Schema) -> Opener:
    """TensorFlow reads its own format natively. Any other is converted as it is read."""
    container = container_for(record_format)
    if isinstance(container, TFRecord):
        return partial(tf.data.TFRecordDataset, buffer_size=READ_BYTES)

    def converted(path: bytes) -> Iterator[list[bytes]]:
        with open(path, "rb") as file:
            for content, count in TFRecord().write(container.read(file, schema), schema):
                yield [payload for _, payload in payloads_at(io.BytesIO(content), range(count))]

    chunk = tf.TensorSpec([None], tf.string)
    return lambda path: tf.data.Dataset.from_generator(converted, args=[path], output_signature=chunk).unbatch()
