"""`pretrain-ops build` for XLNet, validation included, beside the peer and the earlier release.

Exits 1 if a target is missed.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks import builds, corpora, release
from benchmarks.measure import MB, Cost
from benchmarks.tables import print_table
from benchmarks.xlnet_peer import run_peer

TARGETS = {1: 60, 20: 200}
"""For a number of passes, how many times the peer's speed."""


def build(corpus: Path, tokenizer: Path, passes: int, environment: dict[str, str] | None = None) -> Cost:
    return builds.build(corpus, tokenizer, {"kind": "xlnet", "uncased": True, "num_passes": passes}, environment)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpora.add_text_flags(parser)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    documents, tokenizer = corpora.read_documents(arguments.corpus), arguments.sentencepiece.resolve()

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        sample_size = corpora.write_sample(documents, folder / "sample.txt", MB)
        size = corpora.write_copies(documents, folder / "corpus", 50 * MB)
        peer_flags = [f"--input_glob={folder}/sample.txt", f"--sp_path={tokenizer}", f"--save_dir={folder}/peer"]
        for environment in (None, release.environment()):
            build(folder / "sample.txt", tokenizer, 1, environment)  # Compiles the kernels, if they are not cached.

        # In turns, so that a slow spell of the machine falls on both sides.
        peer_runs: list[float] = []
        runs: dict[int, list[Cost]] = {passes: [] for passes in TARGETS}
        earlier: dict[int, list[float]] = {passes: [] for passes in TARGETS}
        for _ in range(arguments.repeats):
            peer_runs.append(run_peer([*peer_flags, "--uncased=True", "--num_core_per_host=1"]) / sample_size * MB)
            for passes in TARGETS:
                runs[passes].append(build(folder / "corpus", tokenizer, passes))
                earlier[passes].append(build(folder / "corpus", tokenizer, passes, release.environment()).cpu_seconds)

    peer = statistics.median(peer_runs)
    print(f"Peer: {peer:.2f} CPU s per MB and pass ({min(peer_runs):.2f} to {max(peer_runs):.2f})\n")
    met, rows = True, []
    for passes, costs in runs.items():
        seconds = statistics.median(cost.cpu_seconds for cost in costs)
        per_mb, peak = seconds / size * MB, max(cost.peak_bytes for cost in costs)
        ratio = peer * passes / per_mb
        earlier_seconds = statistics.median(earlier[passes])
        met &= ratio >= TARGETS[passes] and earlier_seconds / seconds >= release.SPEED_UP and peak < builds.MEMORY_LIMIT
        cells = [f"{size / MB:.0f} MB", passes, f"{seconds:.1f}", f"{per_mb:.3f}", f"{ratio:.0f}", TARGETS[passes]]
        beside = [f"{earlier_seconds / size * MB:.3f}", f"{earlier_seconds / seconds:.2f}"]
        rows.append([*cells, *beside, f"{peak / MB:.0f} MB"])
    header = ["text", "passes", "CPU s", "CPU s per MB", "times the peer", "target"]
    header += [release.VERSION, f"times {release.VERSION} (target {release.SPEED_UP})", "largest process"]
    print_table(header, rows)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
