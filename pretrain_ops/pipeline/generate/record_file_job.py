"""The base of the jobs that make one record file from others."""

from abc import abstractmethod

from pretrain_ops.runners.jobs import Job
from pretrain_ops.store.output import Output
from pretrain_ops.store.shards import Sidecar


class RecordFileJob(Job[Sidecar]):
    output: Output

    @property
    @abstractmethod
    def key(self) -> str:
        """The key under which the file is stored."""

    def still_holds(self, result: Sidecar) -> bool:
        return self.output.shards.find(self.key) is not None

    def counters(self, result: Sidecar) -> dict[str, int]:
        return {"files": 1, "records": result.records, "bytes": result.bytes}
