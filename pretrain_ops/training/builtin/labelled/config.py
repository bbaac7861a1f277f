"""The shapes of the classifier and the student."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, Self

from pretrain_ops.errors import InputError
from pretrain_ops.recipes.labelled.settings import LabelledSettings
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.training.builtin.bert.config import USUAL_POSITIONS, BertConfig
from pretrain_ops.training.builtin.config import ModelConfig
from pretrain_ops.training.job import TrainingData

STUDENT_SIZES = {
    "tiny": {"layers": 1, "width": 64},
    "small": {"layers": 2, "width": 128},
    "base": {"layers": 3, "width": 256},
    "large": {"layers": 4, "width": 512},
}


def labelled_settings(recipe: Mapping[str, Any]) -> LabelledSettings:
    return LabelledSettings.model_validate(dict(recipe))


class ClassifierConfig(BertConfig):
    transformers_class: ClassVar[str] = "BertForSequenceClassification"
    model_class: ClassVar[str] = f"{__package__}.classifier:Classifier"
    objective_class: ClassVar[str] = f"{__package__}.objectives:ClassifierObjective"

    id2label: dict[str, str]
    problem_type: Literal["single_label_classification", "multi_label_classification"]
    reads_pairs: bool
    predicts_masked_tokens: bool

    @classmethod
    def of(cls, settings: BuiltinTraining, data: TrainingData, published: Mapping[str, Any] | None) -> Self:
        return super().of(settings, data, None if published is None else {**published, **_task(data)})

    @classmethod
    def _fitted_to(cls, data: TrainingData) -> dict[str, Any]:
        return {"positions": max(USUAL_POSITIONS, labelled_settings(data.recipe).sequence_length), **_task(data)}

    def mismatches(self, data: TrainingData) -> Iterator[str]:
        yield from super().mismatches(data)
        recipe = labelled_settings(data.recipe)
        if recipe.max_seq_length <= self.positions < recipe.sequence_length:
            yield (
                f"it has {self.positions} positions, but fixed slots make the records {recipe.sequence_length} tokens "
                f"long. Set recipe.max_seq_length to {(self.positions - 3) // 2} or less"
            )


def _task(data: TrainingData) -> dict[str, Any]:
    recipe = labelled_settings(data.recipe)
    return {
        "id2label": {str(index): label for index, label in enumerate(recipe.classes)},
        "problem_type": f"{'multi' if recipe.is_multi_label else 'single'}_label_classification",
        "reads_pairs": recipe.layout == "pair",
        "predicts_masked_tokens": recipe.masked_lm_prob > 0,
    }


class StudentConfig(ModelConfig):
    model_class: ClassVar[str] = f"{__package__}.student:Student"
    objective_class: ClassVar[str] = f"{__package__}.objectives:StudentObjective"

    model_type: Literal["student"] = "student"
    heads: Literal[1] = 1
    labels: list[str]
    domains: list[str]
    char_len: int
    has_text_b: bool
    feature_size: int
    """The size of the teacher's vector, or 0 without a teacher."""

    @classmethod
    def check_settings(cls, settings: BuiltinTraining, recipe: Mapping[str, Any]) -> None:
        if not settings.is_from_scratch:
            raise InputError(
                f"training.model: a student starts from random weights, not from {settings.model}. "
                f"Name one of the sizes {', '.join(STUDENT_SIZES)}."
            )

    @classmethod
    def of(cls, settings: BuiltinTraining, data: TrainingData, published: Mapping[str, Any] | None) -> Self:
        recipe = labelled_settings(data.recipe)
        task = {
            **recipe.model_dump(include={"labels", "domains", "has_text_b"}),
            "char_len": recipe.char_len or 0,
            "feature_size": recipe.feature_size if recipe.teacher else 0,
        }
        return cls.model_validate({"vocab_size": data.vocab_size, **STUDENT_SIZES[settings.model], **task})
