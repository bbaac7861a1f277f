"""Estimating what a shuffle adds to a build."""

from pretrain_ops.pipeline.experiments import experiment_build
from pretrain_ops.pipeline.generate.estimate import Estimate
from pretrain_ops.pipeline.generate.missing_records import Survey
from pretrain_ops.recipes.protocols import record_order_of
from pretrain_ops.spec import Spec
from pretrain_ops.store.history import published_manifest
from pretrain_ops.store.output import Output


def shuffle_bytes(spec: Spec, survey: Survey, estimate: Estimate) -> int:
    """Return about how much the shuffle would write. Records that are mixed by file are linked, and not copied."""
    if not spec.shuffle or "batch_size" in record_order_of(spec.recipe) or _is_stored(spec, survey):
        return 0
    shards = zip(survey.corpus.shards, survey.parts_by_shard, strict=True)
    train = sum(shard.size for shard, parts in shards if any(part.split == "train" for part in parts.values()))
    return estimate.bytes * train // sum(shard.size for shard in survey.corpus.shards)


def _is_stored(spec: Spec, survey: Survey) -> bool:
    output, build = Output(spec.output), experiment_build(spec)
    manifest = published_manifest(output, build) if build else None
    if not manifest or {file.key for file in manifest.shard_files} != set(survey.keys):
        return False
    keys = {file.key for file in manifest.files}
    return output.shards.find_all(keys).keys() == keys
