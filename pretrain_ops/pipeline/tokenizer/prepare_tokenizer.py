"""Checking a given tokenizer, or training one, and storing it."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from pretrain_ops.documents.listing import check_paths
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.curate.result import CuratedCorpus
from pretrain_ops.pipeline.curate.stage import curate_again
from pretrain_ops.pipeline.split.text_repair import repairing_text
from pretrain_ops.pipeline.tokenizer.source_samples import sample_sources
from pretrain_ops.progress import format_size, still_working
from pretrain_ops.recipes.protocols import HasMinimumSize, TrainsByteBpe, TrainsTokenizer
from pretrain_ops.spec import Spec
from pretrain_ops.spec.corpus import MEGABYTE
from pretrain_ops.spec.tokenizer import TokenizerTraining
from pretrain_ops.storage import files
from pretrain_ops.store.history import publications, published_manifest
from pretrain_ops.store.keys import key_of, key_of_bytes
from pretrain_ops.store.manifest import NO_TOKENIZER, TokenizerFile
from pretrain_ops.store.output import Output
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.byte_bpe_training import train_byte_bpe
from pretrain_ops.tokenization.loading import load_given, open_tokenizer

logger = logging.getLogger(__name__)


def prepare_tokenizer(spec: Spec, curated: CuratedCorpus | None = None) -> TokenizerFile:
    """Check the spec's tokenizer or train one, and store it under its content."""
    if not spec.tokenizer:
        return NO_TOKENIZER
    sources = {name: own.corpus for name, own in spec.by_source().items()}
    for corpus in sources.values():
        with corpus.naming_source():
            check_paths(corpus.paths, spec.output, spec.date)
    if spec.tokenizer.train:
        model = _trained(spec, spec.tokenizer.train, curated)
        model.is_trained_here = True
    else:
        model = load_given(str(spec.tokenizer.path), spec.recipe.tokenizer_kinds)
    key = key_of_bytes(model.content)
    implied = spec.recipe.implied_settings(model, spec.corpus.model_dump())
    own = {name: spec.recipe.implied_settings(model, sources[name].model_dump()) for name in spec.corpus.sources}
    tokenizer = TokenizerFile(
        name=model.kind.replace(".", f"-{key[:16]}."),
        key=key,
        vocab_size=model.vocab_size,
        special_ids=dict(spec.with_recipe_settings(implied).recipe.check_tokenizer(model)),
        implied_settings=implied,
        implied_by_source={name: each for name, each in own.items() if each != implied},
    )
    files.write_if_different(Output(spec.output).tokenizer_path(tokenizer.name), model.content)
    logger.info("The tokenizer has %s pieces: %s", f"{model.vocab_size:,}", model.origin)
    return tokenizer


def keep_trained_tokenizer(spec: Spec, tokenizer: TokenizerFile) -> None:
    """Keep a trained tokenizer for good. Call this only on publishing, since a first try may be on the wrong text."""
    if spec.tokenizer and spec.tokenizer.train and not files.exists(kept := _kept_path(spec, spec.tokenizer.train)):
        files.write_bytes(kept, files.read_bytes(Output(spec.output).tokenizer_path(tokenizer.name)))


class _Trainer(NamedTuple):
    key: Any
    """JSON of what the recipe decides about the training."""
    train: Callable[[list[str]], bytes]


def _trainer(spec: Spec, settings: TokenizerTraining) -> _Trainer:
    recipe, size = spec.recipe, settings.vocab_size
    if settings.kind == "auto" and isinstance(recipe, TrainsTokenizer):
        train = recipe.train_tokenizer
        return _Trainer(recipe.tokenizer_training_key(), lambda lines: train(lines, size, settings.character_coverage))
    if isinstance(recipe, TrainsByteBpe):
        special = recipe.byte_bpe_tokens()
        return _Trainer(special, lambda lines: train_byte_bpe(lines, size, special))
    raise InputError(f"tokenizer.train: {recipe.kind} cannot train a tokenizer. Name one in tokenizer.path.")


def _kept_path(spec: Spec, settings: TokenizerTraining) -> str:
    # The corpus is no part of this key: new ids every night would make every shard and checkpoint useless.
    key = key_of([settings.as_stored(), _trainer(spec, settings).key])
    return Output(spec.output).tokenizer_path(f"trained-{key[:16]}")


def _trained(spec: Spec, settings: TokenizerTraining, curated: CuratedCorpus | None) -> Tokenizer:
    output, path = Output(spec.output), _kept_path(spec, settings)
    if files.exists(path) and not _is_sound(path):
        _restore(output, path)
    if files.exists(path):
        logger.info("Keeping the tokenizer that was trained earlier. For a new one, change tokenizer.train.revision.")
        return open_tokenizer(files.read_bytes(path), path, spec.recipe.tokenizer_kinds)

    sample_bytes = round(settings.sample_mb * MEGABYTE)
    lines, corpus_bytes = repairing_text(
        output, lambda: sample_sources(spec, sample_bytes, curated), lambda: curate_again(spec)
    )
    if corpus_bytes and isinstance(spec.recipe, HasMinimumSize):
        spec.recipe.check_token_count(corpus_bytes, qualifier="at most ")
    path += f"-on-{key_of(lines)[:16]}"
    if not (files.exists(path) and _is_sound(path)):
        logger.info("Training a tokenizer on %s of text", format_size(sum(len(line.encode()) for line in lines)))
        with still_working("Training the tokenizer"):
            model = _trainer(spec, settings).train(lines)
        files.write_bytes(path, model)
    tokenizer = open_tokenizer(files.read_bytes(path), path, spec.recipe.tokenizer_kinds)
    if tokenizer.kind == "tokenizer.json" and tokenizer.vocab_size < settings.vocab_size:
        logger.warning(
            "The text gives only %s tokens, and tokenizer.train.vocab_size is %s. This tokenizer is kept: to train "
            "a new one once there is more text, change tokenizer.train.revision.",
            *(f"{tokenizer.vocab_size:,}", f"{settings.vocab_size:,}"),
        )
    return tokenizer


def _is_sound(path: str) -> bool:
    """Every tokenizer that was used is also stored under its content's key. A damaged one's key names no file."""
    key = key_of_bytes(files.read_bytes(path))
    return any(f"-{key[:16]}." in name for name in files.list_names(files.parent(path)))


def _restore(output: Output, kept: str) -> None:
    """Put back the tokenizer that the builds have, since a newly trained one would have other ids."""
    names = [name for name in files.list_names(files.parent(kept)) if name.startswith(files.base_name(kept))]
    copies = {key_of_bytes(content): content for content in map(files.read_bytes, map(output.tokenizer_path, names))}
    for build in publications(output):
        if (manifest := published_manifest(output, build)) and manifest.tokenizer.key in copies:
            files.write_if_different(kept, copies[manifest.tokenizer.key])
            return
    logger.warning("%s is damaged and has no sound copy, so the tokenizer is trained again.", kept)
    files.remove(kept)
