"""`build`, and the summary with which it ends."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.cli.spec_arguments import check_spec, sets_experiment, spec_of
from pretrain_ops.pipeline.stages import STAGES
from pretrain_ops.pipeline.validate.build_facts import BuildFacts
from pretrain_ops.pipeline.validate.published_build import PublishedBuild
from pretrain_ops.pipeline.whole_build import build_whole
from pretrain_ops.progress import format_size, plural
from pretrain_ops.report.summary import REPORT_NAME
from pretrain_ops.retention.collect import tidy_up
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.output import Build


def build(arguments: Namespace) -> Outcome:
    spec = spec_of(arguments)
    check_spec(spec)
    is_experiment = sets_experiment(arguments, spec)
    published, previous_build, facts = build_whole(spec, is_experiment)
    is_new = published.build_id != previous_build
    lines = [
        _headline(published, is_new, is_experiment),
        *_facts(Build(published.path), facts),
        *_next_commands(arguments, spec, published),
    ]
    shown: dict[str, Any] = {"splits": True, "sources": {"__all__": {"documents", "tokens", "records", "files"}}}
    details = published.model_dump() | {"is_experiment": is_experiment} | facts.model_dump(include=shown)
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


def _facts(build: Build, facts: BuildFacts) -> Iterator[str]:
    splits = ", ".join(f"{split.records:,} {name}" for name, split in facts.splits.items())
    count = sum(len(split.files) for split in facts.splits.values())
    place = build.records_folder if facts.has_records_folder else f"listed in {build.manifest_path}"
    yield f"  Records:  {splits} ({format_size(facts.bytes)} in {plural(count, 'file')})"
    yield f"  Files:    {place}"
    yield f"  Left out: {_left_out(build, facts)}"
    yield f"  Report:   {files.join(build.path, REPORT_NAME)}"


def _left_out(build: Build, facts: BuildFacts) -> str:
    count = f"{facts.documents_left_out:,}" if facts.documents_left_out else "none"
    said = f"{count} of {plural(facts.documents, 'document')}"
    if facts.has_dropped_table:
        said += f", listed with the reasons in {files.join(build.path, 'dropped')}"
    if facts.skipped_files:
        said += f"; also {plural(facts.skipped_files, 'skipped file')}, which the report names"
    return said


def _next_commands(arguments: Namespace, spec: Spec, published: PublishedBuild) -> Iterator[str]:
    yield f"To see a few records: {shlex.join(['pretrain-ops', 'inspect', published.path])}"
    if not spec.training:
        return
    # The overrides are not repeated, since they may hold secrets and this text may reach a log.
    train = ["pretrain-ops", "train", arguments.spec, *([] if published.is_latest else ["--build", published.build_id])]
    yield f"To train on them:     {shlex.join(train)}{' (with the same --set)' * bool(arguments.set)}"
