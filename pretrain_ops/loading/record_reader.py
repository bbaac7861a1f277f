"""Read any records of a split by their numbers, through its container."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from pretrain_ops.containers import container_for
from pretrain_ops.containers.base import Fetched, StoredFile
from pretrain_ops.containers.errors import UnreadableFile, UnreadableRecord
from pretrain_ops.containers.file_table import FileTable
from pretrain_ops.errors import ValidationError
from pretrain_ops.loading.order import Order, window_records
from pretrain_ops.loading.split import Split
from pretrain_ops.records.schema import Indices, Records, count_of
from pretrain_ops.storage import files, store_for
from pretrain_ops.storage.object_store import Item, Result

FETCH_BYTES = 40 << 20
"""One fetch takes about this much at most. A reader holds two."""
_RAMP = 8
"""The first fetch is one batch, so that it comes at once, and each is up to this many times the one before."""
_ADVICE = "Run `pretrain-ops build` to restore it."


class RecordReader:
    """Reads a split's records. It keeps no file or thread open between calls, so it may be forked or pickled."""

    def __init__(self, split: Split) -> None:
        self._split = split
        self._container = container_for(split.record_format)
        self._fetcher = self._container.fetcher(split.files, split.schema)
        self._most_records = max(FETCH_BYTES * split.records // int(FileTable.of(split.files).bytes.sum()), 1)

    def rows(self, numbers: Indices) -> Records:
        """Return these records, in this order. A number may repeat."""
        fetched, picks = self._fetch(numbers)
        with self._explaining_damage():
            return fetched(picks)

    def batches(self, order: Order, spans: Iterable[range]) -> Iterator[Records]:
        """Yield the records at each span of the order's positions. The spans must not be empty, and may never end."""

        def fetch(group: list[range]) -> tuple[list[range], Fetched, Indices]:
            positions = np.concatenate([np.arange(span.start, span.stop) for span in group])
            return group, *self._fetch(order.records_at(positions))

        groups = self._grouped(spans)
        has_latency = store_for(self._split.files[0].location).has_latency
        for group, fetched, picks in _prefetched(fetch, groups) if has_latency else map(fetch, groups):
            start = 0
            for span in group:
                with self._explaining_damage():
                    rows = fetched(picks[start : start + len(span)])
                start += len(span)
                yield rows
            del fetched  # Otherwise it would stay in memory during the next fetch.

    def _grouped(self, spans: Iterable[range]) -> Iterator[list[range]]:
        """Gather spans into fetches. These end where a window of the order does, so that its blocks are read whole."""
        window = window_records(self._split)
        most = min(window, self._most_records)
        group: list[range] = []
        size = limit = 0
        for span in spans:
            group.append(span)
            size += len(span)
            ends_window = span.stop % self._split.records % window < len(span)
            if size >= limit or (ends_window and 2 * size >= most):
                yield group
                group, size, limit = [], 0, min(max(limit, size) * _RAMP, most)
        if group:
            yield group

    def _fetch(self, numbers: Indices) -> tuple[Fetched, Indices]:
        distinct, picks = np.unique(numbers, return_inverse=True)
        places = np.searchsorted(self._split.starts, distinct, side="right") - 1
        with self._explaining_damage():
            return self._fetcher.fetch(places, distinct - self._split.starts[places]), picks

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except UnreadableFile as error:
            raise ValidationError(self._diagnosis(self._split.files[error.place], str(error))) from error

    def _diagnosis(self, file: StoredFile, symptom: str) -> str:
        """Return the message for a damaged file. A sequential read finds the cause more exactly than a ranged one."""
        try:
            with files.open_to_read(file.location) as opened:
                found = sum(map(count_of, self._container.of_file(file.location).read(opened, self._split.schema)))
        except UnreadableRecord as error:
            fault = self._container.check(file.location)
            return f"{file.location}: {fault}." if fault else f"{file.location}, {error}. {_ADVICE}"
        except FileNotFoundError:
            return f"{file.location} is missing. {_ADVICE}"
        if found != file.records:
            return f"{file.location} has {found:,} records, not {file.records:,}. {_ADVICE}"
        return f"{file.location}: {symptom}. {_ADVICE}"


def _prefetched(function: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
    """Map a function, and work on the next item in a thread while the caller uses a result."""
    pool = ThreadPoolExecutor(1, "prefetch")
    try:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 1:
                yield pending.popleft().result()
        if pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
