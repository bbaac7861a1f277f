"""Run the stages for a drop-in command, in a work folder that is removed once the output files are in place."""

import logging
import resource
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from pretrain_ops.cli.drop_in.script import Script, resolved
from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.documents.listing import find_files
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.command_run import CommandRun
from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
from pretrain_ops.pipeline.quality_thresholds import rate_problems
from pretrain_ops.pipeline.split.split_corpus import SplitCorpus
from pretrain_ops.pipeline.stage import Run
from pretrain_ops.pipeline.validate.source_summaries import total_counts
from pretrain_ops.pipeline.validate.validate_records import read_every_record
from pretrain_ops.runners import check_runner
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files, store_for
from pretrain_ops.storage.leases import Busy
from pretrain_ops.store.keys import key_of

logger = logging.getLogger(__name__)


def write_records(script: Script, spec: Spec) -> Outcome:
    check_runner(spec)
    _refuse_settings_of_builds(spec)
    outputs = script.outputs(spec)
    _check_outputs(spec, outputs)
    # The folder is named after the outputs, so that the next run resumes one that was interrupted.
    work_folder = files.join(files.parent(outputs[0]), f".pretrain-ops-{key_of(outputs)[:16]}")
    spec = spec.model_copy(update={"output": work_folder})
    with _locking_outputs(outputs), _removed_unless_resumable(work_folder):
        generated = _generate(script, spec)
        counts = total_counts(generated.files, read_every_record(spec, generated))
        for problem in rate_problems(counts, generated.tally, spec.validation):
            logger.warning(
                "The records are written, but `pretrain-ops build` would fail validation on them: %s", problem
            )
        written = script.place(spec, generated)

    splits: dict[str, dict[str, Any]] = {split: {"records": 0, "files": paths} for split, paths in written.items()}
    for file in generated.files:
        splits[file.split if len(splits) > 1 else next(iter(splits))]["records"] += file.records
    lines = (
        f"{name}: {split['records']:,} records in {len(split['files']):,} files, starting with {split['files'][0]}"
        if len(split["files"]) > 1
        else f"{name}: {split['records']:,} records in {split['files'][0]}"
        for name, split in splits.items()
    )
    return Outcome("\n".join(lines), {"splits": splits, "shards": generated.shards.model_dump()})


def _refuse_settings_of_builds(spec: Spec) -> None:
    """Refuse what `--set` can add but the scripts' files cannot hold."""
    is_set = {
        "corpus.validation_fraction": spec.corpus.validation_fraction,
        "shuffle": spec.shuffle,
        "record_format": spec.record_format_key(),
    }
    if key := next((key for key, value in is_set.items() if value), None):
        raise InputError(
            f"{key} needs a build, and this command only writes the script's files. "
            "Save the output of --print-spec to a file, and run `pretrain-ops build` on it."
        )


def _generate(script: Script, spec: Spec) -> GeneratedRecords:
    with CommandRun(Run(spec)) as stages:
        corpus = stages.make("shards", SplitCorpus)
        if len(corpus.shards) > 1:
            logger.warning(
                "The input is larger than one shard (corpus.shard_mb is %g), so it is built as %d shards. %s",
                *(spec.corpus.shard_mb, len(corpus.shards), script.sharding_note),
            )
        return stages.make("records", GeneratedRecords)


def _check_outputs(spec: Spec, outputs: Sequence[str]) -> None:
    inputs = [str(spec.tokenizer_path), *(file.path for file in find_files(spec.corpus.paths, spec.output))]
    real_inputs = set(map(resolved, inputs))
    for output in outputs:
        if resolved(output) in real_inputs:
            raise InputError(f"{output} is both an input and an output, and would be overwritten. Write elsewhere.")


@contextmanager
def _locking_outputs(outputs: Sequence[str]) -> Iterator[None]:
    # Each output takes two descriptors, and a thousand outputs are not unusual.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = soft + 2 * len(outputs)
    if soft != resource.RLIM_INFINITY:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard)
        )
    with ExitStack() as locks:
        for output in sorted(outputs):
            try:
                locks.enter_context(
                    files.lock(files.join(files.parent(output), f".{key_of(files.base_name(output))}.lock"))
                )
            except Busy as error:
                raise InputError(
                    f"Another run is writing {output}. One run takes all the files, and uses every core: "
                    "give it a glob or a comma list, rather than starting several."
                ) from error
        yield


@contextmanager
def _removed_unless_resumable(work_folder: str) -> Iterator[None]:
    finished = False
    try:
        yield
        finished = True
    finally:
        if files.exists(work_folder) and (finished or not files.exists(files.join(work_folder, "store", "records"))):
            store_for(work_folder).remove_folder(work_folder)
