"""Reading the corpus and dividing it into shards."""

import functools
import logging
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

from pydantic import Field

from pretrain_ops.documents.descriptions import settle_descriptions
from pretrain_ops.documents.holdout import VALIDATION
from pretrain_ops.documents.listing import CorpusFile, find_files
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.text import empty_corpus_error
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.quality_thresholds import describe_left_out
from pretrain_ops.pipeline.split.corpus_preparation import prepare_corpus
from pretrain_ops.pipeline.split.reading_checks import judge_reading, named_files
from pretrain_ops.pipeline.split.scans import FileScan, scan_corpus
from pretrain_ops.pipeline.split.shard_cache import Division, KeptDivision
from pretrain_ops.pipeline.split.text_repair import Result, repairing_text
from pretrain_ops.progress import format_size, still_working
from pretrain_ops.recipes.base import Part, Recipe
from pretrain_ops.recipes.preparation import Preparation
from pretrain_ops.recipes.protocols import HasMinimumSize
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.sharding.items import ItemReader, shards_and_sample
from pretrain_ops.sharding.shards import Shard, group_blocks, read_shard, shard_of, split_order
from pretrain_ops.sharding.trial import trial_shards
from pretrain_ops.spec import Spec
from pretrain_ops.store.keys import key_of_bytes
from pretrain_ops.store.manifest import InputFile, TokenizerFile
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored
from pretrain_ops.store.tally import LeftOut, Tally
from pretrain_ops.tokenization.loading import load_stored

logger = logging.getLogger(__name__)


class SplitCorpus(Stored):
    tokenizer: TokenizerFile
    inputs: list[InputFile]
    shards: list[Shard]
    """The shards are ordered by split, with `train` first."""
    sample: list[Shard]
    """A few small shards on which `plan` tries the recipe."""
    documents: Tally | None = None
    """The counts of documents read and dropped, or None if the recipe has a reader of its own."""
    skipped: dict[str, LeftOut] = Field(default_factory=dict)
    unread: Tally | None = None
    """The audio or video files that the recipe should have got and did not."""
    preparation: Preparation | None = None

    def settled(self, spec: Spec) -> Spec:
        """Return the spec with the recipe's settings that follow from the tokenizer or were found in the corpus."""
        found = self.preparation.settings if self.preparation else {}
        return spec.with_recipe_settings(self.tokenizer.implied_settings | found)

    @property
    def other_inputs(self) -> dict[str, str]:
        return self.preparation.inputs if self.preparation else {}

    def parts(self, recipe: Recipe, index: int) -> list[Part]:
        """Return the files that a shard gives. Each split is seeded as a corpus of its own would be."""
        shard = self.shards[index]
        parts = recipe.parts(shard.content if self.place_in_split(index)[1] > 1 else None)
        split = VALIDATION if shard.held_out else shard.split
        return [replace(part, split=split) for part in parts] if split else parts

    def place_in_split(self, index: int) -> tuple[int, int]:
        """Return a shard's index among those of its split, and their number."""
        split = _split_of(self.shards[index])
        first = bisect_left(self.shards, split, key=_split_of)
        return index - first, bisect_right(self.shards, split, key=_split_of) - first

    def with_reading(self, written: Tally) -> Tally:
        """Add the counts from reading the corpus to the recipe's own."""
        if self.documents is None:
            return Tally.total([self.unread, written]) if self.unread else written
        return Tally.total([self.documents, written.model_copy(update={"inputs": 0})])


def _split_of(shard: Shard) -> str:
    return split_order(VALIDATION if shard.held_out else shard.split)


def split_corpus(spec: Spec, tokenizer: TokenizerFile) -> SplitCorpus:
    """Read and check the corpus, and describe it as shards."""
    spec = spec.with_recipe_settings(tokenizer.implied_settings)
    if isinstance(reader := spec.recipe.reader(), ItemReader):
        return _split_items(spec, tokenizer, reader)
    return repairing_text(Output(spec.output), lambda: _split_text(spec, tokenizer))


def with_sound_text(spec: Spec, corpus: SplitCorpus, work: Callable[[], Result]) -> Result:
    """Do work that reads the corpus's shards. If their stored text is damaged, the corpus is read again."""
    return repairing_text(Output(spec.output), work, restore=lambda: split_corpus(spec, corpus.tokenizer))


def _split_text(spec: Spec, tokenizer: TokenizerFile) -> SplitCorpus:
    sources = find_files(spec.corpus.paths, spec.output, spec.tokenizer_path, download=True)
    kept = KeptDivision(spec, tokenizer.key, sources)
    if division := kept.find():
        documents = judge_reading(spec, sources, division.notes, division.text_bytes)
    else:
        division, documents = _divide(spec, tokenizer, sources)
        kept.replace(division)
    inputs, shards = division.inputs, division.shards
    if preparation := prepare_corpus(spec, sources, shards):
        attached = zip(shards, preparation.attachments, strict=True)
        shards = [shard.model_copy(update={"attachment": name}) for shard, name in attached]
    size = format_size(sum(file.bytes for file in inputs))
    logger.info("Split %d file(s), %s, into %d shard(s)", len(inputs), size, len(shards))
    return SplitCorpus(
        tokenizer=tokenizer,
        inputs=inputs,
        shards=shards,
        sample=division.sample,
        documents=documents,
        skipped=division.notes.skipped,
        preparation=preparation,
    )


def _divide(spec: Spec, tokenizer: TokenizerFile, sources: Sequence[CorpusFile]) -> tuple[Division, Tally | None]:
    scans = scan_corpus(spec, sources)
    notes = Notes.total([scans[source.path].notes for source in sources])
    notes, left_out = settle_descriptions(notes, named_files(spec, sources))
    blocks = [block for source in sources for block in scans[source.path].blocks if block.path not in left_out]
    text_bytes = sum(block.end - block.start for block in blocks)
    documents = judge_reading(spec, sources, notes, text_bytes)
    if not any(block.least_tokens for block in blocks):
        raise empty_corpus_error(len(sources))

    with still_working("Dividing the corpus"):
        if spec.corpus.validation_fraction:
            train, held_out = _one_side(spec, tokenizer, blocks, False), _one_side(spec, tokenizer, blocks, True)
        else:
            train, held_out = _groups(spec, tokenizer, blocks), []
        division = Division(
            inputs=[describe_input(source, scans[source.path]) for source in sources],
            shards=[shard_of(group) for group in (*train, *held_out)],
            sample=trial_shards(
                train, spec.recipe.least_shard_tokens() if isinstance(spec.recipe, HasMinimumSize) else 1
            ),
            notes=notes,
            text_bytes=text_bytes,
        )
    return division, documents


def _split_items(spec: Spec, tokenizer: TokenizerFile, reader: ItemReader) -> SplitCorpus:
    found = find_files(spec.corpus.paths, spec.output, download=True, only_files=True)
    named = {file.path for file in found if file.url or file.path in spec.corpus.paths}
    sources = reader.choose_files(found, named)
    scans = scan_corpus(spec, sources)
    for path in sorted(named):
        if not path.lower().endswith(reader.suffixes) and not scans[path].blocks:
            raise InputError(
                f"{path} is no {', '.join(reader.suffixes)} file, and no archive of such. Correct corpus.paths."
            )
    notes = Notes.total([scans[source.path].notes for source in sources])
    if notes.skipped:
        logger.info("Passed over in archives: %s", describe_left_out(notes.skipped))
    if unread := (notes.documents if notes.documents.dropped else None):
        logger.warning(
            "Dropped from archives: %s. To keep them, unpack the archive and name its folder.",
            describe_left_out(unread.dropped),
        )
    items = reader.items([block for source in sources for block in scans[source.path].blocks])
    shards, sample = shards_and_sample(items, spec.corpus.shard_bytes)
    inputs = [describe_input(source, scans[source.path]) for source in sources]
    size = format_size(sum(file.bytes for file in inputs))
    logger.info("Split %d file(s), %s, into %d shard(s)", len(inputs), size, len(shards))
    return SplitCorpus(
        tokenizer=tokenizer, inputs=inputs, shards=shards, sample=sample, skipped=notes.skipped, unread=unread
    )


def _one_side(spec: Spec, tokenizer: TokenizerFile, blocks: list[Block], held_out: bool) -> list[Sequence[Block]]:
    ours = [block for block in blocks if block.held_out == held_out]
    said = f"corpus.validation_fraction is {spec.corpus.validation_fraction:g}, which leaves"
    split, fix = (VALIDATION, "Raise it") if held_out else ("train", "Lower it")
    if not any(block.least_tokens for block in ours):
        raise InputError(f"{said} no document in the {split} split. {fix}, or add documents.")
    try:
        return _groups(spec, tokenizer, ours)
    except InputError as error:
        raise InputError(f"{said} too little in the {split} split. {fix}. Of that split: {error}") from error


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


def describe_input(source: CorpusFile, scan: FileScan) -> InputFile:
    content = key_of_bytes("".join(block.digest for block in scan.blocks).encode())
    documents = key_of_bytes("".join(block.details for block in scan.blocks).encode())
    return InputFile(
        path=source.path,
        bytes=source.bytes,
        content=content,
        documents=documents,
        url=source.url,
        fingerprint=source.fingerprint,
    )


def _has_tokens(group: Sequence[Block], least: int, count_tokens: Callable[[Block], int]) -> bool:
    """Text is tokenised only if its words are too few to tell, and no further than needed."""
    if least == 1 or sum(block.words for block in group) >= least:
        return True
    return any(total >= least for total in accumulate(map(count_tokens, group)))
