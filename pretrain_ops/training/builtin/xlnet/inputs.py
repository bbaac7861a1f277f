"""Turning a batch of XLNet records into the model's inputs, with a new factorisation order at each reading."""

import tensorflow as tf

from pretrain_ops.recipes.xlnet.settings import CLS, SEP
from pretrain_ops.training.builtin.objective import Rows
from pretrain_ops.training.builtin.randomness import permutations


def draw_ranks(rows: int, reuse_len: int, perm_size: int, key: tf.Tensor) -> tf.Tensor:
    """Draw each position's place in its half's order. A half is cut into blocks of `perm_size`, all shuffled alike.

    With `reuse_len` 6 and `perm_size` 3, a row might be 2 0 1 5 3 4, 1 2 0 4 5 3.
    """
    within_block = permutations([rows, 2, 1, perm_size], key)
    block_starts = tf.range(0, reuse_len, perm_size)[:, None]
    return tf.reshape(block_starts + within_block, [rows, 2 * reuse_len])


def model_inputs(features: Rows, ranks: tf.Tensor, num_predict: int) -> Rows:
    """`visible[row, i, j]` says whether a query at position i may attend to j: the original's `perm_mask`, negated."""
    tokens = features["input"]
    seq_len = tokens.shape[1]
    is_functional = (tokens == CLS) | (tokens == SEP)
    is_target = (features["is_masked"] != 0) & ~is_functional
    is_plain = ~is_functional & ~is_target

    # A position sees every rank below its horizon. Plain positions rank below all others.
    ranks = tf.where(is_plain, -1, ranks)
    horizons = tf.where(is_target, ranks, ranks + 1)
    within_half = ranks[:, None, :] < horizons[:, :, None]
    half = tf.range(seq_len) // (seq_len // 2)
    visible = tf.where(half[:, None] == half, within_half, half[:, None] > half)

    # Targets come first, in ascending position. The positions after them are padding, with weight 0.
    positions = tf.argsort(tf.cast(~is_target, tf.int32), stable=True)[:, :num_predict]
    return {
        "tokens": tokens,
        "segments": features["seg_id"],
        "visible": visible,
        "target_positions": positions,
        "target_tokens": tf.gather(tokens, positions, batch_dims=1),
        "target_weights": tf.cast(tf.gather(is_target, positions, batch_dims=1), tf.float32),
    }
