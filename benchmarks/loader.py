"""`read_records` on shuffled rows of 2,048, beside other loaders and at any size. Exits 1 on a missed target."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

import pretrain_ops
from benchmarks import builds, corpora, loader_peers, peers
from benchmarks.measure import MB, ROOT, measure
from benchmarks.tables import print_table
from pretrain_ops.store.output import Build, Output

LENGTH = 2048
TOKENS_TARGET = 100_000_000
MEMORY_LIMIT = 300 * MB
RESUME_SECONDS = 1.0
FILE_COUNTS = (1_000, 100_000)

_READ = """
import sys, time
from benchmarks.rates import records_a_cpu_second
from pretrain_ops import read_records

shard = (0, int(sys.argv[2]))
rate = records_a_cpu_second(read_records(sys.argv[1], epochs=None, shard=shard))
started = time.process_time()
next(read_records(sys.argv[1], epochs=None, shard=shard, start_batch=10_000_000))
print(rate, time.process_time() - started)
"""


def read(build: Build, readers: int = 1) -> tuple[float, float, int]:
    """Return a new process's tokens a CPU second, its CPU seconds to resume at batch 10,000,000, and its memory."""
    cost = measure([sys.executable, "-c", _READ, build.path, str(readers)], {"PYTHONPATH": str(ROOT)})
    rate, resuming = map(float, cost.output.split())
    return rate * LENGTH, resuming, cost.peak_bytes


def enlarged(build: Build, output: Output, count: int) -> Build:
    """Return a build whose manifest lists the same stored files again and again, with a shard for each."""
    manifest, large = build.manifest(), output.build(f"{count:016x}")
    files = [manifest.files[place % len(manifest.files)] for place in range(count)]
    changes = {
        "files": [file.model_copy(update={"url": output.shards.path(file.key)}) for file in files],
        "shards": [manifest.shards[file.shard] for file in files],
    }
    Path(large.path).mkdir()
    Path(large.manifest_path).write_bytes(manifest.model_copy(update=changes).to_json())
    return large


def save_rows(build: Build, folder: Path) -> list[Path]:
    """Save the rows for the peers as int32: once with every feature, and once with the token ids alone."""
    batches = list(pretrain_ops.read_records(build.path, batch_size=1024, shuffle=False))
    rows = {name: np.concatenate([batch[name] for batch in batches], dtype=np.int32) for name in batches[0]}
    np.savez(folder / "features.npz", **rows)
    np.savez(folder / "ids.npz", input_ids=rows["input_ids"])
    return [folder / "features.npz", folder / "ids.npz"]


def peer_rate(peer: str, rows: Path) -> float:
    with tempfile.TemporaryDirectory(dir=rows.parent) as folder:
        cost = peers.run_module(loader_peers.__name__, [peer, str(rows), folder], *loader_peers.REQUIREMENTS[peer])
    return float(cost.output.split()[-1]) * LENGTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpora.add_text_flags(parser)
    parser.add_argument("--megabytes", type=int, default=200, help="the size of the text")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        corpora.write_copies(corpora.read_documents(arguments.corpus), folder / "text", arguments.megabytes * MB)
        build = builds.kept_build(
            folder / "text", arguments.sentencepiece, {"kind": "packed", "seq_len": LENGTH}, folder
        )
        saved = save_rows(build, folder)
        rounds = [
            [read(build)[0], *(peer_rate(peer, rows) for peer in loader_peers.REQUIREMENTS for rows in saved)]
            for _ in range(arguments.repeats)
        ]
        ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
        sizes = [build, *(enlarged(build, Output(str(folder / "out")), count) for count in FILE_COUNTS)]
        scaling = [(each.manifest().files, readers, *read(each, readers)) for each in sizes for readers in (1, 8)]

    pairs = zip(loader_peers.REQUIREMENTS, theirs[::2], theirs[1::2], strict=True)
    print_table(
        ["loader", "million tokens a CPU second", "with the token ids alone"],
        [
            ["read_records", f"{ours / 1e6:.0f}", ""],
            *([name, f"{a / 1e6:.0f}", f"{b / 1e6:.0f}"] for name, a, b in pairs),
        ],
    )
    print_table(
        ["files", "GB", "readers", "million tokens a CPU second", "seconds to resume", "largest process, MB"],
        (
            [
                *(f"{len(files):,}", f"{sum(file.bytes for file in files) / 1e9:,.1f}", readers),
                *(f"{rate / 1e6:.0f}", f"{resuming:.2f}", peak // MB),
            ]
            for files, readers, rate, resuming, peak in scaling
        ),
    )
    is_fast = ours >= max(TOKENS_TARGET, *theirs[::2])
    scales = all(resuming < RESUME_SECONDS and peak < MEMORY_LIMIT for *_, resuming, peak in scaling)
    return 0 if is_fast and scales else 1


if __name__ == "__main__":
    sys.exit(main())
