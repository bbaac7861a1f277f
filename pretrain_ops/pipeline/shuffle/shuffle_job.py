"""Writing one file of a shuffled epoch."""

import functools
from collections.abc import Iterator

from pretrain_ops.containers import container_for
from pretrain_ops.containers.errors import UnreadableFile
from pretrain_ops.errors import ValidationError
from pretrain_ops.loading.order import Order, order_of
from pretrain_ops.loading.record_reader import RecordReader
from pretrain_ops.pipeline.generate.record_file_job import RecordFileJob
from pretrain_ops.pipeline.shuffle.epoch import Epoch, epoch_path
from pretrain_ops.progress import report
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.output import Output
from pretrain_ops.store.shards import Chunk, Sidecar, stored_key

BYTES_AT_A_TIME = 1 << 20


class ShuffleJob(RecordFileJob):
    """Write the records at these positions of the epoch. The order is computed by index, so jobs are independent."""

    epoch_key: str
    suffix: str
    start: int
    end: int
    expected_bytes: int

    def __str__(self) -> str:
        return f"records {self.start:,} to {self.end:,} of the shuffled epoch"

    @property
    def key(self) -> str:
        return stored_key(key_of([self.epoch_key, self.start, self.end]), self.suffix)

    def warm_up(self) -> None:
        epoch, _, _ = _open(self.output, self.epoch_key)
        container_for(epoch.record_format).load(epoch.features)

    def __call__(self) -> Sidecar:
        store, (epoch, _, _) = self.output.shards, _open(self.output, self.epoch_key)
        chunks = container_for(epoch.record_format).indexed(self._encode(), store.path(self.key))
        try:
            return store.find(self.key) or store.put(self.key, chunks)
        except ValidationError as error:
            # No build has this input, so nothing else would find that it must be written again.
            if isinstance(error.__cause__, UnreadableFile):
                store.forget(epoch.inputs[error.__cause__.place].key)
            raise

    def _encode(self) -> Iterator[Chunk]:
        epoch, order, reader = _open(self.output, self.epoch_key)
        step = max(BYTES_AT_A_TIME * (self.end - self.start) // self.expected_bytes, 1)
        spans = (range(at, min(at + step, self.end)) for at in range(self.start, self.end, step))
        container = container_for(epoch.record_format).of_file(self.output.shards.path(self.key))
        for content, records in container.write(reader.batches(order, spans), epoch.features):
            report(read=len(content), written=len(content))
            yield content, records

    @property
    def size(self) -> int:
        return self.expected_bytes


@functools.lru_cache(maxsize=1)
def _open(output: Output, epoch_key: str) -> tuple[Epoch, Order, RecordReader]:
    """A worker does this once for all its jobs, since an epoch may have 100,000 inputs."""
    epoch = Epoch.load(epoch_path(output, epoch_key))
    split = epoch.split_in(output)
    return epoch, order_of(split, epoch.seed), RecordReader(split)
