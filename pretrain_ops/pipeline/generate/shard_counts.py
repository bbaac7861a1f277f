"""How many shards a run built and reused. Every Airflow task imports this, so it must stay light."""

from pretrain_ops.runners.remote.supervision import supervisor
from pretrain_ops.store.stored import Stored


class ShardCounts(Stored):
    total: int
    built: int
    reused: int

    def with_awaited_job(self) -> "ShardCounts":
        """Count an awaited Dataflow job's shards as built. A task that goes on after it finds them in the store."""
        parent = supervisor.get()
        built = max(self.built, parent.awaited.size if parent and parent.awaited else 0)
        return ShardCounts(total=self.total, built=built, reused=self.total - built)
