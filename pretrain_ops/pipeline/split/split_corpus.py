"""Reading the corpus and dividing it into shards. Each source is divided as a corpus of its own would be."""

import functools
import logging
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple, TypeVar

from pydantic import Field

from pretrain_ops.documents.dataset_splits import TRAIN, split_for
from pretrain_ops.documents.descriptions import settle_descriptions
from pretrain_ops.documents.holdout import VALIDATION
from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.text import TextReader, empty_corpus_error
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.quality_thresholds import describe_left_out
from pretrain_ops.pipeline.split.corpus_preparation import prepare_corpus
from pretrain_ops.pipeline.split.reading_checks import judge_reading, log_splits
from pretrain_ops.pipeline.split.scans import FileScan, scan_corpus
from pretrain_ops.pipeline.split.shard_cache import Division, KeptDivision
from pretrain_ops.pipeline.split.source_files import list_source, named_files, splits_of_rows, without_copies
from pretrain_ops.pipeline.split.text_repair import Result, repairing_text
from pretrain_ops.progress import format_size, still_working
from pretrain_ops.recipes.base import Part, Recipe
from pretrain_ops.recipes.preparation import Preparation, SourceFiles
from pretrain_ops.recipes.protocols import HasMinimumSize, PreparesCorpus
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.sharding.items import ItemReader, shards_and_sample
from pretrain_ops.sharding.shards import Shard, group_blocks, read_shard, shard_of, split_order
from pretrain_ops.sharding.stored_blocks import DamagedText
from pretrain_ops.sharding.trial import trial_shards
from pretrain_ops.spec import Spec
from pretrain_ops.store.keys import key_of, key_of_bytes
from pretrain_ops.store.manifest import InputFile, TokenizerFile
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored
from pretrain_ops.store.tally import LeftOut, Tally
from pretrain_ops.tokenization.loading import load_stored

logger = logging.getLogger(__name__)

_Part = TypeVar("_Part", InputFile, Shard)
_NONE_LEFT = {
    TRAIN: "no document in the train split. Lower it, or add documents.",
    VALIDATION: "no document in the validation split. Raise it, or add documents.",
}


class SourceReading(Stored):
    documents: Tally | None = None
    """The counts of documents read and dropped, or None if the recipe has a reader of its own."""
    unread: Tally | None = None
    """The audio or video files that the recipe should have got and did not."""

    def added_to(self, written: Tally) -> Tally:
        """Add the counts from reading the source to the recipe's own."""
        if self.documents is None:
            return Tally.total([self.unread, written]) if self.unread else written
        return Tally.total([self.documents, written.model_copy(update={"inputs": 0})])


class SplitCorpus(Stored):
    tokenizer: TokenizerFile
    inputs: list[InputFile]
    shards: list[Shard]
    """The shards are ordered by split, with `train` first, and then by source."""
    sample: list[Shard]
    """A few small shards of each source, on which `plan` tries the recipe."""
    readings: dict[str, SourceReading]
    skipped: dict[str, LeftOut] = Field(default_factory=dict)
    preparation: Preparation | None = None

    def settled(self, spec: Spec) -> Spec:
        """Return the spec with the recipe's settings that follow from the tokenizer or were found in the corpus."""
        found = self.preparation.settings if self.preparation else {}
        return spec.with_recipe_settings(self.tokenizer.implied_settings | found)

    def recipes(self, settled: Spec) -> dict[str, Recipe]:
        """Return the recipe for each source, whose reading keys may decide some of its settings."""
        implied = self.tokenizer.implied_by_source
        return {name: settled.recipe.model_copy(update=implied.get(name)) for name in self.readings}

    @property
    def other_inputs(self) -> dict[str, str]:
        return self.preparation.inputs if self.preparation else {}

    def parts(self, recipe: Recipe, index: int) -> list[Part]:
        """Return the files that a shard gives. Each split of a source is seeded as a corpus of its own would be."""
        shard, nearby = self.shards[index], self.shards[max(index - 1, 0) : index + 2]
        is_alone = sum((each.source, each.split) == (shard.source, shard.split) for each in nearby) == 1
        parts = recipe.parts(None if is_alone else shard.content)
        return [replace(part, split=shard.split) for part in parts] if shard.split else parts

    def place_in_split(self, index: int) -> tuple[int, int]:
        """Return a shard's index among those of its split, and their number."""
        split = _split_of(self.shards[index])
        first = bisect_left(self.shards, split, key=_split_of)
        return index - first, bisect_right(self.shards, split, key=_split_of) - first


def _split_of(shard: Shard) -> str:
    return split_order(shard.split)


class _Source(NamedTuple):
    spec: Spec
    """Its corpus is this source alone."""
    files: list[CorpusFile]


def split_corpus(spec: Spec, tokenizer: TokenizerFile) -> SplitCorpus:
    """Read and check the corpus, and describe it as shards."""
    spec = spec.with_recipe_settings(tokenizer.implied_settings)
    sources = {
        name: _Source(own.with_recipe_settings(tokenizer.implied_by_source.get(name, {})), list_source(own))
        for name, own in spec.by_source().items()
    }
    _warn_of_shared_files(sources)
    if isinstance(reader := spec.recipe.reader(), ItemReader):
        scans = zip(sources.items(), scan_corpus(list(sources.values())), strict=True)
        corpus = _joined(tokenizer, {name: _divide_items(source, own, reader) for (name, source), own in scans})
    else:
        corpus = repairing_text(Output(spec.output), lambda: _split_text(spec, tokenizer, sources))
    size = format_size(sum(file.bytes for file in corpus.inputs))
    logger.info("Split %d file(s), %s, into %d shard(s)", len(corpus.inputs), size, len(corpus.shards))
    return corpus


def with_sound_text(spec: Spec, corpus: SplitCorpus, work: Callable[[], Result]) -> Result:
    """Do work that reads the corpus's shards. If their stored text is damaged, the corpus is read again."""
    return repairing_text(Output(spec.output), work, restore=lambda: split_corpus(spec, corpus.tokenizer))


def _warn_of_shared_files(sources: Mapping[str, _Source]) -> None:
    """No source depends on another, so each reads such a file. That is meant if they read it differently."""
    first_readers: dict[object, str] = {}
    for name, (spec, listed) in sources.items() if len(sources) > 1 else ():
        reading = key_of(spec.corpus.text_settings())
        pairs = ((file, first_readers.setdefault((file.inode or file.path, reading), name)) for file in listed)
        if shared := [(file.url or file.path, other) for file, other in pairs if other != name and not file.left_out]:
            logger.warning(
                "Source %s: %d file(s) are in an earlier source too, as %s is in %s. Their text is used in both.",
                *(name, len(shared), *shared[0]),
            )


def _joined(tokenizer: TokenizerFile, divided: Mapping[str, tuple[Division, SourceReading]]) -> SplitCorpus:
    def of_all(choose: Callable[[Division], Sequence[_Part]]) -> list[_Part]:
        return [each.model_copy(update={"source": name}) for name, (own, _) in divided.items() for each in choose(own)]

    return SplitCorpus(
        tokenizer=tokenizer,
        inputs=of_all(lambda division: division.inputs),
        shards=sorted(of_all(lambda division: division.shards), key=_split_of),
        sample=of_all(lambda division: division.sample),
        readings={name: reading for name, (_, reading) in divided.items()},
        skipped=Notes.total([division.notes for division, _ in divided.values()]).skipped,
    )


def _split_text(spec: Spec, tokenizer: TokenizerFile, sources: Mapping[str, _Source]) -> SplitCorpus:
    kept = {name: KeptDivision(source.spec, tokenizer.key, source.files) for name, source in sources.items()}
    found = {name: division for name in sources if (division := kept[name].find())}
    changed = {name: source for name, source in sources.items() if name not in found}
    scans = dict(zip(changed, scan_corpus(list(changed.values())), strict=True))
    divided, whole = {}, {}
    for name, (own, listed) in sources.items():
        with own.corpus.naming_source():
            if division := found.get(name):
                documents = judge_reading(own, listed, division.notes, division.text_bytes)
            else:
                division, documents = _divide(own, tokenizer, listed, scans[name])
                kept[name].replace(division, in_use=kept.values())
        log_splits(own, listed, division.splits)
        divided[name] = division, SourceReading(documents=documents)
        whole[name] = SourceFiles(division.inputs, TextReader(**own.corpus.text_settings()), division.splits)
    corpus = _joined(tokenizer, divided)
    # A small source may have no held-out document, as long as another has.
    asking = next((own for own, _ in sources.values() if own.corpus.validation_fraction), None)
    if asking and not any(shard.split == VALIDATION for shard in corpus.shards):
        raise InputError(asking.corpus.about(f"{_fraction_leaves(asking)} {_NONE_LEFT[VALIDATION]}"))
    if not (preparation := prepare_corpus(spec, whole, corpus.shards)):
        return corpus
    attached = zip(corpus.shards, preparation.attachments, strict=True)
    shards = [shard.model_copy(update={"attachment": name}) for shard, name in attached]
    return corpus.model_copy(update={"shards": shards, "preparation": preparation})


def _divide(
    spec: Spec, tokenizer: TokenizerFile, listed: Sequence[CorpusFile], scans: Mapping[str, FileScan]
) -> tuple[Division, Tally | None]:
    inputs = [describe_input(file, scans[file.path]) for file in listed]
    scans = without_copies(spec, scans)
    notes = Notes.total([scans[file.path].notes for file in listed])
    notes, left_out = settle_descriptions(notes, named_files(spec, listed))
    blocks = [block for file in listed for block in scans[file.path].blocks if block.path not in left_out]
    text_bytes = sum(block.end - block.start for block in blocks)
    documents = judge_reading(spec, listed, notes, text_bytes)
    if not any(block.least_tokens for block in blocks):
        raise empty_corpus_error(len(listed))

    splits = splits_of_rows(spec, scans.values())
    # A recipe that reads the corpus as a whole needs shards in the files' order, so held-out blocks get their own.
    keeps_sides_apart = isinstance(spec.recipe, PreparesCorpus)
    runs: dict[tuple[str | None, bool], list[Block]] = {(None, False): []}
    for block in sorted(blocks, key=lambda block: block.held_out):
        split = split_for(splits.get(block.path), block.held_out)
        runs.setdefault((split, block.held_out and keeps_sides_apart), []).append(block)
    with still_working("Dividing the corpus"):
        groups = [(split, _groups_of_split(spec, tokenizer, run, split, splits)) for (split, _), run in runs.items()]
        least = spec.recipe.least_shard_tokens() if isinstance(spec.recipe, HasMinimumSize) else 1
        division = Division(
            inputs=inputs,
            shards=[shard_of(each).model_copy(update={"split": split}) for split, own in groups for each in own],
            sample=trial_shards(groups[0][1], least),
            notes=notes,
            text_bytes=text_bytes,
            splits=splits,
        )
    return division, documents


def _divide_items(source: _Source, scans: Mapping[str, FileScan], reader: ItemReader) -> tuple[Division, SourceReading]:
    (spec, listed), about = source, source.spec.corpus.about
    for path in sorted(named_files(spec, listed)):
        if not path.lower().endswith(reader.suffixes) and not scans[path].blocks:
            raise InputError(
                about(f"{path} is no {', '.join(reader.suffixes)} file, and no archive of such. Correct corpus.paths.")
            )
    notes = Notes.total([scans[file.path].notes for file in listed])
    if notes.skipped:
        logger.info("%s", about(f"Passed over in archives: {describe_left_out(notes.skipped)}"))
    if unread := (notes.documents if notes.documents.dropped else None):
        fix = "To keep them, unpack the archive and name its folder."
        logger.warning("%s", about(f"Dropped from archives: {describe_left_out(unread.dropped)}. {fix}"))
    with spec.corpus.naming_source():
        items = reader.items([block for file in listed for block in scans[file.path].blocks])
    shards, sample = shards_and_sample(items, spec.corpus.shard_bytes)
    inputs = [describe_input(file, scans[file.path]) for file in listed]
    return Division(inputs=inputs, shards=shards, sample=sample, notes=notes), SourceReading(unread=unread)


def _fraction_leaves(spec: Spec) -> str:
    return f"corpus.validation_fraction is {spec.corpus.validation_fraction:g}, which leaves"


def _groups_of_split(
    spec: Spec, tokenizer: TokenizerFile, blocks: list[Block], split: str | None, named: Mapping[str, str]
) -> list[Sequence[Block]]:
    """Return the blocks of each shard of a split, or say what has left it too small."""
    if not any(block.least_tokens for block in blocks):
        if split:
            return []
        raise InputError(f"{_fraction_leaves(spec)} {_NONE_LEFT[TRAIN]}")
    try:
        return _groups(spec, tokenizer, blocks)
    except DamagedText:
        raise
    except InputError as error:
        if split and (path := next((block.path for block in blocks if block.path in named), None)):
            fix = "Leave it out of corpus.paths, or set `corpus.splits: none` to train on it."
            raise InputError(
                f"{path} is of the {split} split, which is too small. {fix} Of that split: {error}"
            ) from error
        if not spec.corpus.validation_fraction:
            raise
        said = f"too little in the {split or TRAIN} split. {'Raise' if split else 'Lower'} it"
        raise InputError(f"{_fraction_leaves(spec)} {said}. Of that split: {error}") from error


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
