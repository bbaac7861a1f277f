"""Choose the built-in model's config, and check it against the data."""

import pydantic

from pretrain_ops.errors import InputError
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.training.builtin.config import ModelConfig
from pretrain_ops.training.compatibility import check_fit
from pretrain_ops.training.job import TrainingData
from pretrain_ops.training.published import PublishedModel


def choose_config(
    kind: type[ModelConfig], settings: BuiltinTraining, data: TrainingData, published: PublishedModel | None
) -> ModelConfig:
    """Size a new model for the data, or read a published config and raise InputError if it does not fit."""
    if published is None:
        return kind.of(settings, data, None)
    config = _read_config(kind, settings, data, published)
    check_fit(published.place, published, config.vocab_size, data, config.mismatches(data))
    return config


def _read_config(
    kind: type[ModelConfig], settings: BuiltinTraining, data: TrainingData, published: PublishedModel
) -> ModelConfig:
    content = published.json("config.json")
    if content is None:
        raise InputError(
            f"training.model: {published.place} has no config.json. Name a folder that `pretrain-ops export --weights` "
            "or save_pretrained wrote, or hf:NAME."
        )
    if content.get("model_type") not in kind.starts_from:
        raise InputError(
            f"training.model: {published.place} has the model_type {content.get('model_type')}, but "
            f"{data.recipe['kind']} records train {' or '.join(kind.starts_from)}. Name another model."
        )
    try:
        return kind.of(settings, data, content)
    except pydantic.ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise InputError(
            f"training.model: the built-in trainer cannot make the model in {published.place}/config.json ({faults}). "
            "Name another, or set training.kind to command to run your own trainer."
        ) from error
