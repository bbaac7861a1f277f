"""The losses of the classifier and the student, and their accuracy and F1."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from pretrain_ops.recipes.labelled.settings import LabelledSettings
from pretrain_ops.spec.training import Distillation
from pretrain_ops.training.builtin.dropout import Dropout
from pretrain_ops.training.builtin.labelled.config import labelled_settings
from pretrain_ops.training.builtin.model import Model
from pretrain_ops.training.builtin.objective import Objective, Outcome, Rows, classify

LEAST_PROBABILITY = 1e-10


class LabelledObjective(Objective):
    @property
    def features(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(feature.name for feature in self.data.schema)

    @functools.cached_property
    def recipe(self) -> LabelledSettings:
        return labelled_settings(self.data.recipe)

    def scores(self, tallies: Mapping[str, Any], targets: Mapping[str, float]) -> dict[str, float]:
        """F1 is the mean over the classes that occur or are predicted."""
        if not tallies["rows"]:
            return {}
        found, both = tallies["found"], tallies["predicted"] + tallies["actual"]
        scores = {"accuracy": float(tallies["right"] / tallies["rows"])}
        if both.any():
            scores["f1"] = float(np.mean(2 * found[both > 0] / both[both > 0]))
            scores |= {"micro_f1": float(2 * found.sum() / both.sum())} if self.recipe.is_multi_label else {}
        return scores

    def _truth(self, batch: Rows) -> tf.Tensor:
        if self.recipe.is_multi_label:
            return tf.cast(batch["label_ids"], tf.float32)
        return tf.one_hot(batch["label_ids"][:, 0], len(self.recipe.classes))

    def _cross_entropy(self, truth: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        if self.recipe.is_multi_label:
            return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(truth, logits) * weights)
        return -tf.reduce_sum(truth * tf.nn.log_softmax(logits) * weights)

    def _tallies(self, truth: tf.Tensor, logits: tf.Tensor, is_labelled: tf.Tensor) -> Rows:
        if self.recipe.is_multi_label:
            predicted = tf.cast(logits > 0, tf.float32)
        else:
            predicted = tf.one_hot(tf.argmax(logits, axis=-1), len(self.recipe.classes))
        right = tf.cast(tf.reduce_all(predicted == truth, axis=-1), tf.float32)
        by_class = {"found": predicted * truth, "predicted": predicted, "actual": truth}
        return {
            "rows": tf.reduce_sum(is_labelled),
            "right": tf.reduce_sum(right * is_labelled[:, 0]),
            **{name: tf.reduce_sum(flags * is_labelled, axis=0) for name, flags in by_class.items()},
        }


class ClassifierObjective(LabelledObjective):
    def tokens(self, batch: Rows) -> tf.Tensor:
        return tf.concat([batch[f"input_mask{side}"] for side in self.recipe.sides], axis=1)

    def targets(self, batch: Rows) -> Rows:
        masked = {"masked_lm": batch["masked_lm_weights"]} if self.recipe.masked_lm_prob else {}
        return {"label": batch["class_ratio"] if self.recipe.layout == "pair" else self._is_record(batch), **masked}

    def assess(self, model: Model, batch: Rows, carry: Rows, dropout: Dropout) -> Outcome:
        output, truth, weights = model(batch, dropout=dropout), self._truth(batch), self.targets(batch)
        losses = {"label": self._cross_entropy(truth, output.logits, weights["label"])}
        if self.recipe.masked_lm_prob:
            losses |= classify({"masked_lm": (output.masked_logits, batch["masked_lm_ids"])}, weights).losses
        return Outcome(losses, self._tallies(truth, output.logits, self._is_record(batch)), carry={})

    def _is_record(self, batch: Rows) -> tf.Tensor:
        return tf.cast(self.tokens(batch)[:, :1], tf.float32)


class StudentObjective(LabelledObjective):
    def tokens(self, batch: Rows) -> tf.Tensor:
        return tf.concat([batch["input_ids_a"], batch["input_ids_b"]], axis=1) != 0

    def targets(self, batch: Rows) -> Rows:
        labelled, taught = batch["label_ratio"], batch["distillation_ratio"]
        targets = {"hard": labelled}
        if self.recipe.teacher:
            targets |= {"soft": taught, "feature": tf.concat([taught, taught], axis=1)}
        if len(self.recipe.domains or ()) > 1:
            targets["domain"] = tf.cast(labelled + taught > 0, tf.float32)
        return targets

    def assess(self, model: Model, batch: Rows, carry: Rows, dropout: Dropout) -> Outcome:
        settings = self.settings.distillation or Distillation()
        (logits, vector, _), truth, weights = model(batch, dropout=dropout), self._truth(batch), self.targets(batch)
        losses, predictions = {"hard": self._cross_entropy(truth, logits, weights["hard"])}, {}
        if self.recipe.teacher:
            softened = self._softened(batch["label_probs"], settings.temperature)
            losses["soft"] = self._cross_entropy(softened, logits / settings.temperature, weights["soft"])
            sources = tf.zeros_like(weights["feature"], tf.int32) + tf.range(2)
            predictions["feature"] = model.source_logits(vector, batch["distillation_feature"]), sources
        if "domain" in weights:
            predictions["domain"] = model.domain_logits(vector)[:, None], batch["adv_ids"]
        losses |= classify(predictions, weights).losses
        shares = {
            "hard": 1 - settings.soft_weight if self.recipe.teacher else 1,
            "soft": settings.soft_weight,
            "feature": settings.feature_weight,
            "domain": settings.domain_weight,
        }
        weighted = {term: shares[term] * loss for term, loss in losses.items()}
        return Outcome(weighted, self._tallies(truth, logits, weights["hard"]), carry={})

    def _softened(self, probabilities: tf.Tensor, temperature: float) -> tf.Tensor:
        logits = tf.math.log(probabilities + LEAST_PROBABILITY)
        if not self.recipe.is_multi_label:
            return tf.nn.softmax(logits / temperature)
        return tf.sigmoid((logits - tf.math.log(tf.nn.relu(1 - probabilities) + LEAST_PROBABILITY)) / temperature)
