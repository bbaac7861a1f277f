"""The loaders that `read_records` is compared with. Each holds the rows in its own format, and shuffles them.

Run as a module with a peer's name, a `.npz` file of rows and a folder, this prints the peer's rows a CPU second.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.rates import BATCH_SIZE, records_a_cpu_second

REQUIREMENTS = {
    "datasets": ("datasets==5.2.0", "multiprocess==0.70.19"),
    "Grain": (
        "grain==0.2.19",
        "array-record==0.10.0",
        "etils==1.15.0",
        "importlib-resources==7.1.0",
        "portpicker==1.6.0",
    ),
    "litdata": (
        *("litdata==0.2.78", "lightning-utilities==0.15.3", "obstore==0.12.1", "tifffile==2026.3.3"),
        *("boto3==1.45.11", "botocore==1.45.11", "jmespath==1.1.0", "s3transfer==0.19.5"),
    ),
}

Rows = dict[str, np.ndarray]


def _datasets(rows: Rows, folder: Path) -> Iterator[Any]:
    """Arrow lists of a fixed size, mapped into memory."""
    import datasets
    import pyarrow as pa

    datasets.disable_progress_bars()
    columns = {name: pa.FixedSizeListArray.from_arrays(each.ravel(), each.shape[1]) for name, each in rows.items()}
    datasets.Dataset(pa.table(columns)).save_to_disk(str(folder))
    dataset = datasets.load_from_disk(str(folder)).with_format("numpy")
    for epoch in count():
        yield from dataset.shuffle(epoch, keep_in_memory=True).iter(BATCH_SIZE, drop_last_batch=True)


def _grain(rows: Rows, folder: Path) -> Iterable[Any]:
    """Uncompressed ArrayRecord with a group for each record, which is the row's raw bytes. It uses no threads."""
    import grain
    from array_record.python.array_record_module import ArrayRecordWriter

    writer = ArrayRecordWriter(path := str(folder / "rows.array_record"), "group_size:1,uncompressed")
    for row in np.stack(list(rows.values()), axis=1):
        writer.write(row.tobytes())
    writer.close()
    shuffled = grain.MapDataset.source(grain.sources.ArrayRecordDataSource(path)).shuffle(seed=0).repeat()
    decoded = shuffled.map(lambda content: np.frombuffer(content, np.int32).reshape(len(rows), -1))
    return decoded.batch(BATCH_SIZE).to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))


def _litdata(rows: Rows, folder: Path) -> Iterator[Any]:
    """Chunks of tokens with its `TokensLoader`, which is its quickest. A row's features lie end to end."""
    import torch
    from litdata import StreamingDataLoader, StreamingDataset, TokensLoader
    from litdata.streaming import Cache

    torch.set_num_threads(1)
    joined = np.concatenate(list(rows.values()), axis=1)
    cache = Cache(str(folder), chunk_bytes="64MB", item_loader=TokensLoader())
    for index, row in enumerate(joined):
        cache[index] = torch.from_numpy(row)
    cache.done()
    cache.merge()
    dataset = StreamingDataset(str(folder), item_loader=TokensLoader(joined.shape[1]), shuffle=True, drop_last=True)
    loader = StreamingDataLoader(dataset, batch_size=BATCH_SIZE, drop_last=True)
    while True:
        yield from loader


_READERS: dict[str, Callable[[Rows, Path], Iterable[Any]]] = {
    "datasets": _datasets,
    "Grain": _grain,
    "litdata": _litdata,
}

if __name__ == "__main__":
    peer, rows_path, folder = sys.argv[1:]
    print(records_a_cpu_second(_READERS[peer](dict(np.load(rows_path)), Path(folder))))
