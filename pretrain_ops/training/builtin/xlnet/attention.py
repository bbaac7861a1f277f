"""Two-stream attention with relative positions and segments.

Axes: b row, i query, j key (memory, then the sequence), p distance, r direction, w width, h head, d head width.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from pretrain_ops.training.builtin.dropout import Dropout
from pretrain_ops.training.builtin.model import attention_mask, attention_weights
from pretrain_ops.training.builtin.xlnet.config import XLNetConfig

NewInitializer = Callable[[], keras.Initializer]


def distance_encodings(seq_len: int, mem_len: int, width: int) -> tf.Tensor:
    """Return sinusoids [r, p, w] of query minus key position, from `mem_len + seq_len` down; backward rows negated."""
    distances = np.arange(mem_len + seq_len, -seq_len, -1)
    frequencies = 10000.0 ** -(np.arange(0, width, 2) / width)
    angles = np.stack([distances, -distances])[..., None] * frequencies
    return tf.constant(np.concatenate([np.sin(angles), np.cos(angles)], axis=-1), tf.float32)


@dataclass(frozen=True)
class QueryLayout:
    """The positions, mask and segments of one stream's queries. They are the same in every layer."""

    positions: tf.Tensor | None
    """[b, i], or None for a query at every position."""
    mask: tf.Tensor
    """[b, 1, i, j], added to the scores."""
    other_segment: tf.Tensor
    """[b, 1, i, j], whether query and key are in different segments."""
    sees_any: tf.Tensor
    """[b, 1, i, 1], false for a query that sees nothing."""

    @classmethod
    def of(cls, visible: tf.Tensor, segments: tf.Tensor, mem_len: int, positions: tf.Tensor | None = None) -> Self:
        # Memory is visible to all, and counts as segment 0.
        key_segments = tf.pad(segments, [[0, 0], [mem_len, 0]])
        if positions is not None:
            visible = tf.gather(visible, positions, batch_dims=1)
            segments = tf.gather(segments, positions, batch_dims=1)
        visible = tf.pad(visible, [[0, 0], [0, 0], [mem_len, 0]], constant_values=True)
        return cls(
            positions=positions,
            mask=attention_mask(visible),
            other_segment=segments[:, None, :, None] != key_segments[:, None, None, :],
            sees_any=tf.reduce_any(visible[:, None], axis=-1, keepdims=True),
        )

    def by_key(self, by_distance: tf.Tensor) -> tf.Tensor:
        """Turn scores [b, h, i, p] into [b, h, i, j]. A query at position n finds key j in column `seq_len - n + j`."""
        _, heads, queries, distances = by_distance.shape
        keys = self.mask.shape[-1]
        seq_len = distances - keys
        if self.positions is None:
            # Cutting the same values into rows that are one shorter moves each row one further to the right.
            flat = tf.reshape(by_distance, [-1, heads, queries * distances])[:, :, seq_len:]
            return tf.reshape(flat, [-1, heads, queries, distances - 1])[..., :keys]
        columns = seq_len - self.positions[:, :, None] + tf.range(keys)
        picked = tf.gather(tf.transpose(by_distance, [0, 2, 3, 1]), columns, batch_dims=2)
        return tf.transpose(picked, [0, 3, 1, 2])


@dataclass(frozen=True)
class Keys:
    """What both streams attend to in one layer."""

    content: tf.Tensor
    distance: tf.Tensor
    values: tf.Tensor


class RelativeAttention(keras.Layer):
    def __init__(self, config: XLNetConfig, new_initializer: NewInitializer, name: str) -> None:
        super().__init__(name=name)
        self.config = config
        self.new_initializer = new_initializer
        self.norm = keras.layers.LayerNormalization(epsilon=config.epsilon, name="norm")

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        def weight(name: str, *leading: int) -> keras.Variable:
            shape = (*leading, self.config.heads, self.config.head_width)
            return self.add_weight(shape=shape, initializer=self.new_initializer(), name=name)

        self.query_kernel = weight("query_kernel", self.config.width)
        self.key_kernel = weight("key_kernel", self.config.width)
        self.value_kernel = weight("value_kernel", self.config.width)
        self.distance_kernel = weight("distance_kernel", self.config.width)
        self.output_kernel = weight("output_kernel", self.config.width)
        self.content_bias = weight("content_bias")
        self.distance_bias = weight("distance_bias")
        self.segment_bias = weight("segment_bias")
        self.segment_keys = weight("segment_keys", 2)
        self.norm.build(input_shape)

    def keys(self, context: tf.Tensor, encodings: tf.Tensor, backward: tf.Tensor) -> Keys:
        by_direction = tf.einsum("rpw,whd->rhpd", encodings, self.distance_kernel.value)
        return Keys(
            content=tf.einsum("bjw,whd->bhjd", context, self.key_kernel.value),
            distance=tf.gather(by_direction, tf.cast(backward, tf.int32)),
            values=tf.einsum("bjw,whd->bhjd", context, self.value_kernel.value),
        )

    def call(self, stream: tf.Tensor, *, keys: Keys, layout: QueryLayout, dropout: Dropout) -> tf.Tensor:
        queries = tf.einsum("biw,whd->bhid", stream, self.query_kernel.value)

        def biased(bias: keras.Variable) -> tf.Tensor:
            return (queries + bias.value[:, None]) * self.config.head_width**-0.5

        by_content = tf.matmul(biased(self.content_bias), keys.content, transpose_b=True)
        by_distance = tf.matmul(biased(self.distance_bias), keys.distance, transpose_b=True)
        # Softmax ignores what is added to all of a query's scores, so only the two keys' difference counts.
        same, other = tf.unstack(self.segment_keys.value)
        by_segment = tf.einsum("bhid,hd->bhi", biased(self.segment_bias), other - same)[..., None]
        by_segment *= tf.cast(layout.other_segment, stream.dtype)
        shares = attention_weights(by_content + layout.by_key(by_distance) + by_segment, layout.mask)
        # Softmax spreads a query that sees nothing evenly over all keys, its own token included.
        attended = tf.matmul(dropout(shares), keys.values) * tf.cast(layout.sees_any, stream.dtype)
        return self.norm(stream + dropout(tf.einsum("bhid,whd->biw", attended, self.output_kernel.value)))
