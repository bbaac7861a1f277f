"""The result of `validate_records`. It stands apart so that a task can name it without loading the kernels."""

from pretrain_ops.pipeline.generate.shard_counts import ShardCounts
from pretrain_ops.store.stored import Stored


class PublishedBuild(Stored):
    build_id: str
    path: str
    shards: ShardCounts
    reasons: list[str]
    is_latest: bool = True
    held_at: str | None = None
    """The build at which a rollback holds `LATEST`."""
