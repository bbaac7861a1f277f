"""The model that a run starts with."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

import safetensors
import torch
import transformers

from pretrain_ops.errors import InputError
from pretrain_ops.training.huggingface.model_config import ATTENTION

if TYPE_CHECKING:
    from pretrain_ops.training.huggingface.run_plan import TransformersPlan

logger = logging.getLogger(__name__)


def load_model(plan: TransformersPlan) -> Any:
    """Load the model in float32 however it was published, since small updates would be lost in 16 bits."""
    transformers.set_seed(plan.settings.seed)
    auto_class = getattr(transformers, plan.objective.auto_class)
    options = {"dtype": torch.float32, ATTENTION: plan.settings.config.get(ATTENTION)}
    place, verbosity = plan.data.start_from or plan.settings.model, transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # Its report on the weights would repeat ours.
    try:
        if not plan.weights_folder:
            return auto_class.from_config(plan.config, **options)
        model, report = auto_class.from_pretrained(
            plan.weights_folder, config=plan.config, ignore_mismatched_sizes=True, output_loading_info=True, **options
        )
    except safetensors.SafetensorError as error:
        if plan.saved:
            raise plan.checkpoints.damaged(plan.saved.step, str(error)) from error
        raise InputError(f"training.model: {place} is damaged ({error}). Fetch or save it again.") from error
    except (ValueError, ImportError) as error:
        raise InputError(f"training.model: transformers cannot make this model: {error}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    new = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
    body = set(model.base_model.parameters())
    lacking = [name for name, each in model.named_parameters() if name in new and each in body and "pooler" not in name]
    if lacking:
        raise InputError(
            f"training.model: {place} lacks {len(lacking)} of the weights that its config.json calls for, "
            f"such as {lacking[0]}, or has them in another shape. Name another model."
        )
    if new:
        logger.warning("%s lacks these weights, which start at random: %s", place, ", ".join(sorted(new)))
    return model
