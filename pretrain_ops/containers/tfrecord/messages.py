"""Choose the bulk encoder and decoder of `tf.train.Example` messages that a schema needs."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from pretrain_ops.containers.tfrecord.decode import decode_rows
from pretrain_ops.containers.tfrecord.encode import Encoder
from pretrain_ops.containers.tfrecord.wire import Layout
from pretrain_ops.kernels import Bytes, Int64s
from pretrain_ops.records.schema import Records, Rows, Schema, holds_sequences
from pretrain_ops.store.shards import Chunk

VALUES_AT_A_TIME = 1 << 17

Decoder = Callable[[Bytes, Int64s, Int64s], Records]
"""It takes bytes, and where each message starts and ends in them. It raises `DamagedRecord`."""


def frames_of(records: Iterable[Records], schema: Schema) -> Iterator[Chunk]:
    """Yield the records as TFRecord frames. A chunk is valid until the next is asked for."""
    encoder = None
    for some in records:
        if isinstance(some, Rows):
            encoder = encoder or Encoder(schema)
            yield encoder.encode(*some), len(some.table)
        else:
            from pretrain_ops.containers.tfrecord.sequences import encode_sequences

            yield from ((encode_sequences(run, schema[0]), len(run)) for run in some.in_runs(VALUES_AT_A_TIME))


def decoder_for(schema: Schema) -> Decoder:
    if holds_sequences(schema):
        from pretrain_ops.containers.tfrecord.sequences import decode_sequences

        return partial(decode_sequences, feature=schema[0])
    return partial(decode_rows, layout=Layout.of(schema), schema=schema)
