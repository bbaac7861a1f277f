"""What the training loop needs to know of a model and its records."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import tensorflow as tf

from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.training.builtin.config import ModelConfig
from pretrain_ops.training.builtin.dropout import Dropout
from pretrain_ops.training.builtin.model import Model
from pretrain_ops.training.job import TrainingData

Rows = dict[str, tf.Tensor]
"""Tensors whose first axis is the batch's rows. Each device gets a run of consecutive rows."""


class Outcome(NamedTuple):
    """The result for one device's rows. It holds sums, since devices and batches differ in their targets' number."""

    losses: dict[str, tf.Tensor]
    """The weighted sum over its targets of each term of the loss."""
    tallies: dict[str, tf.Tensor]
    """The counts that `Objective.scores` turns into metrics, in any shape."""
    carry: Rows


class Objective(ABC):
    """The loss is a sum of named terms, each a mean over its own targets in the whole step."""

    features: ClassVar[tuple[str, ...]]
    """The features that are read. Integers arrive as int32."""

    def __init__(self, config: ModelConfig, settings: BuiltinTraining, data: TrainingData) -> None:
        self.config, self.settings, self.data = config, settings, data

    def prepare(self, features: Rows, key: tf.Tensor) -> Rows:
        """Turn records into a batch, on the CPU. `key` is for this batch's random draws."""
        return features

    def initial_carry(self) -> Rows:
        """Return the first value, in float32, of what each row hands from one batch to the next."""
        return {}

    @abstractmethod
    def tokens(self, batch: Rows) -> tf.Tensor:
        """Return 1 for each token that is not padding."""

    @abstractmethod
    def targets(self, batch: Rows) -> Rows:
        """Return each term's weights. A row of zeros, which fills up an evaluation's last batch, must have none."""

    @abstractmethod
    def assess(self, model: Model, batch: Rows, carry: Rows, dropout: Dropout) -> Outcome: ...

    def scores(self, tallies: Mapping[str, Any], targets: Mapping[str, float]) -> dict[str, float]:
        """Compute the metrics beside the losses, from the sums of the tallies and of the targets' weights."""
        return {f"{term}_accuracy": float(hits) / targets[term] for term, hits in tallies.items() if targets[term]}


def classify(predictions: Mapping[str, tuple[tf.Tensor, tf.Tensor]], weights: Rows) -> Outcome:
    """Compute the cross-entropy and the number of right answers, from each term's logits and labels."""
    losses, hits = {}, {}
    for term, (logits, labels) in predictions.items():
        losses[term] = tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits) * weights[term])
        hits[term] = tf.reduce_sum(tf.where(tf.argmax(logits, -1, tf.int32) == labels, weights[term], 0.0))
    return Outcome(losses, hits, carry={})
