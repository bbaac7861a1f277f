"""The shapes of BERT and TAPAS."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from pretrain_ops.recipes.tapas.model_limits import LIMITING_SETTINGS, TOKEN_TYPES
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.training.builtin.config import Activation, ModelConfig, too_few_positions
from pretrain_ops.training.job import TrainingData

USUAL_POSITIONS = 512


class EncoderConfig(ModelConfig):
    layers: int = Field(alias="num_hidden_layers")
    width: int = Field(alias="hidden_size")
    heads: int = Field(alias="num_attention_heads")
    inner_width: int = Field(alias="intermediate_size")
    positions: int = Field(USUAL_POSITIONS, alias="max_position_embeddings")
    activation: Activation = Field("gelu", alias="hidden_act")
    epsilon: float = Field(1e-12, alias="layer_norm_eps")
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: Literal[False] = False

    @classmethod
    def _fitted_to(cls, data: TrainingData) -> dict[str, Any]:
        return {"positions": max(USUAL_POSITIONS, data.recipe["max_seq_length"])}

    def mismatches(self, data: TrainingData) -> Iterator[str]:
        yield from too_few_positions(self.positions, data, "max_seq_length")


class BertConfig(EncoderConfig):
    transformers_class: ClassVar[str] = "BertForPreTraining"
    model_class: ClassVar[str] = f"{__package__}.model:Bert"
    objective_class: ClassVar[str] = f"{__package__}.objective:BertObjective"
    starts_from: ClassVar[tuple[str, ...]] = ("bert",)

    model_type: Literal["bert"] = "bert"
    type_vocab_size: int = 2

    def mismatches(self, data: TrainingData) -> Iterator[str]:
        yield from super().mismatches(data)
        if self.type_vocab_size < 2:
            yield f"it has {self.type_vocab_size} token type, but the records have 2 segments. Name another model"


class TapasConfig(EncoderConfig):
    transformers_class: ClassVar[str] = "TapasForMaskedLM"
    model_class: ClassVar[str] = f"{__package__}.model:Tapas"
    objective_class: ClassVar[str] = f"{__package__}.objective:TapasObjective"
    starts_from: ClassVar[tuple[str, ...]] = ("tapas", "bert")

    model_type: Literal["tapas"] = "tapas"
    type_vocab_sizes: list[int] = Field(list(TOKEN_TYPES.values()))
    reset_position_index_per_cell: bool = True

    @classmethod
    def of(cls, settings: BuiltinTraining, data: TrainingData, published: Mapping[str, Any] | None) -> Self:
        if published and published["model_type"] == "bert":
            published = {**published, "model_type": "tapas", **cls._table_shape(data)}
        return super().of(settings, data, published)

    @classmethod
    def _fitted_to(cls, data: TrainingData) -> dict[str, Any]:
        return {**super()._fitted_to(data), **cls._table_shape(data)}

    @classmethod
    def _table_shape(cls, data: TrainingData) -> dict[str, Any]:
        needed = _needed_types(data)
        sizes = [max(size, needed.get(name, 0)) for name, size in TOKEN_TYPES.items()]
        return {"type_vocab_sizes": sizes, "reset_position_index_per_cell": False}

    def mismatches(self, data: TrainingData) -> Iterator[str]:
        yield from super().mismatches(data)
        if len(self.type_vocab_sizes) != len(TOKEN_TYPES):
            yield f"it has {len(self.type_vocab_sizes)} token types, and TAPAS has 7. Name another model"
            return
        sizes = dict(zip(TOKEN_TYPES, self.type_vocab_sizes, strict=True))
        for name, needed in _needed_types(data).items():
            if sizes[name] < needed:
                key = LIMITING_SETTINGS.get(name)
                fix = f"Set recipe.{key} to {sizes[name] - 1} or less" if key else "Name another model"
                yield f"its {name} go up to {sizes[name] - 1}, but the records' may reach {needed - 1}. {fix}"


def _needed_types(data: TrainingData) -> dict[str, int]:
    """Each row and column takes a token, so there are fewer of them than a record is long."""
    most = {name: min(data.recipe[key], data.recipe["max_seq_length"] - 1) for name, key in LIMITING_SETTINGS.items()}
    return {"segment_ids": 2, **{name: highest + 1 for name, highest in most.items()}}
