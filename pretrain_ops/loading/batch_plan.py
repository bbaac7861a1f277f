"""Which positions of the order make each of one reader's batches."""

from dataclasses import dataclass

from pretrain_ops.errors import InputError
from pretrain_ops.progress import plural

DEFAULT_BATCH_SIZE = 32


@dataclass(frozen=True)
class BatchPlan:
    """Every reader gets as many batches as every other, since a rank that runs out first would hang the rest.

    Reader `r` of `n` takes the `r`-th slice of each run of `n * batch_size` positions. An epoch's last run is divided
    evenly. If it has fewer records than there are readers, it is first joined to the run before.
    """

    records: int
    batch_size: int
    reader: int
    readers: int
    drop_remainder: bool
    keeps_rows: bool
    """Whether each row continues that of the batch before. Each reader then takes one stretch of the epoch."""

    def __post_init__(self) -> None:
        if not 0 <= self.reader < self.readers:
            raise InputError(
                f"shard is {(self.reader, self.readers)}, but must be (index, count), "
                "with an index from 0 to count - 1."
            )
        least = self.batch_size if self.keeps_rows or self.drop_remainder else 1
        if self.records < least * self.readers:
            raise InputError(
                f"The split has {plural(self.records, 'record')}, which is too few for "
                f"{plural(self.readers, 'reader')} to get {least} each. "
                "Use fewer readers or smaller batches."
            )

    @property
    def batches_in_epoch(self) -> int:
        runs, rest = divmod(self.records, self.readers * self.batch_size)
        return runs + (not self.drop_remainder and rest >= (1 if self.keeps_rows else self.readers))

    def positions(self, number: int) -> range:
        """Return the positions of a batch. Batches count from 0, and on through the epochs."""
        count = self.batches_in_epoch
        epoch, batch = divmod(number, count)
        if self.keeps_rows:
            # A written batch cannot be divided, so a stretch that would be short overlaps the next by one batch.
            first = self.reader * (self.records // self.batch_size) // self.readers
            start = epoch * self.records + (first + batch) * self.batch_size
            return range(start, start + self.batch_size)
        size = self.readers * self.batch_size
        start = epoch * self.records + batch * size
        if batch == count - 1 and not self.drop_remainder:
            size = self.records - batch * size
        return range(start + size * self.reader // self.readers, start + size * (self.reader + 1) // self.readers)
