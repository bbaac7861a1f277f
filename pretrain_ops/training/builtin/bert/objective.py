"""Masked language modelling, for BERT with next-sentence prediction."""

import tensorflow as tf

from pretrain_ops.recipes.tapas.model_limits import TOKEN_TYPES
from pretrain_ops.training.builtin.dropout import Dropout
from pretrain_ops.training.builtin.model import Model
from pretrain_ops.training.builtin.objective import Objective, Outcome, Rows, classify

_MASKED_FEATURES = ("input_ids", "input_mask", "masked_lm_positions", "masked_lm_ids", "masked_lm_weights")


class TapasObjective(Objective):
    features = (*_MASKED_FEATURES, *TOKEN_TYPES)

    def tokens(self, batch: Rows) -> tf.Tensor:
        return batch["input_mask"]

    def targets(self, batch: Rows) -> Rows:
        return {"masked_lm": batch["masked_lm_weights"]}

    def assess(self, model: Model, batch: Rows, carry: Rows, dropout: Dropout) -> Outcome:
        return classify({"masked_lm": (model(batch, dropout=dropout), batch["masked_lm_ids"])}, self.targets(batch))


class BertObjective(Objective):
    features = (*_MASKED_FEATURES, "segment_ids", "next_sentence_labels")

    def tokens(self, batch: Rows) -> tf.Tensor:
        return batch["input_mask"]

    def targets(self, batch: Rows) -> Rows:
        is_record = tf.cast(batch["input_mask"][:, :1], tf.float32)
        return {"masked_lm": batch["masked_lm_weights"], "next_sentence": is_record}

    def assess(self, model: Model, batch: Rows, carry: Rows, dropout: Dropout) -> Outcome:
        masked, next_sentence = model(batch, dropout=dropout)
        predictions = {
            "masked_lm": (masked, batch["masked_lm_ids"]),
            "next_sentence": (next_sentence, batch["next_sentence_labels"]),
        }
        return classify(predictions, self.targets(batch))
