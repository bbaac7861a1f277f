"""`pretrain-ops validate`: check records that already lie somewhere, ours or an original script's."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from pretrain_ops.containers.compressed_copies import SUFFIXES
from pretrain_ops.containers.tfrecord.compression import compression_fault, holds_compressed_records
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.quality_thresholds import rate_problems
from pretrain_ops.pipeline.record_checks import FileCheck, Findings, check_files
from pretrain_ops.pipeline.validate.folder_checks import folder_problems
from pretrain_ops.recipes import recipe_of, script_recipes
from pretrain_ops.recipes.original_script import FlagReport, TrainerCall, flags_of_build
from pretrain_ops.runners.jobs import Runner
from pretrain_ops.spec.model import ValidationSettings
from pretrain_ops.storage import files
from pretrain_ops.store.output import Build, find_build
from pretrain_ops.store.tally import Tally


@dataclass(frozen=True)
class Audit:
    path: str
    problems: list[str]
    trainer_flags: list[str]
    files: int
    records: int


def audit(path: str, trainer_arguments: Sequence[str], runner: Runner) -> Audit:
    """Check the records, and any trainer's arguments against them. A flag that is left out has its default."""
    path = files.absolute(path)
    # On an object store, a build's records folder may be no more than a name.
    if not files.exists(path) and not (
        files.base_name(path) == "tfrecords" and Build(files.parent(path)).is_published()
    ):
        raise InputError(f"{path} does not exist. Give a build, an output folder, or what an original script wrote.")
    build = find_build(path)
    call = TrainerCall(trainer_arguments, os.getcwd(), complete=bool(trainer_arguments))
    return _audit_build(build, call, runner) if build else _audit_script_output(path, call, runner)


def _audit_build(build: Build, call: TrainerCall, runner: Runner) -> Audit:
    manifest = build.manifest()
    recipe = recipe_of(manifest)
    flags = flags_of_build(recipe, manifest, call, build.records_folder)
    if not build.has_records_folder(manifest):
        no_folder = (
            f"{build.records_folder} is empty, because the build did not copy its records there: "
            "build with `copy_records: true` before pointing a trainer at it"
        )
        flags = FlagReport([*flags.problems, no_folder] if call.arguments else [], [])
    if call.arguments and len(manifest.weights) > 1 and not manifest.shuffle:
        ignored = "the trainer would ignore the sources' weights: build with `shuffle: {seed: 0}`"
        flags = FlagReport([*flags.problems, ignored], [])
    places = zip(manifest.files, build.record_paths(manifest), strict=True)
    checks = [FileCheck.of(file, path, recipe, manifest.tokenizer, manifest.record_format) for file, path in places]
    findings = check_files(checks, runner)
    for check, verdict in zip(checks, findings.verdicts, strict=True):
        if verdict.problem:
            files.mark_damaged(check.path)
    rates = rate_problems(findings.counts, manifest.tally, ValidationSettings(**manifest.spec["validation"]))
    return _result(build.path, flags, findings, [*rates, *folder_problems(build, manifest, recipe)])


def _audit_script_output(path: str, call: TrainerCall, runner: Runner) -> Audit:
    for recipe in script_recipes():
        outputs, problems = recipe.find_script_output(path)
        if outputs or problems:
            break
    checked = {files.join(output.folder, name) for output in outputs for name in output.records}
    problems += _compressed_files(path, checked)
    if not outputs and not problems:
        raise InputError(
            f"{path} holds no published build (no LATEST or manifest.json) and no original script's records. "
            "Give a build, an output folder after `pretrain-ops build`, or the script's save_dir."
        )
    checks = [
        FileCheck(
            path=files.join(output.folder, name),
            recipe=output.recipe,
            vocab_size=output.vocab_size,
            special_ids={},
            records=records,
        )
        for output in outputs
        for name, records in output.records.items()
    ]
    # A folder may hold the files of several settings. The trainer reads only those that its flags match.
    reports = (output.recipe.compare_flags(call, output.folder, output.unknown_settings) for output in outputs)
    flags = min(reports, key=lambda report: len(report.problems), default=FlagReport([], []))
    findings = check_files(checks, runner)
    return _result(path, flags, findings, [*problems, *rate_problems(findings.counts, Tally(), ValidationSettings())])


def _compressed_files(path: str, checked: set[str]) -> list[str]:
    """Name the record files that no recipe could recognise, because they are compressed."""
    folders = path, files.join(path, "tfrecords")
    places = [path, *(files.join(folder, name) for folder in folders for name in files.list_names(folder))]
    named = checked | {place + suffix for place in checked if not files.is_file(place) for suffix in SUFFIXES}
    unchecked = (place for place in places if place not in named and files.is_file(place))
    return [f"{place}: {compression_fault(place)}" for place in unchecked if holds_compressed_records(place)]


def _result(path: str, flags: FlagReport, findings: Findings, other_problems: list[str]) -> Audit:
    problems = [*flags.problems, *findings.problems, *other_problems]
    return Audit(path, problems, flags.right_flags, len(findings.verdicts), findings.counts["records"])
