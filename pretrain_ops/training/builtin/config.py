"""A model's shape. By its aliases it is also the `config.json` of `transformers`. Needs no TensorFlow."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, Self

import pydantic

from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.training.job import TrainingData

SIZES = {
    "tiny": {"layers": 2, "width": 128, "heads": 2, "inner_width": 512},
    "small": {"layers": 4, "width": 512, "heads": 8, "inner_width": 2048},
    "base": {"layers": 12, "width": 768, "heads": 12, "inner_width": 3072},
    "large": {"layers": 24, "width": 1024, "heads": 16, "inner_width": 4096},
}

Activation = Literal["gelu", "gelu_new", "gelu_pytorch_tanh", "relu"]


class ModelConfig(pydantic.BaseModel):
    """A field with one allowed value is a variant that `transformers` has and this trainer has not."""

    model_config = pydantic.ConfigDict(frozen=True, populate_by_name=True, protected_namespaces=(), defer_build=True)

    transformers_class: ClassVar[str]
    model_class: ClassVar[str]
    """`module:Class`, since it needs TensorFlow."""
    objective_class: ClassVar[str]
    starts_from: ClassVar[tuple[str, ...]]
    """The `model_type`s whose published weights it takes."""

    model_type: str
    vocab_size: int
    layers: int
    width: int
    heads: int
    tie_word_embeddings: Literal[True] = True

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @classmethod
    def check_settings(cls, settings: BuiltinTraining, recipe: Mapping[str, Any]) -> None:
        """Raise InputError for what can be told before there is a build."""

    @classmethod
    def of(cls, settings: BuiltinTraining, data: TrainingData, published: Mapping[str, Any] | None) -> Self:
        """Describe the model of a published `config.json`, or else one of the settings' size that fits the data."""
        if published is None:
            published = {"vocab_size": data.vocab_size, **SIZES[settings.model], **cls._fitted_to(data)}
        return cls.model_validate(published)

    @classmethod
    def _fitted_to(cls, data: TrainingData) -> dict[str, Any]:
        return {}

    def misfits(self, data: TrainingData) -> Iterator[str]:
        """Say why this model cannot learn from these records, the vocabulary aside."""
        yield from ()


def too_few_positions(positions: int, data: TrainingData, key: str) -> Iterator[str]:
    if positions < data.recipe[key]:
        yield (
            f"it has {positions} positions, but the records are {data.recipe[key]} tokens long. "
            f"Set recipe.{key} to {positions} or less"
        )
