"""The shape of the decoder."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from pydantic import Field

from pretrain_ops.training.builtin.config import Activation, ModelConfig, too_few_positions
from pretrain_ops.training.job import TrainingData

USUAL_POSITIONS = 1024


class GPT2Config(ModelConfig):
    transformers_class: ClassVar[str] = "GPT2LMHeadModel"
    model_class: ClassVar[str] = f"{__package__}.model:GPT2"
    objective_class: ClassVar[str] = f"{__package__}.objective:NextTokenObjective"
    starts_from: ClassVar[tuple[str, ...]] = ("gpt2",)

    model_type: Literal["gpt2"] = "gpt2"
    layers: int = Field(alias="n_layer")
    width: int = Field(alias="n_embd")
    heads: int = Field(alias="n_head")
    inner_width: int | None = Field(None, alias="n_inner")
    positions: int = Field(USUAL_POSITIONS, alias="n_positions")
    activation: Activation = Field("gelu_new", alias="activation_function")
    epsilon: float = Field(1e-5, alias="layer_norm_epsilon")
    bos_token_id: int | None = None
    eos_token_id: int | None = None
    scale_attn_weights: Literal[True] = True
    scale_attn_by_inverse_layer_idx: Literal[False] = False
    add_cross_attention: Literal[False] = False

    @classmethod
    def _fitted_to(cls, data: TrainingData) -> dict[str, Any]:
        ids = data.tokenizer.special_ids if data.tokenizer else {}
        return {
            "positions": max(USUAL_POSITIONS, data.recipe["seq_len"]),
            "bos_token_id": ids.get("bos", ids.get("eos")),
            "eos_token_id": ids.get("eos"),
        }

    def mismatches(self, data: TrainingData) -> Iterator[str]:
        yield from too_few_positions(self.positions, data, "seq_len")
