"""Writing the record files that the store lacks."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pydantic import Field

from pretrain_ops.containers import container_for
from pretrain_ops.errors import InputError
from pretrain_ops.loading.order import ORDER_VERSION
from pretrain_ops.pipeline.generate.dropped_table import write_dropped_table
from pretrain_ops.pipeline.generate.estimate import check_disk, disk_shortage
from pretrain_ops.pipeline.generate.indexing import document_list_keys, unindexed_shards
from pretrain_ops.pipeline.generate.joining import Input, JoinJob, groups_to_join, joined_key
from pretrain_ops.pipeline.generate.left_out import left_out_by_recipe
from pretrain_ops.pipeline.generate.missing_records import Survey, survey_store
from pretrain_ops.pipeline.generate.rebuild_reasons import Causes, find_causes
from pretrain_ops.pipeline.generate.shard_counts import ShardCounts
from pretrain_ops.pipeline.generate.shard_job import ShardJob, with_paths
from pretrain_ops.pipeline.generate.unpack_media import unpack_again
from pretrain_ops.pipeline.split.split_corpus import SplitCorpus, with_sound_text
from pretrain_ops.progress import format_size, plural
from pretrain_ops.recipes.base import Part
from pretrain_ops.recipes.protocols import HasFixedLayout
from pretrain_ops.runners import runner_for
from pretrain_ops.runners.jobs import Work
from pretrain_ops.runners.remote.supervision import supervisor
from pretrain_ops.spec import Spec
from pretrain_ops.storage import store_for
from pretrain_ops.store.claims import Claim
from pretrain_ops.store.file_names import FileNames
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.manifest import DroppedFile, RecordFile
from pretrain_ops.store.output import Output
from pretrain_ops.store.shards import Sidecar
from pretrain_ops.store.stored import Stored
from pretrain_ops.store.tally import Tally
from pretrain_ops.tracing.index_files import DamagedIndex
from pretrain_ops.tracing.shard_list import NamedShard, ShardList

logger = logging.getLogger(__name__)


class SourceTallies(Stored):
    whole: Tally
    """The counts of reading the source and of writing all its splits."""
    train: Tally
    """The recipe's counts of its train split."""


class GeneratedRecords(Stored):
    corpus: SplitCorpus
    versions: dict[str, str]
    files: list[RecordFile]
    shards: ShardCounts
    sources: dict[str, SourceTallies]
    causes: Causes
    claim: str
    """The name under which the files are kept from `gc` until they are published."""
    document_lists: list[str] = Field(default_factory=list)
    """The key of each shard's list of documents. Audio and video have none."""
    dropped: list[DroppedFile] = Field(default_factory=list)
    joined: list[RecordFile] = Field(default_factory=list)
    """If there are any, they take the place of the shards' files."""
    shuffled: list[RecordFile] = Field(default_factory=list)
    """If there are any, they take the place of the train split's files."""
    validated_versions: dict[str, str | None] = Field(default_factory=dict)
    """The version of each file that its writer validated, by key. A file that has another is validated again."""

    @property
    def build_files(self) -> list[RecordFile]:
        others = (file for file in self.joined or self.files if not (self.shuffled and file.split == "train"))
        return [*self.shuffled, *others]

    @property
    def stored_files(self) -> list[RecordFile]:
        return [*self.files, *self.joined, *self.shuffled]

    @property
    def tally(self) -> Tally:
        return Tally.total(source.whole for source in self.sources.values())

    def shard_list(self, spec: Spec) -> ShardList:
        """Describe the shards as the document index needs them."""
        names, keys = FileNames(self.corpus.inputs, spec.folder), defaultdict(list)
        for file in self.files:
            keys[file.shard].append(file.key)
        shards = [
            NamedShard.of(self.corpus.shards[index], names, documents_key=key, record_keys=keys[index])
            for index, key in enumerate(self.document_lists)
        ]
        uncurated = [NamedShard.of(shard, names) for shard in self.corpus.uncurated]
        return ShardList(shards=shards, uncurated=uncurated, order_version=ORDER_VERSION)


def generate_tfrecords(spec: Spec, corpus: SplitCorpus, *, validates: bool = False) -> GeneratedRecords:
    """Write whatever the store lacks of the corpus's records.

    With `validates`, local workers also validate each new file at once, which saves reading it from the disk later.
    """
    removed: set[str] = set()
    while True:
        try:
            return with_sound_text(spec, corpus, lambda: _generate(corpus.settled(spec), corpus, validates))
        except DamagedIndex as error:  # Listing the documents that the recipe left out reads some of the index.
            if error.location in removed:
                raise
            logger.warning("%s is damaged, and will be written again.", error.location)
            store_for(error.location).delete(error.location)
            removed.add(error.location)


def _generate(spec: Spec, corpus: SplitCorpus, validates: bool) -> GeneratedRecords:
    survey = survey_store(spec, corpus)
    lists = document_list_keys(spec, survey)
    claimed = [*survey.keys, *lists]
    causes, counts, keys_key = find_causes(spec, survey), survey.counts, key_of(claimed)
    for reason in causes.reasons(counts):
        logger.info("Building %s", reason)
    if survey.missing:
        unpack_again(spec, corpus, [*corpus.sample, *(corpus.shards[index] for index in survey.missing)])
    check_disk(spec, survey)
    Claim(records=claimed, by_task=supervisor.get() is not None).make(Output(spec.output), keys_key)

    sidecars, versions = dict(survey.sidecars), dict[str, str | None]()
    reads_back_cheaply = spec.runner.kind == "local" and not store_for(spec.output).has_latency
    is_joined = container_for(spec.record_format).joined_bytes  # Then it is the joined files that are validated.
    if jobs := _jobs(spec, survey, lists, validates and reads_back_cheaply and not is_joined):
        results = runner_for(spec).run(Work("Writing", "shards", jobs, step="generate", key=keys_key))
        sidecars |= {key: sidecar for written in results for key, sidecar in written.by_key.items()}
        versions = {key: version for written in results for key, version in written.versions_by_key.items()}
        store = Output(spec.output).shards
        sound = {key: found for written in results for key, found in written.counts_by_key.items()}
        store.note_validated(sound, {store.path(key): sidecars[key].fingerprint or "" for key in sound})

    files = _record_files(spec, survey, sidecars)
    records = plural(sum(file.records for file in files), "record")
    size = format_size(sum(file.bytes for file in files))
    logger.info("%s, %s; %s built, %d reused", records, size, plural(counts.built, "shard"), counts.reused)
    generated = GeneratedRecords(
        corpus=corpus,
        versions=survey.versions,
        files=files,
        joined=_join(spec, survey, files, claimed, keys_key),
        document_lists=lists,
        shards=counts,
        sources={name: _tallies_of(name, corpus, files, sidecars) for name in corpus.readings},
        causes=causes,
        claim=keys_key,
        validated_versions=versions,
    )
    return generated.model_copy(update={"dropped": _list_dropped(spec, generated, sidecars)})


def _list_dropped(spec: Spec, generated: GeneratedRecords, sidecars: Mapping[str, Sidecar]) -> list[DroppedFile]:
    corpus, lossy = generated.corpus, defaultdict(list)
    for file in generated.files:
        if file.pass_id == 0 and ((tally := sidecars[file.key].tally).dropped or tally.filtered):
            lossy[file.shard].append(with_paths(tally, corpus.shards[file.shard]))
    tallies = {shard: Tally.total(each) for shard, each in lossy.items()}
    listed = generated.shard_list(spec) if lossy and generated.document_lists else None
    names, output = FileNames(corpus.inputs, spec.folder), Output(spec.output)
    return write_dropped_table(corpus, left_out_by_recipe(corpus, listed, tallies, names, output), names, output)


def _join(spec: Spec, survey: Survey, files: Sequence[RecordFile], claimed: list[str], claim: str) -> list[RecordFile]:
    """Write the joined files that the store lacks, and return all. A shuffle writes the train split's by itself."""
    if not (typical_bytes := container_for(spec.record_format).joined_bytes):
        return []
    groups = list(
        groups_to_join([file for file in files if not (spec.shuffle and file.split == "train")], typical_bytes)
    )
    keys = [joined_key([file.key for file in group], spec.record_format) for group in groups]
    output, features = Output(spec.output), list(spec.recipe.features(survey.corpus.tokenizer.vocab_size))
    Claim(records=[*claimed, *keys], by_task=supervisor.get() is not None).make(output, claim)
    sidecars = output.shards.find_all(keys)
    jobs = {
        key: JoinJob(
            inputs=[Input(file.key, file.bytes, file.checksum, file.companion_checksum) for file in group],
            features=features,
            record_format=spec.record_format,
            output=output,
        )
        for key, group in zip(keys, groups, strict=True)
        if key not in sidecars
    }
    if jobs:
        if shortage := disk_shortage(spec, sum(job.size for job in jobs.values())):
            raise InputError(shortage)
        work = Work("Joining", "files", list(jobs.values()), step="join", key=key_of(keys))
        sidecars |= dict(zip(jobs, runner_for(spec).run(work), strict=True))

    joined, totals, numbers = [], Counter(group[0].split for group in groups), Counter[str]()
    for key, (first, *_) in zip(keys, groups, strict=True):
        name = file_name(spec, Part(first.split, first.pass_id, first.seed), numbers[first.split], totals[first.split])
        joined.append(first.model_copy(update={"name": name, "key": key, **sidecars[key].file_facts()}))
        numbers[first.split] += 1
    return joined


def _tallies_of(
    source: str, corpus: SplitCorpus, files: Sequence[RecordFile], sidecars: Mapping[str, Sidecar]
) -> SourceTallies:
    own = (file for file in files if file.source == source and file.pass_id == 0)
    tallies = [(file.split, with_paths(sidecars[file.key].tally, corpus.shards[file.shard])) for file in own]
    return SourceTallies(
        whole=corpus.readings[source].added_to(Tally.total(tally for _, tally in tallies)),
        train=Tally.total(tally for split, tally in tallies if split == "train"),
    )


def _jobs(spec: Spec, survey: Survey, lists: list[str], validates: bool) -> list[ShardJob]:
    shards, recipes, output = survey.corpus.shards, survey.corpus.recipes(spec), Output(spec.output)
    jobs: dict[tuple[str | None, ...], ShardJob] = {}
    taken: set[str] = set()
    for index in sorted({*survey.missing, *unindexed_shards(output, survey, lists)}):
        parts, list_key = survey.parts_by_shard[index], lists[index] if lists else None
        # Two shards with the same text may have the same files, which are then written once. Their ids may differ.
        if (list_key, *parts) not in jobs:
            jobs[list_key, *parts] = ShardJob(
                index=index,
                shard=shards[index],
                parts={key: part for key, part in parts.items() if key not in taken},
                recipe=recipes[shards[index].source],
                record_format=spec.record_format,
                tokenizer=survey.corpus.tokenizer,
                output=output,
                documents_key=list_key,
                validates=validates,
            )
            taken.update(parts)
    # The largest first, so that no worker starts a long one when the others are about to finish.
    return sorted(jobs.values(), key=lambda job: -job.size)


def file_name(spec: Spec, part: Part, shard_index: int, shard_count: int) -> str:
    if isinstance(spec.recipe, HasFixedLayout):
        return spec.recipe.file_name(part, shard_index, shard_count)
    numbered = f"-{shard_index:05}-of-{shard_count:05}" if shard_count > 1 else ""
    return f"{part.split}{numbered}{container_for(spec.record_format).suffix}"


def _record_files(spec: Spec, survey: Survey, sidecars: Mapping[str, Sidecar]) -> list[RecordFile]:
    files = (
        RecordFile(
            name=file_name(spec, part, *survey.corpus.place_in_split(index)),
            split=part.split,
            source=survey.corpus.shards[index].source,
            pass_id=part.pass_id,
            shard=index,
            seed=part.seed,
            key=key,
            **sidecars[key].file_facts(),
        )
        for index, parts in enumerate(survey.parts_by_shard)
        for key, part in parts.items()
    )
    return sorted(files, key=lambda file: (file.pass_id, file.shard))
