"""`pretrain-ops build`: run every stage, unless the latest build's receipt shows that nothing has changed."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pretrain_ops.distribution import VERSION
from pretrain_ops.documents.listing import CorpusFile, current_fingerprint
from pretrain_ops.documents.purged import purged_path
from pretrain_ops.loading.order import ORDER_VERSION
from pretrain_ops.pipeline.command_run import CommandRun
from pretrain_ops.pipeline.curate.result import CuratedCorpus
from pretrain_ops.pipeline.experiments import settings_key
from pretrain_ops.pipeline.generate.dropped_table import TABLE_VERSION
from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
from pretrain_ops.pipeline.generate.missing_records import record_versions
from pretrain_ops.pipeline.generate.rebuild_reasons import Causes
from pretrain_ops.pipeline.generate.shard_counts import ShardCounts
from pretrain_ops.pipeline.split.scans import scans_folder
from pretrain_ops.pipeline.split.split_corpus import SplitCorpus, list_sources
from pretrain_ops.pipeline.stage import BuildStage, Run
from pretrain_ops.pipeline.stages import stages_for
from pretrain_ops.pipeline.tokenizer.prepare_tokenizer import keep_trained_tokenizer
from pretrain_ops.pipeline.validate.build_facts import BuildFacts
from pretrain_ops.pipeline.validate.published_build import PublishedBuild
from pretrain_ops.pipeline.validate.receipt import Receipt
from pretrain_ops.progress import findings
from pretrain_ops.recipes.protocols import PreparesCorpus
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.claims import release
from pretrain_ops.store.history import note_unchanged, receipt_path
from pretrain_ops.store.keys import key_of, key_of_bytes
from pretrain_ops.store.latest import is_overtaken, latest_build, mend_latest
from pretrain_ops.store.manifest import FORMAT_VERSION, NO_TOKENIZER, TokenizerFile
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.output_locks import publishing
from pretrain_ops.store.pins import read_hold
from pretrain_ops.store.shards import SIDECAR_VERSION
from pretrain_ops.store.unfinished_builds import forget_contents
from pretrain_ops.tracing.index_files import INDEX_VERSION

_KNOWN_TO_RECEIPTS = {
    *("build_sdist", "curate_corpus", "prepare_tokenizer", "split_corpus"),
    *("generate_tfrecords", "shuffle_records", "validate_records"),
}
"""A receipt says nothing of any other stage's inputs or files, so a spec that has one always runs its stages."""


class BuildResult(NamedTuple):
    published: PublishedBuild
    previous_build: str | None
    facts: BuildFacts


def build_whole(spec: Spec, is_experiment: bool) -> BuildResult:
    run = Run(spec, is_experiment, validates_early=True)
    with CommandRun(run, shows_status=True) as stages:
        # These two read files of their own, such as a blocklist, so they always run.
        curated = stages.make("documents", CuratedCorpus) if spec.curation_steps else None
        tokenizer = stages.make("tokenizer", TokenizerFile) if spec.tokenizer else NO_TOKENIZER
        stages.keep_gc_out()
        run.start_reading_corpus()
        run.listed = list_sources(spec, curated)
        inputs_key = None if is_experiment else _inputs_key(spec, tokenizer, curated, run.listed)
        if inputs_key and (unchanged := _confirm_unchanged(run, inputs_key)):
            keep_trained_tokenizer(spec, tokenizer)
            return unchanged

        with _collecting_findings() as said:
            stages.make("shards", SplitCorpus)  # This comes first, so that bad input leaves the fewest files behind.
            stages.finish()
        generated, published = run.take("records", GeneratedRecords), run.take("build", PublishedBuild)
        build, previous = Build(published.path), generated.causes.previous_build
        if not inputs_key or not published.is_latest or published.held_at:
            return BuildResult(published, previous, BuildFacts.of(build, build.manifest()))
        receipt = Receipt.of(generated.corpus.settled(spec), build, generated, inputs_key, list(dict.fromkeys(said)))
        files.write_unsynced(receipt_path(run.output, build), receipt.model_dump_json().encode())
        return BuildResult(published, previous, receipt.facts)


def _inputs_key(
    spec: Spec, tokenizer: TokenizerFile, curated: CuratedCorpus | None, listed: Mapping[str, Sequence[CorpusFile]]
) -> str | None:
    """Return a hash of all that the remaining stages depend on, or None if a change to it might not show."""
    stages = {stage.task_id: stage.version for stage in stages_for(spec) if isinstance(stage, BuildStage)}
    recipe = spec.with_recipe_settings(tokenizer.implied_settings).recipe
    others = list(map(current_fingerprint, recipe.other_inputs())) if isinstance(recipe, PreparesCorpus) else []
    shows_changes = all(others) and all(file.fingerprint for own in listed.values() for file in own)
    if not shows_changes or not stages.keys() <= _KNOWN_TO_RECEIPTS:
        return None
    listings = [
        key_of([(file.path, file.fingerprint, file.url, file.left_out) for file in own]) for own in listed.values()
    ]
    settings = [key_of_bytes(spec.model_dump_json().encode()), recipe.output_settings()]
    results = [tokenizer.model_dump(), curated and key_of_bytes(curated.model_dump_json().encode())]
    readers = [scans_folder(own) for own in spec.by_source().values()]
    formats = [FORMAT_VERSION, SIDECAR_VERSION, INDEX_VERSION, ORDER_VERSION, TABLE_VERSION]
    code = [VERSION, stages, formats, readers, record_versions(spec, tokenizer)]
    return key_of([listings, others, settings, results, code, files.fingerprint(purged_path(Output(spec.output)))])


def _confirm_unchanged(run: Run, inputs_key: str) -> BuildResult | None:
    """If this run would give the latest build again, note that in the build's history and return the build."""
    spec, output, read_at = run.spec, run.output, run.corpus_read_at
    assert read_at
    if read_hold(output) or not (build := mend_latest(output)):
        return None
    receipt = Receipt.load_if_sound(receipt_path(output, build))
    if not receipt or receipt.inputs_key != inputs_key or not receipt.still_holds(output, build):
        return None
    with publishing(output):
        if read_hold(output) or latest_build(output) != build or is_overtaken(output, read_at, spec.date):
            return None
        note_unchanged(output, build, settings_key(spec), read_at)
    # A run with the same inputs may have been killed before it removed these.
    forget_contents(output, build)
    release(output, receipt.claim)
    for level, text in receipt.findings:
        findings.log(level, "%s", text)
    shards = ShardCounts(total=receipt.shards, built=0, reused=receipt.shards)
    reasons = Causes(previous_build=build.id, changes=[]).reasons(shards)
    published = PublishedBuild(build_id=build.id, path=build.path, shards=shards, reasons=reasons)
    return BuildResult(published, build.id, receipt.facts)


@contextmanager
def _collecting_findings() -> Iterator[list[tuple[int, str]]]:
    said: list[tuple[int, str]] = []

    def note(record: logging.LogRecord) -> bool:
        said.append((record.levelno, record.getMessage()))
        return True

    findings.addFilter(note)
    try:
        yield said
    finally:
        findings.removeFilter(note)
