"""BERT with a classification head. A pair's two sequences share the encoder."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf
from numpy.typing import NDArray

from pretrain_ops.training.builtin.bert.model import MaskedEncoder
from pretrain_ops.training.builtin.dropout import NO_DROPOUT, Dropout
from pretrain_ops.training.builtin.labelled.config import ClassifierConfig
from pretrain_ops.training.builtin.objective import Rows

SEQUENCE = ("input_ids", "input_mask", "segment_ids")


class ClassifierOutput(NamedTuple):
    logits: tf.Tensor
    vector: tf.Tensor
    """What a teacher exports as `feature`."""
    masked_logits: tf.Tensor | None = None


def compared(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Join two texts' vectors as one that is four times as wide."""
    return tf.concat([a, b, tf.abs(a - b), a * b], axis=-1)


class Classifier(MaskedEncoder):
    body = "bert."

    def __init__(self, config: ClassifierConfig, seed: int) -> None:
        types = {"segment_ids": ("token_type_embeddings", config.type_vocab_size)}
        super().__init__(config, seed, types, config.predicts_masked_tokens)
        self._reads_pairs = config.reads_pairs
        self._pool = self.new_dense("bert.pooler.dense", config.width, config.width)
        # transformers has no head for pairs, and must not take this one for its own.
        name, width = ("pair_classifier", 4 * config.width) if config.reads_pairs else ("classifier", config.width)
        self._classify = self.new_dense(name, width, len(config.id2label))
        self.built = True

    def call(self, batch: Rows, *, dropout: Dropout = NO_DROPOUT) -> ClassifierOutput:
        sides = ("_a", "_b") if self._reads_pairs else ("",)
        sequences = {name: tf.concat([batch[name + side] for side in sides], axis=0) for name in SEQUENCE}
        states = self.encode(sequences, tf.range(sequences["input_ids"].shape[1])[None], dropout)
        pooled = tf.split(tf.tanh(self._pool(states[:, 0])), len(sides))
        logits = self._classify(dropout(compared(*pooled) if self._reads_pairs else pooled[0]))
        positions = batch.get("masked_lm_positions")
        return ClassifierOutput(
            tf.cast(logits, tf.float32),
            tf.cast(tf.add_n(pooled), tf.float32) / len(sides),
            None if positions is None else self.masked_logits(states, positions),
        )

    def adopt(self, published: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
        """Take published weights, but not a head that was trained for other classes."""
        return super().adopt({name: each for name, each in published.items() if "classifier." not in name})
