"""The model's config: a published one or an architecture's defaults, with the spec's changes."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import transformers

from pretrain_ops.errors import InputError, PretrainOpsError
from pretrain_ops.settings import suggest
from pretrain_ops.spec.transformers import TransformersTraining
from pretrain_ops.training.huggingface.objectives import Objective, SpanCorruption
from pretrain_ops.training.job import TrainingData
from pretrain_ops.training.published import PublishedModel

ATTENTION = "attn_implementation"
_NOT_COPIED = (ATTENTION, f"_{ATTENTION}", "architectures", "auto_map", "dtype", "torch_dtype", "num_labels")
_SPELLINGS = {"bos": ("bos", "[CLS]"), "eos": ("eos", "[SEP]"), "pad": ("pad", "[PAD]"), "mask": ("mask", "[MASK]")}
_SAME_ROLES = {"cls": "bos", "sep": "eos", "decoder_start": "pad"}


def published_values(settings: TransformersTraining, published: PublishedModel | None) -> dict[str, Any]:
    values = published.json("config.json") if published else {"model_type": settings.config["model_type"]}
    if values is None:
        raise InputError(
            f"training.model: {settings.model} has no config.json. Name hf:NAME, or a folder from save_pretrained."
        )
    if (kind := str(values.get("model_type"))) not in transformers.CONFIG_MAPPING:
        nearest = suggest(kind, transformers.CONFIG_MAPPING.keys()).partition("the known ones")[0]
        raise InputError(
            f"training.{'model' if published else 'config'}: transformers {transformers.__version__} has no model_type "
            f"'{kind}', and code from a model's repository is never run; {nearest or 'name another, or upgrade it.'}"
        )
    if "quantization_config" in values and not settings.is_from_scratch:
        raise InputError(
            f"training.model: {settings.model} is quantised, and cannot be trained. Name the unquantised model."
        )
    return {key: value for key, value in values.items() if key not in (*_NOT_COPIED, "quantization_config")}


def make_config(values: Mapping[str, Any], changes: Mapping[str, Any], objective: Objective) -> Any:
    """Return the config. The changes are applied before it is constructed, so that derived values follow them."""
    kind = transformers.CONFIG_MAPPING[values["model_type"]]
    with explaining_config_errors(values["model_type"]):
        original = kind.from_dict(dict(values))
        known = {*values, *original.to_dict(), *kind.attribute_map, ATTENTION}
        for key in changes.keys() - known:
            raise InputError(f"training.config.{key}: {original.model_type} has no such value; {suggest(key, known)}")
        own_names = {kind.attribute_map.get(key, key): value for key, value in changes.items() if key != ATTENTION}
        changed = _merged(values, own_names)
        if changed.get("layer_types") and "layer_types" not in changes:
            changed["layer_types"] = changed["layer_types"][: changed.get("num_hidden_layers")]
        return kind.from_dict(changed | objective.config_values())


def fit_new_model(config: Any, changes: Mapping[str, Any], objective: Objective, data: TrainingData) -> None:
    """Give a model without weights the build's vocabulary and special tokens, unless the spec says otherwise."""
    assert data.tokenizer
    ids = {
        role: next((data.tokenizer.special_ids[name] for name in names if name in data.tokenizer.special_ids), None)
        for role, names in _SPELLINGS.items()
    }
    if "input_mask" in (feature.name for feature in data.schema):
        ids["pad"] = 0  # These records are padded with 0, whatever the vocabulary calls it.
    ids |= {role: ids[same] for role, same in _SAME_ROLES.items()}
    text = config.get_text_config() if "text_config" in config.sub_configs else config
    fitted = {f"{role}_token_id": index for role, index in ids.items() if hasattr(text, f"{role}_token_id")}
    if isinstance(objective, SpanCorruption):
        fitted["decoder_start_token_id"] = ids["pad"]
    for key, value in (fitted | {"vocab_size": data.vocab_size}).items():
        if key not in changes:
            setattr(text, key, value)


@contextlib.contextmanager
def explaining_config_errors(model_type: str) -> Iterator[None]:
    """Turn any exception into an `InputError`, since a bad config can fail anywhere in a model's code."""
    try:
        yield
    except PretrainOpsError:
        raise
    except Exception as error:
        raise InputError(
            f"training.config: transformers cannot run this {model_type} ({type(error).__name__}: "
            f"{' '.join(str(error).split())[:500]}). Check that its sizes suit each other, such as the width and the "
            "numbers of heads."
        ) from error


def _merged(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    blocks = (key for key in changes if isinstance(changes[key], dict) and isinstance(values.get(key), dict))
    return {**values, **changes, **{key: _merged(values[key], changes[key]) for key in blocks}}
