"""Validating a build's records, and publishing the build if they pass."""

import logging
import time
from collections.abc import Mapping
from datetime import UTC, datetime

from pretrain_ops.errors import ValidationError
from pretrain_ops.pipeline.experiments import settings_key
from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
from pretrain_ops.pipeline.quality_thresholds import (
    describe_left_out,
    dropped_problems,
    unknown_problems,
)
from pretrain_ops.pipeline.record_checks import FileCheck, check_files
from pretrain_ops.pipeline.tokenizer.prepare_tokenizer import keep_trained_tokenizer
from pretrain_ops.pipeline.validate.corpus_size_check import shrink_baselines, shrink_problems
from pretrain_ops.pipeline.validate.folder_checks import folder_problems
from pretrain_ops.pipeline.validate.link_build_files import fill, wants_records_folder
from pretrain_ops.pipeline.validate.published_build import PublishedBuild
from pretrain_ops.pipeline.validate.source_summaries import CountsByKey, summarise_sources, total_counts
from pretrain_ops.pipeline.validate.write_report import (
    DROPPED,
    SIZE,
    UNKNOWN,
    log_accounts,
    reporting_failure,
    write_report,
)
from pretrain_ops.progress import findings
from pretrain_ops.recipes.protocols import noise_settings_of, record_order_of
from pretrain_ops.report.accounting import describe_source, epoch_shares
from pretrain_ops.retention.removal import contents_of
from pretrain_ops.runners import runner_for
from pretrain_ops.spec import Spec
from pretrain_ops.storage import store_for
from pretrain_ops.store import companions
from pretrain_ops.store.build_ids import identified
from pretrain_ops.store.claims import release
from pretrain_ops.store.history import occasions_after, publish, published_manifest
from pretrain_ops.store.latest import is_overtaken, latest_build, mend_latest
from pretrain_ops.store.manifest import Manifest, RecordFile, Shuffle
from pretrain_ops.store.output import Output
from pretrain_ops.store.output_locks import publishing
from pretrain_ops.store.pins import read_hold
from pretrain_ops.store.unfinished_builds import forget_contents

logger = logging.getLogger(__name__)


def validate_records(
    spec: Spec,
    generated: GeneratedRecords,
    *,
    is_experiment: bool = False,
    corpus_read_at: float | None = None,
    may_be_first: bool = False,
) -> PublishedBuild:
    """Read every record that has not been validated yet, and only then give the files their names in a build.

    `LATEST` stays where it is for a build of a corpus that was read before the latest one's, for an earlier date,
    for an experiment, and under a hold. With `may_be_first`, an experiment becomes the latest build of an empty output.
    """
    output, settings, read_at = Output(spec.output), settings_key(spec), corpus_read_at or time.time()
    mend_latest(output)
    baselines = shrink_baselines(spec, is_experiment, read_at)
    spec = generated.corpus.settled(spec)
    # First, so that a later change cannot pass for validated.
    fingerprints = output.shards.fingerprints(file.key for file in generated.stored_files)
    uncounted = identified(
        _describe(spec, generated, _located(generated.build_files, output, fingerprints)), spec.folder
    )
    build = output.build(uncounted.build_id)
    counts: CountsByKey = {}

    def describe() -> Manifest:
        total, sources = total_counts(generated.build_files, counts), summarise_sources(spec, generated, counts)
        return uncounted.model_copy(update={"counts": dict(total), "sources": sources})

    failed: dict[str, list[str]] = {}
    with reporting_failure(spec, describe, failed, is_experiment):
        counts = read_every_record(spec, generated, fingerprints)
        failed |= _exceeded_limits(spec, generated, counts, baselines)
        if problems := [problem for each in failed.values() for problem in each]:
            raise ValidationError("The records failed validation, and nothing was published.", problems)

        description = describe()
        manifest = published_manifest(output, build) or description
        if not build.is_published():
            contents_of(manifest, spec.recipe).note(output, build)
        fill(build, manifest, spec.recipe, output, wants_records_folder(spec) or build.has_records_folder(manifest))
        if problems := list(folder_problems(build, manifest, spec.recipe)):
            raise ValidationError(f"Build {build.id} failed validation:", problems)
    if generated.document_lists:
        generated.shard_list(spec).keep(build, output)
    occasions = occasions_after(output, description, is_experiment)
    write_report(spec, manifest, occasions)
    keep_trained_tokenizer(spec, manifest.tokenizer)
    with publishing(output):
        may_move = not is_experiment or (may_be_first and not latest_build(output))
        hold = read_hold(output)
        move_latest = may_move and not hold and not is_overtaken(output, read_at, spec.date)
        publish(output, description, settings, read_at, is_experiment, occasions)
        if move_latest:
            output.set_latest(build.id)
    forget_contents(output, build)
    if hold:
        logger.warning("%s", hold)
    elif not move_latest and not is_experiment:
        logger.info("The latest build is of a later date, or a later state of the corpus, than this run read.")
    release(output, generated.claim)
    logger.info("Validated and published %s%s", build.path, "" if move_latest else "; LATEST stays where it was")
    reasons = generated.causes.reasons(generated.shards)
    return PublishedBuild(
        build_id=build.id,
        path=build.path,
        shards=generated.shards,
        reasons=reasons,
        is_latest=move_latest or (hold is not None and hold.build_id == build.id),
        held_at=hold.build_id if hold else None,
    )


def _exceeded_limits(
    spec: Spec, generated: GeneratedRecords, counts: CountsByKey, baselines: Mapping[str, Manifest]
) -> dict[str, list[str]]:
    """Return the problems that each check finds. Its limit holds for each source, so that a large one hides nothing."""
    unknown, dropped = [], []
    for name, own in spec.by_source().items():
        tally, about = generated.sources[name].whole, own.corpus.about
        counted = total_counts((file for file in generated.files if file.source == name), counts)
        unknown += list(map(about, unknown_problems(counted, tally, spec.validation)))
        dropped += list(map(about, dropped_problems(tally, spec.validation)))
    inputs = {name: source.whole.inputs for name, source in generated.sources.items()}
    return {UNKNOWN: unknown, DROPPED: dropped, SIZE: list(shrink_problems(spec, generated.corpus, baselines, inputs))}


def read_every_record(
    spec: Spec, generated: GeneratedRecords, fingerprints: Mapping[str, str] | None = None
) -> CountsByKey:
    """Raise `ValidationError` if a file is damaged, say what is doubtful about the input, and return the counts."""
    counts, tally = check_new_files(spec, generated, fingerprints or {}), generated.tally
    if tally.filtered:
        findings.info(
            "Of %s inputs, these were filtered out: %s", f"{tally.inputs:,}", describe_left_out(tally.filtered)
        )
    if tally.dropped:
        findings.warning("Of %s inputs, these were dropped: %s", f"{tally.inputs:,}", describe_left_out(tally.dropped))
    for warning in spec.recipe.input_warnings(tally):
        findings.warning("%s", warning)
    for name, own in spec.by_source().items():
        # A weight is a share of the train split, so records in another split cannot fill it.
        splits = {file.split for file in generated.files if file.source == name and file.records}
        if not splits or (spec.corpus.weights and "train" not in splits):
            said = "The corpus gave no records, and nothing was published. Add input, or loosen any filter."
            raise ValidationError(own.corpus.about(said))
    log_accounts(spec.recipe, tally, total_counts(generated.files, counts), generated.corpus.funnel is not None)
    sources = summarise_sources(spec, generated, counts) if spec.corpus.sources else {}
    for name, share in epoch_shares(sources).items():
        findings.info("Source %s: %s", name, describe_source(sources[name], share))
    return counts


def check_new_files(spec: Spec, generated: GeneratedRecords, fingerprints: Mapping[str, str]) -> CountsByKey:
    store, tokenizer = Output(spec.output).shards, generated.corpus.tokenizer
    by_key = {file.key: file for file in generated.stored_files}
    known = store.find_validated(by_key, fingerprints)
    counts = {key: entry.counts for key, entry in known.items() if entry.checksum == by_key[key].checksum}
    # Hours may pass between two tasks. No build links to a new file yet, so only an edit can have changed its version.
    for key, version in generated.validated_versions.items():
        if companions.version(store.path(key)) != version:
            counts.pop(key, None)
    new = [file for key, file in by_key.items() if key not in counts]
    checks = [FileCheck.of(file, store.path(file.key), spec.recipe, tokenizer, spec.record_format) for file in new]
    checked = check_files(checks, runner_for(spec))
    sound = {}
    for file, verdict in zip(new, checked.verdicts, strict=True):
        if verdict.problem:
            store.forget(file.key)
        else:
            sound[file.key] = verdict.counts
    store.note_validated(sound, fingerprints)
    if checked.problems:
        raise ValidationError(
            "The records failed validation, and nothing was published. "
            "Build again, from generate_tfrecords on, to rewrite the damaged files.",
            checked.problems,
        )
    return counts | sound


def _located(record_files: list[RecordFile], output: Output, fingerprints: Mapping[str, str]) -> list[RecordFile]:
    """On an object store a second name costs a copy, so the manifest points at the store's objects."""
    if store_for(output.path).has_hard_links:
        return record_files
    store = output.shards
    return [
        file.model_copy(update={"url": store.path(file.key), "fingerprint": fingerprints.get(store.path(file.key))})
        for file in record_files
    ]


def _describe(spec: Spec, generated: GeneratedRecords, record_files: list[RecordFile]) -> Manifest:
    corpus = generated.corpus
    return Manifest(
        build_id="",
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        spec=spec.data_settings(),
        versions=generated.versions,
        inputs=corpus.inputs,
        other_inputs=corpus.other_inputs,
        skipped=corpus.skipped,
        shards=[shard.model_dump() for shard in corpus.shards],
        tokenizer=corpus.tokenizer,
        record_format=spec.record_format,
        features=[feature.description() for feature in spec.recipe.features(corpus.tokenizer.vocab_size)],
        layout=record_order_of(spec.recipe),
        noise=noise_settings_of(spec.recipe),
        counts={},
        tally=generated.tally,
        curation=corpus.funnel,
        dropped=generated.dropped,
        files=record_files,
        shuffle=Shuffle(seed=spec.shuffle.seed, shard_files=generated.files) if spec.shuffle else None,
        joined_from=generated.files if generated.joined and not spec.shuffle else [],
        previous_build=generated.causes.previous_build,
        reasons=generated.causes.reasons(generated.shards),
    )
