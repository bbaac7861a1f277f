"""Reading the corpus and dividing it into shards. Each source is divided as a corpus of its own would be."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from pydantic import Field

from pretrain_ops.documents.holdout import VALIDATION
from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.text import TextReader
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.curate.result import CuratedCorpus, CuratedSource
from pretrain_ops.pipeline.curate.stage import curate_again
from pretrain_ops.pipeline.split.corpus_preparation import prepare_corpus
from pretrain_ops.pipeline.split.divide_source import divide_items, divide_text, no_document_left
from pretrain_ops.pipeline.split.leaks import count_leaks
from pretrain_ops.pipeline.split.reading_checks import judge_reading, log_splits
from pretrain_ops.pipeline.split.scans import scan_corpus
from pretrain_ops.pipeline.split.shard_cache import Division, KeptDivision
from pretrain_ops.pipeline.split.source_files import list_source
from pretrain_ops.pipeline.split.source_text import SourceText, source_text
from pretrain_ops.pipeline.split.text_repair import Result, repairing_text
from pretrain_ops.progress import findings, format_size, plural
from pretrain_ops.recipes.base import Part, Recipe
from pretrain_ops.recipes.preparation import Preparation, SourceFiles
from pretrain_ops.sharding.items import ItemReader
from pretrain_ops.sharding.shards import Shard, group_blocks, shard_of, split_order
from pretrain_ops.sharding.stored_blocks import stored_block
from pretrain_ops.spec import Spec
from pretrain_ops.store.dropped import DroppedPart
from pretrain_ops.store.funnel import Funnel
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.manifest import InputFile, TokenizerFile
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored
from pretrain_ops.store.tally import LeftOut, Tally

_Part = TypeVar("_Part", InputFile, Shard)


class SourceReading(Stored):
    documents: Tally | None = None
    """The counts of documents read and dropped, or None if the recipe has a reader of its own."""
    unread: Tally | None = None
    """The audio or video files that the recipe should have got and did not."""
    dropped: list[DroppedPart] = Field(default_factory=list)
    """The stored rows of the documents that were left out before the recipe."""
    text_bytes: int = 0
    """The size of its text as it was read, with what curation and the validation split have left out since."""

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
    funnel: Funnel | None = None
    uncurated: list[Shard] = Field(default_factory=list)
    """The text of the curated sources as it was read, with the documents that were dropped."""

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

    def stored_blocks(self, text_folder: str) -> list[str]:
        """Return the blocks in the store that hold its text, its attachments and its dropped rows."""
        names = {name for shard in self.shards for each in shard.ranges for name in each.stored_blocks}
        names.update(shard.attachment for shard in self.shards if shard.attachment)
        names.update(part.name for reading in self.readings.values() for part in reading.dropped)
        return [stored_block(text_folder, name) for name in sorted(names)]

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


def list_sources(spec: Spec, curated: CuratedCorpus | None) -> dict[str, list[CorpusFile]]:
    """Return each source's files. Those of a curated source are the ones that curation read."""
    return {
        name: curated.sources[name].files if curated and own.curate else list_source(own)
        for name, own in spec.by_source().items()
    }


def split_corpus(
    spec: Spec,
    tokenizer: TokenizerFile,
    curated: CuratedCorpus | None = None,
    listed: Mapping[str, list[CorpusFile]] | None = None,
) -> SplitCorpus:
    """Read and check the sources that are not curated, and describe all as shards."""
    given, spec = spec, spec.with_recipe_settings(tokenizer.implied_settings)
    listed = listed or list_sources(spec, curated)
    sources = {
        name: _Source(own.with_recipe_settings(tokenizer.implied_by_source.get(name, {})), listed[name])
        for name, own in spec.by_source().items()
    }
    _warn_of_shared_files(sources)
    if isinstance(reader := spec.recipe.reader(), ItemReader):
        divided = {}
        for (name, source), scans in zip(sources.items(), scan_corpus(list(sources.values())), strict=True):
            division, unread = divide_items(*source, scans, reader)
            divided[name] = division, SourceReading(unread=unread)
        corpus = _joined(tokenizer, divided)
    else:
        corpus = repairing_text(
            Output(spec.output), lambda: _split_text(spec, tokenizer, sources, curated), lambda: curate_again(given)
        )
    size = format_size(sum(file.bytes for file in corpus.inputs))
    findings.info(
        "Split %s, %s, into %s", plural(len(corpus.inputs), "file"), size, plural(len(corpus.shards), "shard")
    )
    return corpus


def with_sound_text(spec: Spec, corpus: SplitCorpus, work: Callable[[], Result]) -> Result:
    """Do work that reads the corpus's shards. If their stored text is damaged, the corpus is read again."""
    return repairing_text(Output(spec.output), work, lambda: split_corpus(spec, corpus.tokenizer, curate_again(spec)))


def _warn_of_shared_files(sources: Mapping[str, _Source]) -> None:
    """Warn of files that two sources read with the same settings. Sources are independent, so both read them."""
    first_readers: dict[object, str] = {}
    for name, (spec, listed) in sources.items() if len(sources) > 1 else ():
        reading = key_of(spec.corpus.text_settings())
        pairs = ((file, first_readers.setdefault((file.inode or file.path, reading), name)) for file in listed)
        if shared := [(file.url or file.path, other) for file, other in pairs if other != name and not file.left_out]:
            findings.warning(
                "Source %s shares %s with an earlier source, such as %s with %s. Both sources use that text.",
                *(name, plural(len(shared), "file"), *shared[0]),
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


def _texts(sources: Mapping[str, _Source], curated: Mapping[str, CuratedSource]) -> dict[str, SourceText]:
    texts = {name: curated[name].text for name in sources if name in curated}
    unread = {name: source for name, source in sources.items() if name not in curated}
    for (name, (own, listed)), scans in zip(unread.items(), scan_corpus(list(unread.values())), strict=True):
        with own.corpus.naming_source():
            texts[name] = source_text(own, listed, scans)
    return texts


def _check_held_out(spec: Spec, sources: Mapping[str, _Source], shards: Sequence[Shard]) -> None:
    """A small source may have no held-out document, as long as another has."""
    held_out = {shard.source for shard in shards if shard.split == VALIDATION}
    for name, (own, _) in sources.items():
        if not own.corpus.validation_fraction or name in held_out:
            continue
        said = own.corpus.about(no_document_left(own, VALIDATION))
        if held_out:
            findings.warning("%s Until then, the validation scores say nothing of this source.", said)
        elif own.corpus.validation_fraction == spec.corpus.validation_fraction:
            raise InputError(no_document_left(spec, VALIDATION))
        else:
            raise InputError(said)


def _split_text(
    spec: Spec, tokenizer: TokenizerFile, sources: Mapping[str, _Source], curated: CuratedCorpus | None
) -> SplitCorpus:
    ready = curated.sources if curated else {}
    kept = {
        name: KeptDivision(source.spec, tokenizer.key, source.files, ready[name].key if name in ready else None)
        for name, source in sources.items()
    }
    found = {name: division for name in sources if (division := kept[name].find())}
    corpus_key = KeptDivision.key_of_all(kept.values())
    if len(found) < len(sources) or any(each.corpus_key not in (None, corpus_key) for each in found.values()):
        found = {name: division for name, division in found.items() if not division.corpus_key}
    texts = _texts({name: source for name, source in sources.items() if name not in found}, ready)
    with_held_out = set() if spec.recipe.reader() else {name for name in texts if texts[name].blocks_of(VALIDATION)}
    if with_held_out:
        from pretrain_ops.pipeline.split.leaks.removal import without_leaks  # Most builds hold nothing out.

        texts |= _texts({name: sources[name] for name in found}, ready)
        texts = without_leaks(spec, {name: source.spec for name, source in sources.items()}, texts)
    divided, whole = {}, {}
    for name, (own, listed) in sources.items():
        with own.corpus.naming_source():
            if not (division := found.get(name)):
                division = divide_text(own, tokenizer, texts[name])
                division = division.model_copy(update={"corpus_key": corpus_key if name in with_held_out else None})
                kept[name].replace(division, in_use=kept.values())
            elif name not in ready and name not in texts:
                judge_reading(own, listed, division.notes, division.text_bytes)
        log_splits(own, listed, division.splits)
        if leaked := count_leaks(division.notes.documents):
            said = f"Left {plural(leaked, 'document')} out of the validation split, since train has most of their text"
            findings.info("%s", own.corpus.about(said))
        divided[name] = (
            division,
            SourceReading(
                documents=None if own.recipe.reader() else division.notes.documents,
                dropped=division.notes.dropped,
                text_bytes=division.text_bytes,
            ),
        )
        whole[name] = SourceFiles(division.inputs, TextReader(**own.corpus.text_settings()), division.splits)
    corpus = _joined(tokenizer, divided)
    if curated:
        uncurated = [
            shard_of(blocks).model_copy(update={"source": name})
            for name, source in ready.items()
            for blocks in group_blocks(source.uncurated, sources[name].spec.corpus.shard_bytes, 1)
        ]
        corpus = corpus.model_copy(update={"funnel": curated.funnel, "uncurated": uncurated})
    _check_held_out(spec, sources, corpus.shards)
    if not (preparation := prepare_corpus(spec, whole, corpus.shards)):
        return corpus
    attached = zip(corpus.shards, preparation.attachments, strict=True)
    shards = [shard.model_copy(update={"attachment": name}) for shard, name in attached]
    return corpus.model_copy(update={"shards": shards, "preparation": preparation})
