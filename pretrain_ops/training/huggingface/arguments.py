"""A run's `TrainingArguments`."""

import dataclasses
from typing import Any

import torch
import transformers

from pretrain_ops.errors import InputError
from pretrain_ops.settings import suggest
from pretrain_ops.spec.transformers import TransformersTraining

PEAK_FOR_PUBLISHED_WEIGHTS = 5e-5
_NEED_THE_DEVICE = ("bf16", "fp16", "tf32", "bf16_full_eval", "fp16_full_eval", "ddp_backend")


def check_arguments(settings: TransformersTraining) -> None:
    """Check `training.arguments`, apart from those that can be checked only on the training device."""
    known = [field.name for field in dataclasses.fields(transformers.TrainingArguments) if field.init]
    for key in settings.arguments.keys() - known:
        raise InputError(f"training.arguments.{key}: TrainingArguments has no such key; {suggest(key, known)}")
    _new_arguments(
        use_cpu=True, **{key: value for key, value in settings.arguments.items() if key not in _NEED_THE_DEVICE}
    )


def training_arguments(
    settings: TransformersTraining, width: int, steps: int, rows: int, on_gpus: bool, folder: str
) -> Any:
    """`rows` is one process's share of a batch."""
    peak = min(2e-3, 0.25 / width) if settings.is_from_scratch else PEAK_FOR_PUBLISHED_WEIGHTS
    has_bfloat16 = on_gpus and torch.cuda.is_bf16_supported(including_emulation=False)
    defaults = {
        "warmup_steps": steps // 10,
        "weight_decay": 0.01,
        "bf16": has_bfloat16 and not settings.arguments.get("fp16"),
        "logging_steps": 1,
        "per_device_eval_batch_size": rows,
        "dataloader_pin_memory": on_gpus,
        "disable_tqdm": True,
    }
    return _new_arguments(
        **defaults | settings.arguments,
        output_dir=folder,
        max_steps=steps,
        per_device_train_batch_size=rows,
        learning_rate=settings.learning_rate or peak,
        seed=settings.seed,
        use_cpu=not on_gpus,
        save_strategy="no",  # The recorder asks for checkpoints and evaluations.
        ignore_data_skip=True,  # The batches start where the checkpoint ended.
        logging_nan_inf_filter=False,  # It would report a mean of earlier losses in place of NaN.
    )


def _new_arguments(**arguments: Any) -> Any:
    try:
        return transformers.TrainingArguments(**arguments)
    except (ValueError, TypeError, ImportError, OSError) as error:
        raise InputError(f"training.arguments: {error}") from error
