"""Checks of a model against the data. On a GPU an id beyond an embedding raises no error: it reads as zeros."""

import logging
import re
from collections.abc import Iterator

import pydantic

from pretrain_ops.errors import InputError
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.loading import load_stored
from pretrain_ops.training.builtin.config import ModelConfig
from pretrain_ops.training.builtin.published import PublishedModel
from pretrain_ops.training.job import TrainingData

logger = logging.getLogger(__name__)

_SPARE_ENTRY = re.compile(r"\[unused\d+\]")


def fitting_config(
    kind: type[ModelConfig], settings: BuiltinTraining, data: TrainingData, published: PublishedModel | None
) -> ModelConfig:
    """A new model is made to fit. A published one that does not fit is an InputError."""
    if published is None:
        return kind.of(settings, data, None)
    config = _read_config(kind, settings, data, published)
    problems = [*config.misfits(data), *_tokenizer_misfits(published, data)]
    if config.vocab_size < data.vocab_size:
        problems.insert(
            0,
            f"its vocabulary has {config.vocab_size:,} entries, but the records' has {data.vocab_size:,}. "
            f"Set tokenizer.path to {published.place}",
        )
    if problems:
        listed = "".join(f"\n  - {problem}." for problem in problems)
        raise InputError(f"training.model: {published.place} does not fit this build:{listed}")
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


def _tokenizer_misfits(published: PublishedModel, data: TrainingData) -> Iterator[str]:
    if data.tokenizer is None:
        return
    ours = load_stored(data.tokenizer_path, data.tokenizer.key)
    if (theirs := published.tokenizer(ours.kind)) is None:
        logger.warning("%s has no tokenizer, so it is not checked that its ids are the records'.", published.place)
        return
    if changed := _changed_entries(ours, theirs):
        yield (
            f"it was trained with another tokenizer: {len(changed):,} id(s) differ, such as {changed[0]}. "
            f"Set tokenizer.path to {published.place}"
        )
    lowers = (published.json("tokenizer_config.json") or {}).get("do_lower_case")
    if lowers is None and (is_cased := getattr(theirs, "is_cased", None)) in (True, False):
        lowers = not is_cased
    if data.is_lower_cased and getattr(theirs, "needs_lower_case", False):
        return
    if None not in (lowers, data.is_lower_cased) and lowers != data.is_lower_cased:
        words = {True: "lower-cased", False: "cased"}
        fix = f"Set recipe.{data.casing_key} to {str(lowers).lower()}"
        yield f"it was trained on {words[bool(lowers)]} text, but the records are {words[not lowers]}. {fix}"


def _changed_entries(ours: Tokenizer, theirs: Tokenizer) -> list[str]:
    """A spare entry may have been given a meaning, and entries may have been added in a model's padding."""
    their_tokens = {index: token for token, index in theirs.ids_by_token().items()}
    return [
        f"{index}, which is {token!r} in the records and {their_tokens[index]!r} in the model"
        for token, index in sorted(ours.ids_by_token().items(), key=lambda entry: entry[1])
        if their_tokens.get(index, token) != token
        and not any(map(_SPARE_ENTRY.fullmatch, (token, their_tokens[index])))
    ]
