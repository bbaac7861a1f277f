"""`build`, and the summary with which it ends."""

import shlex
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.cli.spec_arguments import check_spec, sets_experiment, spec_of
from pretrain_ops.pipeline.command_run import CommandRun
from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
from pretrain_ops.pipeline.split.split_corpus import SplitCorpus
from pretrain_ops.pipeline.stage import Run
from pretrain_ops.pipeline.stages import STAGES
from pretrain_ops.pipeline.validate.published_build import PublishedBuild
from pretrain_ops.progress import format_size, plural
from pretrain_ops.report.summary import REPORT_NAME
from pretrain_ops.retention.collect import tidy_up
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.output import Build


def build(arguments: Namespace) -> Outcome:
    spec = spec_of(arguments)
    check_spec(spec)
    is_experiment = sets_experiment(arguments, spec)
    run = Run(spec, is_experiment, validates_early=True)
    with CommandRun(run, shows_status=True) as stages:
        stages.make("shards", SplitCorpus)  # This comes first, so that bad input leaves the fewest files behind.
        stages.finish()
        generated, published = run.take("records", GeneratedRecords), run.take("build", PublishedBuild)
        manifest = Build(published.path).manifest()
        is_new = published.build_id != generated.causes.previous_build
        lines = [
            _headline(published, is_new, is_experiment),
            *_facts(Build(published.path), manifest),
            *_next_commands(arguments, spec, published),
        ]
        details = published.model_dump() | {"is_experiment": is_experiment} | _contents(Build(published.path), manifest)
    supersedes = is_new and published.is_latest
    tidy_up(spec, STAGES, published.build_id, supersedes_commands=supersedes, is_experiment=is_experiment)
    return Outcome("\n".join(lines), details)


def _headline(published: PublishedBuild, is_new: bool, is_experiment: bool) -> str:
    state = "is ready" if is_new or published.shards.built else "is already up to date"
    headline = f"Build {published.build_id} {state}."
    if published.is_latest:
        return headline
    if is_experiment:
        return f"{headline} --set made it an experiment, so LATEST stays where it was."
    if published.held_at:
        return f"{headline} A rollback holds LATEST at {published.held_at} until you run `pretrain-ops promote`."
    return f"{headline} LATEST stays at a build of a newer corpus."


def _facts(build: Build, manifest: Manifest) -> Iterator[str]:
    records: Counter[str] = Counter()
    for file in manifest.files:
        records[file.split] += file.records
    splits = ", ".join(f"{count:,} {split}" for split, count in records.items())
    size = format_size(sum(file.bytes for file in manifest.files))
    place = build.records_folder if build.has_records_folder(manifest) else f"listed in {build.manifest_path}"
    yield f"  Records:  {splits} ({size} in {plural(len(manifest.files), 'file')})"
    yield f"  Files:    {place}"
    yield f"  Left out: {_left_out(build, manifest)}"
    yield f"  Report:   {files.join(build.path, REPORT_NAME)}"


def _left_out(build: Build, manifest: Manifest) -> str:
    tally = manifest.tally
    count = f"{tally.inputs - tally.kept:,}" if tally.kept < tally.inputs else "none"
    said = f"{count} of {plural(tally.inputs, 'document')}"
    if manifest.dropped:
        said += f", listed with the reasons in {files.join(build.path, 'dropped')}"
    if skipped := sum(each.count for each in manifest.skipped.values()):
        said += f"; also {plural(skipped, 'skipped file')}, which the report names"
    return said


def _next_commands(arguments: Namespace, spec: Spec, published: PublishedBuild) -> Iterator[str]:
    yield f"To see a few records: {shlex.join(['pretrain-ops', 'inspect', published.path])}"
    if not spec.training:
        return
    # The overrides are not repeated, since they may hold secrets and this text may reach a log.
    train = ["pretrain-ops", "train", arguments.spec, *([] if published.is_latest else ["--build", published.build_id])]
    yield f"To train on them:     {shlex.join(train)}{' (with the same --set)' * bool(arguments.set)}"


def _contents(build: Build, manifest: Manifest) -> dict[str, Any]:
    splits: dict[str, dict[str, Any]] = {}
    for file, path in zip(manifest.files, build.record_paths(manifest), strict=True):
        split = splits.setdefault(file.split, {"records": 0, "files": []})
        split["records"] += file.records
        split["files"].append(path)
    shown = {"documents", "tokens", "records", "files"}
    sources = {name: source.model_dump(include=shown) for name, source in manifest.sources.items()}
    return {"splits": splits, "sources": sources}
