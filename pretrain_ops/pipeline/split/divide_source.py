"""Dividing the blocks of one source into shards, split by split."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from pretrain_ops.documents.dataset_splits import TRAIN, split_for
from pretrain_ops.documents.holdout import VALIDATION
from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.documents.notes import Notes
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.quality_thresholds import describe_left_out
from pretrain_ops.pipeline.split.scans import FileScan
from pretrain_ops.pipeline.split.shard_cache import Division
from pretrain_ops.pipeline.split.source_files import named_files
from pretrain_ops.pipeline.split.source_text import SourceText, describe_input
from pretrain_ops.progress import findings, still_working
from pretrain_ops.recipes.protocols import HasMinimumSize, PreparesCorpus
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.sharding.items import ItemReader, shards_and_sample
from pretrain_ops.sharding.shards import group_blocks, read_shard, shard_of
from pretrain_ops.sharding.stored_blocks import DamagedText
from pretrain_ops.sharding.trial import trial_shards
from pretrain_ops.spec import Spec
from pretrain_ops.store.manifest import TokenizerFile
from pretrain_ops.store.output import Output
from pretrain_ops.store.tally import Tally
from pretrain_ops.tokenization.loading import load_stored

logger = logging.getLogger(__name__)


def divide_text(spec: Spec, tokenizer: TokenizerFile, text: SourceText) -> Division:
    blocks, splits = text.blocks, text.splits
    if spec.corpus.validation_fraction and (own := [path for path, split in splits.items() if split == VALIDATION]):
        said = f"corpus.validation_fraction adds training documents to the dataset's own validation split, {min(own)}."
        logger.warning("%s", spec.corpus.about(f"{said} For scores on that split alone, remove the key."))
    # A recipe that reads the corpus as a whole needs shards in the files' order, so held-out blocks get their own.
    keeps_sides_apart = isinstance(spec.recipe, PreparesCorpus)
    runs: dict[tuple[str | None, bool], list[Block]] = {(None, False): []}
    for block in sorted(blocks, key=lambda block: block.held_out):
        split = split_for(splits.get(block.path), block.held_out)
        runs.setdefault((split, block.held_out and keeps_sides_apart), []).append(block)
    with still_working("Dividing the corpus"):
        groups = [(split, _groups_of_split(spec, tokenizer, run, split, splits)) for (split, _), run in runs.items()]
        least = spec.recipe.least_shard_tokens() if isinstance(spec.recipe, HasMinimumSize) else 1
        return Division(
            inputs=text.inputs,
            shards=[shard_of(each).model_copy(update={"split": split}) for split, own in groups for each in own],
            sample=trial_shards(groups[0][1], least),
            notes=text.notes,
            text_bytes=text.text_bytes,
            splits=splits,
        )


def divide_items(
    spec: Spec, listed: Sequence[CorpusFile], scans: Mapping[str, FileScan], reader: ItemReader
) -> tuple[Division, Tally | None]:
    """Return the shards of a source of audio or video, and the count of the files in it that could not be read."""
    about = spec.corpus.about
    for path in sorted(named_files(spec, listed)):
        if not path.lower().endswith(reader.suffixes) and not scans[path].blocks:
            raise InputError(
                about(
                    f"{path} is not a {' or '.join(reader.suffixes)} file, or an archive of them. Correct corpus.paths."
                )
            )
    notes = Notes.total([scans[file.path].notes for file in listed])
    if notes.skipped:
        findings.info("%s", about(f"Skipped in archives: {describe_left_out(notes.skipped)}"))
    if unread := (notes.documents if notes.documents.dropped else None):
        fix = "To keep them, unpack the archive and name its folder."
        findings.warning("%s", about(f"Dropped from archives: {describe_left_out(unread.dropped)}. {fix}"))
    with spec.corpus.naming_source():
        items = reader.items([block for file in listed for block in scans[file.path].blocks])
    shards, sample = shards_and_sample(items, spec.corpus.shard_bytes)
    inputs = [describe_input(file, scans[file.path]) for file in listed]
    return Division(inputs=inputs, shards=shards, sample=sample, notes=notes), unread


def no_document_left(spec: Spec, split: str) -> str:
    fix = "Lower" if split == TRAIN else "Raise"
    return f"{_fraction_leaves(spec)} no document in the {split} split. {fix} it, or add documents."


def _fraction_leaves(spec: Spec) -> str:
    return f"corpus.validation_fraction is {spec.corpus.validation_fraction:g}, which leaves"


def _groups_of_split(
    spec: Spec, tokenizer: TokenizerFile, blocks: list[Block], split: str | None, named: Mapping[str, str]
) -> list[Sequence[Block]]:
    """Return the blocks of each shard of a split, or say what has left it too small."""
    if not any(block.least_tokens for block in blocks):
        if split:
            return []
        if not spec.corpus.validation_fraction:
            raise InputError(f"The train split is empty: the only text is in files like {min(named)}. Add its files.")
        raise InputError(no_document_left(spec, TRAIN))
    try:
        return _groups(spec, tokenizer, blocks)
    except DamagedText:
        raise
    except InputError as error:
        if split and (path := next((block.path for block in blocks if block.path in named), None)):
            fix = "Leave it out of corpus.paths, or set `corpus.splits: none` to train on it."
            raise InputError(
                f"{path} belongs to the {split} split, which is too small. {fix} In that split: {error}"
            ) from error
        if not spec.corpus.validation_fraction:
            raise
        said = f"too little in the {split or TRAIN} split. {'Raise' if split else 'Lower'} it"
        raise InputError(f"{_fraction_leaves(spec)} {said}. In that split: {error}") from error


def _groups(spec: Spec, tokenizer: TokenizerFile, blocks: list[Block]) -> list[Sequence[Block]]:
    """Return the blocks of each shard."""
    recipe, output = spec.recipe, Output(spec.output)
    if not isinstance(recipe, HasMinimumSize):
        return group_blocks(blocks, spec.corpus.shard_bytes, 1)

    @functools.cache
    def count_tokens(block: Block) -> int:
        model = load_stored(output.tokenizer_path(tokenizer.name), tokenizer.key)
        return recipe.count_tokens(read_shard(shard_of([block]), output.text_folder), model)

    least = recipe.least_shard_tokens()
    groups = group_blocks(blocks, spec.corpus.shard_bytes, least)
    # The blocks' own figures fail on a script that the tokenizer lacks, where a run of any length is one token.
    while short := {block for group in groups if not _has_tokens(group, least, count_tokens) for block in group}:
        if len(groups) == 1:
            recipe.check_token_count(sum(map(count_tokens, blocks)))
            break
        blocks = [replace(block, least_tokens=count_tokens(block)) if block in short else block for block in blocks]
        groups = group_blocks(blocks, spec.corpus.shard_bytes, least)
    return groups


def _has_tokens(group: Sequence[Block], least: int, count_tokens: Callable[[Block], int]) -> bool:
    """Text is tokenised only if its words are too few to tell, and no further than needed."""
    if least == 1 or sum(block.words for block in group) >= least:
        return True
    return any(total >= least for total in accumulate(map(count_tokens, group)))
