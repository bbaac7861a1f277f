"""Estimating a build's records, bytes and time, from the store's files and from a sample of the rest.

The sample is 1% of the text, from 2 to about 32 MiB. The time is for this machine's cores, and leaves out reading the
corpus.
"""

import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass

from pretrain_ops.containers import container_for
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.generate.missing_records import Survey
from pretrain_ops.pipeline.generate.shard_job import ShardJob
from pretrain_ops.pipeline.generate.unpack_media import unpack_again
from pretrain_ops.pipeline.split.split_corpus import SplitCorpus
from pretrain_ops.processes import usable_cores
from pretrain_ops.progress import LOADING, format_size, still_working
from pretrain_ops.recipes.base import Recipe, ShardTooSmall, rows_to_check
from pretrain_ops.recipes.origins import Origins
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files, store_for
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored
from pretrain_ops.store.tally import Tally

SECONDS_TO_START = 1.0
TRIAL_BYTES_IN_MEMORY = 1 << 26
MOST_GROWTH = 200
"""Bytes of records for a byte of input and one repeat. Short texts padded to 512 tokens reach about a third of it."""


class Estimate(Stored):
    records: int
    bytes: int
    new_bytes: int
    """The bytes that are not in the store yet."""
    seconds: float
    """The time for the remaining work, with `workers` on cores like this machine's."""
    workers: int


@dataclass
class _Trial:
    """One repeat of the recipe on the sample."""

    input_bytes: int = 0
    records: int = 0
    bytes: int = 0
    seconds_preparing: float = 0
    seconds_on_records: float = 0


def estimate_build(spec: Spec, survey: Survey) -> Estimate:
    kept = [survey.sidecars[key] for parts in survey.parts_by_shard for key in parts if key in survey.sidecars]
    records = new_bytes = seconds = 0.0
    for source, recipe in survey.corpus.recipes(spec).items():
        if missing := [index for index in survey.missing if survey.corpus.shards[index].source == source]:
            trial = _try_on_sample(spec, recipe, survey.corpus, source)
            preparing = sum(survey.corpus.shards[index].size for index in missing) / trial.input_bytes
            writing = _input_to_write(recipe, survey, missing) / trial.input_bytes
            records, new_bytes = records + trial.records * writing, new_bytes + trial.bytes * writing
            seconds += preparing * trial.seconds_preparing + writing * trial.seconds_on_records
    workers = min(getattr(spec.runner, "workers", None) or usable_cores(), max(1, len(survey.missing)))
    total = sum(sidecar.bytes for sidecar in kept) + round(new_bytes)
    return Estimate(
        records=sum(sidecar.records for sidecar in kept) + round(records),
        bytes=total,
        new_bytes=round(new_bytes) + min(total, _most_to_join(spec, survey)),
        seconds=round(SECONDS_TO_START + seconds / workers, 1),
        workers=workers,
    )


def _most_to_join(spec: Spec, survey: Survey) -> int:
    """Each missing shard is in a joined file that is written again. A shuffle has an estimate of its own."""
    if spec.shuffle or len(survey.parts_by_shard) == 1:
        return 0
    return len(survey.missing) * (container_for(spec.record_format).joined_bytes or 0)


def check_disk(spec: Spec, survey: Survey) -> None:
    """Raise an error if the records will not fit on the disk. The sample is tried only if there is any doubt."""
    free = free_bytes(spec)
    doubtful = free is not None and free < MOST_GROWTH * _input_to_write(spec.recipe, survey, survey.missing)
    if doubtful and (shortage := disk_shortage(spec, estimate_build(spec, survey).new_bytes)):
        raise InputError(shortage)


def free_bytes(spec: Spec) -> int | None:
    """Return the free space of the output's disk, or None if it is not checked."""
    return store_for(spec.output).free_bytes(spec.output) if spec.validation.check_disk else None


def disk_shortage(spec: Spec, new_bytes: int) -> str | None:
    free = free_bytes(spec)
    if free is None or new_bytes <= free:
        return None
    lower = f", lower recipe.{spec.recipe.repeat_setting}" if spec.recipe.repeat_setting else ""
    return (
        f"The build would write about {format_size(new_bytes)}, but the disk of {spec.output} has "
        f"{format_size(free)} free. Free some space (`pretrain-ops gc` removes old builds){lower}, or name another "
        "output. If the disk compresses or grows, set validation.check_disk to false."
    )


def _input_to_write(recipe: Recipe, survey: Survey, indices: Iterable[int]) -> float:
    """Return the bytes of input left to process. Each counts once for every repeat that it still lacks."""
    shards, parts = survey.corpus.shards, survey.parts_by_shard
    repeats: int = getattr(recipe, recipe.repeat_setting) if recipe.repeat_setting else 1
    return repeats * sum(shards[at].size * len(survey.missing[at]) / len(parts[at]) for at in indices)


def _try_on_sample(spec: Spec, recipe: Recipe, corpus: SplitCorpus, source: str) -> _Trial:
    sample, trial = [shard for shard in corpus.sample if shard.source == source], _Trial()
    once = recipe.model_copy(update={recipe.repeat_setting: 1} if recipe.repeat_setting else {})
    unpack_again(spec, corpus, sample)
    with still_working("Trying the recipe on a sample"):
        for shard in sample:
            job = ShardJob(
                index=0,
                shard=shard,
                parts={},
                recipe=once,
                record_format=spec.record_format,
                tokenizer=corpus.tokenizer,
                output=Output(spec.output),
            )
            _try(job, trial)
    return trial


def _try(job: ShardJob, trial: _Trial) -> None:
    with still_working(LOADING):
        job.warm_up()
    container, schema = container_for(job.record_format), job.recipe.features(job.tokenizer.vocab_size)
    checkers = {part: job.recipe.row_checker(job.tokenizer.special_ids) for part in job.recipe.parts(job.shard.content)}
    started = time.process_time()
    prepared, _ = job.prepare()
    prepared_at = time.process_time()
    for part, checker in checkers.items():
        with tempfile.SpooledTemporaryFile(TRIAL_BYTES_IN_MEMORY) as file, tempfile.TemporaryDirectory() as folder:
            location = files.join(folder, f"trial{container.suffix}")
            try:
                for content, records in job.encode(prepared, part, Tally(), Origins(), location):
                    trial.records, trial.bytes = trial.records + records, trial.bytes + file.write(content)
            except ShardTooSmall:
                continue  # No records, which is the estimate. If a real shard gives none, the build says so.
            file.seek(0)
            for rows in container.of_file(location).read(file, schema):
                checker.check(rows_to_check(rows, schema))  # For its time. The build's validation gives the verdict.
    trial.input_bytes += job.size
    trial.seconds_preparing += prepared_at - started
    trial.seconds_on_records += time.process_time() - prepared_at
