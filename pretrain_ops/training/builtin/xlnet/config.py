"""XLNet's shape, and the checks of its settings."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from pretrain_ops.errors import InputError
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.training.builtin.config import Activation, ModelConfig
from pretrain_ops.training.job import TrainingData


class XLNetConfig(ModelConfig):
    transformers_class: ClassVar[str] = "XLNetLMHeadModel"
    model_class: ClassVar[str] = f"{__package__}.model:XLNet"
    objective_class: ClassVar[str] = f"{__package__}.objective:PermutationObjective"
    starts_from: ClassVar[tuple[str, ...]] = ("xlnet",)

    model_type: Literal["xlnet"] = "xlnet"
    layers: int = Field(alias="n_layer")
    width: int = Field(alias="d_model")
    heads: int = Field(alias="n_head")
    inner_width: int = Field(alias="d_inner")
    activation: Activation = Field("gelu", alias="ff_activation")
    epsilon: float = Field(1e-12, alias="layer_norm_eps")
    reuse_len: int = 0
    mem_len: int = 0
    attn_type: Literal["bi"] = "bi"
    clamp_len: Literal[-1] = -1

    @classmethod
    def of(cls, settings: BuiltinTraining, data: TrainingData, published: Mapping[str, Any] | None) -> Self:
        # No weight depends on these two, so a published model's give way to the data's.
        mem_len = data.recipe["seq_len"] * 3 // 4 if settings.mem_len is None else settings.mem_len
        memory = {"reuse_len": data.recipe["reuse_len"], "mem_len": mem_len}
        return super().of(settings, data, published and {**published, **memory}).model_copy(update=memory)

    @classmethod
    def check_settings(cls, settings: BuiltinTraining, recipe: Mapping[str, Any]) -> None:
        reuse_len = recipe["seq_len"] // 2  # A spec may leave reuse_len unset.
        if settings.perm_size is not None and reuse_len % settings.perm_size:
            divisors = ", ".join(str(size) for size in range(1, reuse_len + 1) if reuse_len % size == 0)
            raise InputError(
                f"training.perm_size is {settings.perm_size}, but must divide recipe.reuse_len ({reuse_len}). "
                f"Use one of {divisors}, or leave it out."
            )
        if settings.batch_size not in (None, recipe["bsz_per_host"]):
            raise InputError(
                f"training.batch_size is {settings.batch_size}, but XLNet's records are written in batches of "
                f"recipe.bsz_per_host ({recipe['bsz_per_host']}). Leave it out; for more rows in a step, "
                "raise training.accumulation_steps."
            )
