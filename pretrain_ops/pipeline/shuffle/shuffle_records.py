"""Writing the files of a shuffled epoch that the store lacks."""

import logging
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pretrain_ops.containers import container_for
from pretrain_ops.errors import InputError
from pretrain_ops.loading.order import FileOrder
from pretrain_ops.loading.split import Split
from pretrain_ops.pipeline.generate.estimate import disk_shortage
from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords, file_name
from pretrain_ops.pipeline.shuffle.epoch import Epoch, epoch_path
from pretrain_ops.pipeline.shuffle.shuffle_job import ShuffleJob
from pretrain_ops.pipeline.validate.source_summaries import summarise_sources
from pretrain_ops.pipeline.validate.validate_records import check_new_files
from pretrain_ops.progress import format_size, plural
from pretrain_ops.recipes.base import Part
from pretrain_ops.runners import runner_for
from pretrain_ops.runners.jobs import Work
from pretrain_ops.runners.remote.supervision import supervisor
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.claims import Claim, release
from pretrain_ops.store.manifest import ALL_SHARDS, RecordFile
from pretrain_ops.store.output import Output
from pretrain_ops.store.shards import Sidecar

logger = logging.getLogger(__name__)


def shuffle_records(spec: Spec, generated: GeneratedRecords, version: int) -> GeneratedRecords:
    """Write the first epoch that a reader with the spec's seed would get from the unshuffled files."""
    spec, output = generated.corpus.settled(spec), Output(spec.output)
    if not (inputs := [file for file in generated.files if file.split == "train" and file.records]):
        return generated  # Validation says why there is nothing to train on.
    # Weights are shares of tokens, which validation counts.
    keys = [file.key for file in generated.stored_files]
    sources = summarise_sources(spec, generated, check_new_files(spec, generated, output.shards.fingerprints(keys)))
    epoch = Epoch.of(spec, inputs, sources, generated.corpus.tokenizer.vocab_size, version)
    epoch_key, split = epoch.key(), epoch.split_in(output)
    total_bytes, suffix = sum(file.bytes for file in inputs), container_for(spec.record_format).suffix

    planned: list[RecordFile | ShuffleJob] = []
    for start, end, whole_input in _whole_files(split, epoch.seed) if split.fixed_batch_size else _even_files(split):
        size = total_bytes * (end - start) // split.records
        job = ShuffleJob(output=output, epoch_key=epoch_key, suffix=suffix, start=start, end=end, expected_bytes=size)
        planned.append(job if whole_input is None else inputs[whole_input])
    jobs = [each for each in planned if isinstance(each, ShuffleJob)]

    claimed = [*keys, *generated.document_lists, epoch_key, *(job.key for job in jobs)]
    claim = Claim(records=claimed, by_task=supervisor.get() is not None)
    claim.make(output, epoch_key)
    release(output, generated.claim)
    sidecars = _write(spec, epoch, jobs)

    shuffled = []
    for index, each in enumerate(planned):
        name = file_name(spec, Part("train", 0, epoch.seed), index, len(planned))
        if isinstance(each, ShuffleJob):
            facts = sidecars[each.key].file_facts()
            facts |= {"key": each.key, "seed": epoch.seed, "source": "", "shard": ALL_SHARDS}
            each = RecordFile(name=name, split="train", pass_id=0, **facts)
        shuffled.append(each.model_copy(update={"name": name, "pass_id": 0}))
    return generated.model_copy(update={"shuffled": shuffled, "claim": epoch_key})


def _even_files(split: Split) -> Iterator[tuple[int, int, None]]:
    """Divide the epoch into as many files as the split had, so that `shard_mb` still decides their size.

    A format that wants few files gets them at its own size.
    """
    count = len(split.files)
    if typical_bytes := container_for(split.record_format).joined_bytes:
        count = min(count, math.ceil(sum(file.bytes for file in split.files) / typical_bytes))
    edges = (split.records * number // count for number in range(count + 1))
    return ((start, end, None) for start, end in pairwise(edges))


def _whole_files(split: Split, seed: int) -> Iterator[tuple[int, int, int | None]]:
    """Yield a file for each run of one input's batches. If the run is that whole input, it needs no copy."""
    firsts, lengths = FileOrder(split, seed).runs_of(epoch=0)
    places, ends = np.searchsorted(split.starts, firsts, side="right") - 1, np.cumsum(lengths)
    for place, length, end in zip(places.tolist(), lengths.tolist(), ends.tolist(), strict=True):
        yield end - length, end, place if length == split.files[place].records else None


def _write(spec: Spec, epoch: Epoch, jobs: Sequence[ShuffleJob]) -> dict[str, Sidecar]:
    output = Output(spec.output)
    sidecars = output.shards.find_all(job.key for job in jobs)
    if missing := [job for job in jobs if job.key not in sidecars]:
        if shortage := disk_shortage(spec, sum(job.size for job in missing)):
            raise InputError(shortage)
        epoch_key = missing[0].epoch_key
        files.write_if_different(epoch_path(output, epoch_key), epoch.model_dump_json().encode())
        written = runner_for(spec).run(Work("Shuffling", "files", missing, step="shuffle", key=epoch_key))
        sidecars |= {job.key: sidecar for job, sidecar in zip(missing, written, strict=True)}
    size = format_size(sum(sidecars[job.key].bytes for job in missing))
    logger.info(
        "Shuffled one epoch: %s written, %s, and %d reused",
        plural(len(missing), "file"),
        size,
        len(jobs) - len(missing),
    )
    return sidecars
