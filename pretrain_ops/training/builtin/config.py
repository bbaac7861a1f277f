"""A model's shape. Its fields' aliases are the keys of a `transformers` config. This needs no TensorFlow."""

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
    """A model's shape. A field with one allowed value refuses a variant that only `transformers` implements."""

    model_config = pydantic.ConfigDict(frozen=True, populate_by_name=True, protected_namespaces=(), defer_build=True)

    transformers_class: ClassVar[str]
    model_class: ClassVar[str]
    """The model's class as `module:Class`, since importing it would load TensorFlow."""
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
        """Raise InputError if the settings do not suit the recipe. This runs before there is a build."""

    @classmethod
    def of(cls, settings: BuiltinTraining, data: TrainingData, published: Mapping[str, Any] | None) -> Self:
        """Describe the model of a published `config.json`, or else one of the settings' size that fits the data."""
        if published is None:
            published = {"vocab_size": data.vocab_size, **SIZES[settings.model], **cls._fitted_to(data)}
        return cls.model_validate(published)

    @classmethod
    def _fitted_to(cls, data: TrainingData) -> dict[str, Any]:
        return {}

    def mismatches(self, data: TrainingData) -> Iterator[str]:
        """Yield each reason why this model cannot train on these records. The caller checks the vocabulary."""
        yield from ()


def too_few_positions(positions: int, data: TrainingData, key: str) -> Iterator[str]:
    if positions < data.recipe[key]:
        yield (
            f"it has {positions} positions, but the records are {data.recipe[key]} tokens long. "
            f"Set recipe.{key} to {positions} or less"
        )
