"""The training objective of each recipe: the model's class, and how a batch becomes its inputs."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar

import torch

Tensors = dict[str, Any]
NO_TARGET = -100


class Objective:
    """The base objective, which passes a batch on unchanged. That suits `mlm` and `span_corruption`."""

    name: ClassVar[str]
    auto_class: ClassVar[str]
    length_key: ClassVar[str] = "seq_len"
    target_name: ClassVar[str]
    """The start of the accuracy's key in the metrics."""

    def __init__(self, recipe: Mapping[str, Any]) -> None:
        self.recipe = recipe

    def config_values(self) -> dict[str, Any]:
        """Return what the records decide in the model's config."""
        return {}

    def inputs(self, batch: Tensors, model: Any) -> Tensors:
        return dict(batch)

    def tokens(self, batch: Tensors) -> int:
        """Count the tokens that are not padding."""
        return int(batch["input_mask" if "input_mask" in batch else "attention_mask"].sum())

    def targets(self, labels: Any) -> int:
        """Count the targets that the model's loss is averaged over."""
        return int((labels != NO_TARGET).sum())

    def right_answers(self, logits: Any, labels: Any) -> Any:
        return (logits.argmax(-1) == labels).sum()


class Causal(Objective):
    name, auto_class, target_name = "causal language modelling", "AutoModelForCausalLM", "next_token_"

    def inputs(self, batch: Tensors, model: Any) -> Tensors:
        """Without a mask or a cache, `transformers` takes each restart of the positions for a new document."""
        # The model shifts the labels. A document's first token, like padding, has position 0 and is no target.
        labels = batch["input_ids"].masked_fill(batch["positions"] == 0, NO_TARGET)
        return {
            "input_ids": batch["input_ids"],
            "position_ids": batch["positions"],
            "labels": labels,
            "use_cache": False,
        }

    def tokens(self, batch: Tensors) -> int:
        return int(batch["segment_ids"].count_nonzero())

    def right_answers(self, logits: Any, labels: Any) -> Any:
        return (logits.argmax(-1)[:, :-1] == labels[:, 1:]).sum()


class Masked(Objective):
    name, auto_class, target_name = "masked language modelling", "AutoModelForMaskedLM", "masked_lm_"


class MaskedPairs(Masked):
    length_key = "max_seq_length"

    def inputs(self, batch: Tensors, model: Any) -> Tensors:
        rows, slots = batch["masked_lm_weights"].nonzero(as_tuple=True)
        labels = torch.full_like(batch["input_ids"], NO_TARGET)
        labels[rows, batch["masked_lm_positions"][rows, slots]] = batch["masked_lm_ids"][rows, slots]
        return _segments(batch, model) | {"labels": labels}


class SpanCorruption(Objective):
    name, auto_class, target_name = "sequence-to-sequence training", "AutoModelForSeq2SeqLM", "span_"
    length_key = "input_length"

    def inputs(self, batch: Tensors, model: Any) -> Tensors:
        return batch | {"use_cache": False}


class Classification(Objective):
    name, auto_class, target_name = "classification", "AutoModelForSequenceClassification", ""
    length_key = "max_seq_length"

    @property
    def _is_multi_label(self) -> bool:
        return bool(self.recipe["label_type"] == "multi_label")

    def config_values(self) -> dict[str, Any]:
        labels = dict(enumerate(self.recipe["labels"]))
        return {
            "id2label": labels,
            "label2id": {label: index for index, label in labels.items()},
            "problem_type": f"{'multi' if self._is_multi_label else 'single'}_label_classification",
        }

    def inputs(self, batch: Tensors, model: Any) -> Tensors:
        labels = batch["label_ids"].float() if self._is_multi_label else batch["label_ids"][:, 0]
        return _segments(batch, model) | {"labels": labels}

    def targets(self, labels: Any) -> int:
        return len(labels)

    def right_answers(self, logits: Any, labels: Any) -> Any:
        if self._is_multi_label:
            return ((logits > 0) == labels.bool()).all(-1).sum()
        return super().right_answers(logits, labels)


def _segments(batch: Tensors, model: Any) -> Tensors:
    """A model without token types, such as ModernBERT, tells the two segments apart by their separator."""
    inputs = {"input_ids": batch["input_ids"], "attention_mask": batch["input_mask"]}
    takes_types = "token_type_ids" in inspect.signature(type(model).forward).parameters
    if takes_types and getattr(model.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = batch["segment_ids"]
    return inputs


OBJECTIVES: dict[str, type[Objective]] = {
    "packed": Causal,
    "mlm": Masked,
    "bert": MaskedPairs,
    "span_corruption": SpanCorruption,
    "labelled": Classification,
}
