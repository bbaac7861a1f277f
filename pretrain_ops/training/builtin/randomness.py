"""Stateless draws. Each depends only on the seed and on its place in the run, so a checkpoint needs no generator."""

import enum

import tensorflow as tf


class Purpose(enum.IntEnum):
    BATCH = 1
    DROPOUT = 2


def key_for(seed: int, purpose: Purpose, index: int | tf.Tensor) -> tf.Tensor:
    """Return the key of one step."""
    return tf.stack([tf.constant(purpose << 32 | seed, tf.int64), tf.cast(index, tf.int64)])


def permutations(shape: list[int], key: tf.Tensor) -> tf.Tensor:
    """Return an independent permutation of 0..shape[-1]-1 along each last axis."""
    return tf.argsort(tf.random.stateless_uniform(shape, key, dtype=tf.float64), stable=True)
