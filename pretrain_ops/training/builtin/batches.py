"""The input pipeline: from a build's files to an objective's batches."""

import tensorflow as tf

from pretrain_ops.loading.randomness import Purpose, key_for
from pretrain_ops.loading.record_stream import RecordStream, parse
from pretrain_ops.loading.selection import whole
from pretrain_ops.loading.serialized_examples import opener_for
from pretrain_ops.training.builtin.objective import Objective, Rows

PREFETCHED_BATCHES = 2
VALIDATION_SEED = 0
"""Runs with different seeds are judged on the same batches."""


def training_batches(objective: Objective, batch_size: int, records_done: int) -> tf.data.Dataset:
    """The endless batches that follow the first `records_done` records."""
    data, seed = objective.data, objective.settings.seed
    open_file = opener_for(data.record_format, data.schema)
    records = RecordStream(whole(data.files), seed, data.keeps_order, open_file).after(records_done)
    numbered = records.batch(batch_size, drop_remainder=True).enumerate(records_done // batch_size + 1)
    return _prepared(numbered, objective, batch_size, seed)


def validation_batches(objective: Objective, batch_size: int) -> tf.data.Dataset:
    """The same batches each time. Their records are kept in memory, since the files may be far away."""
    data = objective.data
    open_file = opener_for(data.record_format, data.schema)
    records = RecordStream(whole(data.validation_files), VALIDATION_SEED, data.keeps_order, open_file).after(
        0, epochs=1
    )
    numbered = records.batch(batch_size).take(objective.settings.eval_batches).cache().enumerate()
    return _prepared(numbered, objective, batch_size, VALIDATION_SEED)


def _prepared(numbered: tf.data.Dataset, objective: Objective, batch_size: int, seed: int) -> tf.data.Dataset:
    schema = [feature for feature in objective.data.schema if feature.name in objective.features]

    def filled(values: tf.Tensor) -> tf.Tensor:
        values = tf.cast(values, tf.int32) if values.dtype == tf.int64 else values
        padded = tf.pad(values, [[0, batch_size - tf.shape(values)[0]], [0, 0]])
        return tf.ensure_shape(padded, [batch_size, values.shape[1]])

    def prepare(number: tf.Tensor, records: tf.Tensor) -> Rows:
        features = {name: filled(values) for name, values in parse(records, schema).items()}
        return objective.prepare(features, key_for(seed, Purpose.BATCH, number))

    options = tf.data.Options()
    # Nothing here is tuned, and closing an iterator waits for the tuner's thread, which sleeps up to a minute.
    options.autotune.enabled = False
    return numbered.map(prepare).prefetch(PREFETCHED_BATCHES).with_options(options)
