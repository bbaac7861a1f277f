"""Writing a build's report, whether it passed validation or not."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from pretrain_ops.containers import container_for
from pretrain_ops.errors import PretrainOpsError, ValidationError
from pretrain_ops.pipeline.quality_thresholds import dropped_problems
from pretrain_ops.progress import findings
from pretrain_ops.recipes import recipe_of
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.recipes.original_script import TrainerCall, flags_of_build
from pretrain_ops.report.accounting import describe_text, describe_tokens
from pretrain_ops.report.check import Check
from pretrain_ops.report.summary import REPORT_NAME, SUMMARY_NAME, Summary
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.history import Occasion, occasions_of
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.output import Output
from pretrain_ops.store.tally import Tally
from pretrain_ops.tokenization.loading import load_stored
from pretrain_ops.tracing.results import Diff

logger = logging.getLogger(__name__)

UNKNOWN, DROPPED, SIZE = "Unknown text", "Dropped inputs", "The corpus's size"


def log_accounts(recipe: Recipe, tally: Tally, counts: Mapping[str, int], is_curated: bool) -> None:
    if tally.text.characters:
        findings.info("%s", describe_text(tally.text, is_curated))
        findings.info("%s", describe_tokens(tally.text, counts, recipe))


def write_report(spec: Spec, manifest: Manifest, occasions: Sequence[Occasion]) -> None:
    """Write the report of a build that has passed, unless it has one and its history is unchanged."""
    output = Output(spec.output)
    build = output.build(manifest.build_id)
    if build.is_published() and _has_whole_report(build.path) and occasions == occasions_of(output, build):
        return
    flags = flags_of_build(
        spec.recipe, manifest, TrainerCall([], ".", complete=False), build.records_folder
    ).right_flags
    warnings = spec.recipe.input_warnings(manifest.tally)
    if flags and not build.has_records_folder(manifest):
        warnings.append("The trainer's flags name a folder that stays empty until a build has `copy_records: true`.")
    if flags and len(spec.corpus.weights) > 1 and not spec.shuffle and not container_for(spec.record_format).data_flags:
        warnings.append("The original trainer ignores the sources' weights unless the spec has `shuffle`.")
    _write(spec, build.path, manifest, _checks(spec, manifest, [], {}), warnings, flags, occasions)


def _has_whole_report(folder: str) -> bool:
    report = files.join(folder, REPORT_NAME)
    is_whole = files.is_file(report) and files.read_bytes(report).endswith(b"</html>\n")
    return is_whole and Summary.load_if_sound(files.join(folder, SUMMARY_NAME)) is not None


@contextmanager
def reporting_failure(
    spec: Spec, describe: Callable[[], Manifest], failed: Mapping[str, list[str]], is_experiment: bool
) -> Iterator[None]:
    """Write a report if validation fails.

    `describe` gives the manifest that the build would have had. It has no counts if the records were not sound.
    By then, `failed` has the problems of each check of a limit.
    """
    try:
        yield
    except ValidationError as error:
        try:
            manifest = describe()
            folder, checks = (
                Output(spec.output).failed(manifest.build_id),
                _checks(spec, manifest, error.problems or [str(error)], failed),
            )
            run = Occasion.of(manifest, is_experiment)
            _write(spec, folder, manifest, checks, spec.recipe.input_warnings(manifest.tally), [], [run])
        except (OSError, PretrainOpsError) as other:  # It must not hide the fault that matters.
            logger.warning("The failure's report could not be written: %s", other)
        else:
            error.args = (f"{error}\nThe report is {files.join(folder, REPORT_NAME)}",)
        raise


def _write(
    spec: Spec,
    folder: str,
    manifest: Manifest,
    checks: list[Check],
    warnings: list[str],
    flags: Sequence[str],
    occasions: Sequence[Occasion],
) -> None:
    from pretrain_ops.report.build_page import BuildPage
    from pretrain_ops.report.sampling import Sampler

    output = Output(spec.output)
    summary = Summary.of(manifest, ", ".join(check.name for check in checks if check.state == "failed") or None)
    tokenizer = load_stored(output.tokenizer_path(manifest.tokenizer.name), manifest.tokenizer.key)
    sampler = Sampler(
        recipe_of(manifest),
        tokenizer,
        manifest.files,
        lambda file: output.shards.path(file.key),
        manifest.record_format,
        manifest.tokenizer.special_ids,
    )
    checks = [check for check in checks if manifest.tokenizer.key or check.name != UNKNOWN]
    previous = _previous(output, manifest, occasions)
    diff = _changed_documents(output, previous.build_id, manifest) if previous else None
    page = BuildPage(manifest, summary, previous, checks, warnings, flags, sampler, occasions, diff)
    for name, content in ((REPORT_NAME, page.render()), (SUMMARY_NAME, summary.to_json())):
        files.write_unsynced(files.join(folder, name), content)


def _previous(output: Output, manifest: Manifest, occasions: Sequence[Occasion]) -> Summary | None:
    others = [
        each.previous_build for each in occasions if each.previous_build and each.previous_build != manifest.build_id
    ]
    try:
        return Summary.in_folder(output.build(others[-1]).path) if others else None
    except ValidationError as error:
        logger.warning("The report cannot compare with the previous build: %s", error)
        return None


def _changed_documents(output: Output, previous_id: str, manifest: Manifest) -> Diff | None:
    from pretrain_ops.tracing.build_index import BuildIndex, NoIndex
    from pretrain_ops.tracing.diff import diff_builds

    try:
        return diff_builds(BuildIndex(output.build(previous_id)), BuildIndex(output.build(manifest.build_id), manifest))
    except NoIndex:  # Audio, video and the first release's builds have none.
        return None
    except (PretrainOpsError, FileNotFoundError) as error:
        logger.warning("The report cannot compare its documents with the previous build's: %s", error)
        return None


def _checks(spec: Spec, manifest: Manifest, problems: list[str], failed: Mapping[str, list[str]]) -> list[Check]:
    summary, limits = Summary.of(manifest), spec.validation
    scope = " for each source" if spec.corpus.sources else ""
    dropped = Check.of(
        DROPPED,
        failed.get(DROPPED) or list(dropped_problems(manifest.tally, limits)),
        f"{summary.dropped:,} were dropped; the limit is {limits.max_dropped_rate * 100:g}%{scope}.",
    )
    if not manifest.counts:
        return [Check("Every record", "failed", problems), Check(UNKNOWN, "unchecked", []), dropped]
    records = Check(
        "Every record",
        "passed",
        [f"Checksums, each feature's type, length and range, the rules of {spec.recipe.kind}, and counts."],
    )
    rate, limit = manifest.tally.text.unknown_rate, limits.max_unknown_rate
    unknown = Check.of(
        UNKNOWN, failed.get(UNKNOWN, []), f"{rate:.3%} of the characters; the limit is {limit * 100:g}%{scope}."
    )
    shrunk = failed.get(SIZE, [])
    size = [Check(SIZE, "failed", shrunk)] if shrunk else []
    others = [problem for problem in problems if problem not in (*unknown.details, *dropped.details, *shrunk)]
    folder = Check.of("The build's folder", others, "No file is missing, and none is stray.")
    return [
        records,
        unknown,
        dropped,
        *size,
        Check(folder.name, "unchecked", []) if problems and not others else folder,
    ]
