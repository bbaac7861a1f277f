"""Check the arguments that all batch readers share, and produce the batches that they select."""

import itertools
import logging
import operator
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pretrain_ops.errors import InputError
from pretrain_ops.loading.batch_plan import DEFAULT_BATCH_SIZE, BatchPlan
from pretrain_ops.loading.noise import with_noise
from pretrain_ops.loading.open_split import OpenSplit
from pretrain_ops.loading.order import order_of
from pretrain_ops.loading.record_reader import RecordReader
from pretrain_ops.records.batches import Batch, as_batch

logger = logging.getLogger(__name__)

LARGEST_SEED = 2**31 - 1


class Selection:
    def __init__(
        self,
        path: str | os.PathLike[str],
        split: str,
        batch_size: int | None,
        shuffle: bool | None,
        seed: int,
        epochs: int | None,
        drop_remainder: bool,
        start_batch: int,
    ) -> None:
        batch_size = None if batch_size is None else whole_number("batch_size", batch_size, 1)
        seed = whole_number("seed", seed, 0, LARGEST_SEED)
        self.epochs = None if epochs is None else whole_number("epochs", epochs, 1)
        self.start_batch = whole_number("start_batch", start_batch, 0)
        self.seed = seed if (split == "train" if shuffle is None else shuffle) else None
        self.opened = OpenSplit(path, split)
        self.split, self._drop_remainder = self.opened.split, drop_remainder
        self.noise_seed = seed
        self.features = self.opened.noise.features if self.opened.noise else self.split.schema
        fixed = self.split.fixed_batch_size
        if fixed and batch_size not in (None, fixed):
            raise InputError(
                f"batch_size is {batch_size}, but these records were written in batches of {fixed}, in which each row "
                "continues the same row of the batch before. Leave batch_size out."
            )
        self.batch_size = fixed or batch_size or DEFAULT_BATCH_SIZE
        if self.split.sources and self.seed is None:
            logger.warning("shuffle=False gives each record once, in the files' order, so the weights do not apply.")

    def plan(self, shard: tuple[int, int]) -> BatchPlan:
        try:
            reader, readers = map(operator.index, shard)
        except (TypeError, ValueError):
            raise InputError(
                f"shard is {shard!r}, but must be this reader's rank and the number of readers, such as (0, 8)."
            ) from None
        keeps_rows = bool(self.split.fixed_batch_size)
        return BatchPlan(self.split.records, self.batch_size, reader, readers, self._drop_remainder, keeps_rows)

    def batches(self, plan: BatchPlan, start: int, step: int = 1, first_epoch: int = 0) -> Iterator[Batch]:
        """Yield every `step`-th batch from number `start` on, until `epochs` have passed since `first_epoch`."""
        numbers: Iterable[int] = itertools.count(start, step)
        if self.epochs is not None:
            numbers = range(start, (first_epoch + self.epochs) * plan.batches_in_epoch, step)
        order = order_of(self.split, self.seed)
        spans, own_spans = itertools.tee(map(plan.positions, numbers))
        for rows, span in zip(RecordReader(self.split).batches(order, spans), own_spans, strict=True):
            batch = as_batch(rows, self.split.schema)
            if noise := self.opened.noise:
                batch = with_noise(noise, batch, self.noise_seed, order, np.arange(span.start, span.stop))
            yield batch


def whole_number(name: str, value: Any, least: int, most: int | None = None) -> int:
    """Return an argument as an int, or refuse it."""
    if not hasattr(value, "__index__") or value < least or (most is not None and value > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name} is {value!r}, but must be a whole number {allowed}.")
    return operator.index(value)
