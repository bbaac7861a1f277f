"""Run a model once on the CPU before its weights are fetched. Its layers share random weights, to save memory."""

import functools
from collections.abc import Iterator
from typing import Any

import accelerate
import torch
import transformers

from pretrain_ops.errors import InputError
from pretrain_ops.training.huggingface.objectives import Causal, Objective, Tensors

_TOKENS = 16
_TOLERANCE = 1e-3
"""A fraction of the logits' standard deviation. Rounding gives about 1% of this, and a leak 100 times as much."""


def empty_model(config: Any, objective: Objective) -> Any:
    """Return a model whose parameters have shapes and no memory."""
    auto_class = getattr(transformers, objective.auto_class)
    if type(config) not in auto_class._model_mapping:
        raise InputError(
            f"training.model: {objective.recipe['kind']} records are for {objective.name}, but transformers has no "
            f"{objective.auto_class} for {config.model_type}. Name another model, or change recipe.kind."
        )
    with accelerate.init_empty_weights(include_buffers=False):
        return auto_class.from_config(config, dtype=torch.float32).eval()


def usable_positions(model: Any) -> int | None:
    """Return how many tokens the model takes, if it has a limit. RoBERTa's positions start after its padding's id."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    tables = (module for name, module in model.named_modules() if name.endswith("position_embeddings"))
    unused = [table.padding_idx + 1 for table in tables if getattr(table, "padding_idx", None) is not None]
    return positions - max(unused, default=0) if positions > 0 else None


def dry_run(model: Any, objective: Objective, batch: Tensors, vocab_size: int) -> Iterator[str]:
    """Run an empty model on one record, and yield each problem that this shows."""
    generator = torch.Generator().manual_seed(0)

    @functools.cache
    def matrix(shape: tuple[int, ...]) -> Any:
        return torch.empty(shape).uniform_(-1, 1, generator=generator).mul_(shape[-1] ** -0.5)

    def values(name: str, shape: tuple[int, ...]) -> Any:
        return matrix(shape) if len(shape) > 1 else torch.full(shape, 0.0 if name.endswith("bias") else 1.0)

    weights = {name: values(name, each.shape) for name, each in model.named_parameters(remove_duplicate=False)}
    model.load_state_dict(weights, strict=False, assign=True)
    with torch.no_grad():
        if isinstance(objective, Causal):
            length = min(_TOKENS, batch["input_ids"].shape[1])
            yield from _leaks(model, objective, torch.randint(vocab_size, (2, length), generator=generator))
        else:
            inputs = objective.inputs(batch, model).items()
            is_cut = objective.config_values().get("problem_type") is None
            model(**{key: each[:, :_TOKENS] if is_cut and torch.is_tensor(each) else each for key, each in inputs})


def _leaks(model: Any, objective: Causal, ids: Any) -> Iterator[str]:
    """Check that a row's second document gets the logits that it gets alone, and that the loss is next-token loss."""
    start, length = ids.shape[1] // 2, ids.shape[1]
    end = max(length - 2, start + 1)
    positions = torch.cat([torch.arange(start), torch.arange(length - start)]).expand_as(ids)
    inputs = objective.inputs({"input_ids": ids, "positions": positions}, model)
    packed, alone = model(**inputs), model(input_ids=ids[:, start:end], use_cache=False).logits
    name = type(model).__name__
    if not (packed.logits[:, start:end] - alone).abs().max() <= _TOLERANCE * alone.std():
        yield (
            f"{name} does not keep the documents of a packed row apart, so each would see the one before it. "
            "Name an architecture that does, such as Llama, Qwen, Mistral, GPT-NeoX or GPT-2"
        )
        return
    shifted = torch.nn.functional.cross_entropy(packed.logits[:, :-1].transpose(1, 2), inputs["labels"][:, 1:])
    extra = getattr(packed, "aux_loss", None) is not None or getattr(packed, "z_loss", None) is not None
    if not extra and not torch.isclose(packed.loss, shifted, rtol=1e-4, equal_nan=True):
        yield f"{name} does not compute a next-token loss. Name another architecture"
