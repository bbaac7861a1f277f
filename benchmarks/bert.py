"""`pretrain-ops build` for BERT, validation included, beside the peer and the earlier release.

Exits 1 if a target is missed.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import builds, corpora, release, scripts
from benchmarks.bert_peer import run_peer
from benchmarks.measure import MB
from benchmarks.tables import print_table

TARGET, OTHER_SCRIPTS_TARGET = 50, 25
"""How many times the peer's speed."""
LONG = {"max_seq_length": 512, "max_predictions_per_seq": 77}


class Case(NamedTuple):
    name: str
    documents: list[bytes]
    vocabulary: Path
    flags: dict[str, Any]
    target: int = TARGET
    beside_release: bool = True


def compare(case: Case, repeats: int) -> tuple[list[object], bool]:
    recipe, ours, peer, earlier = {"kind": "bert", **case.flags}, [], [], []
    with tempfile.TemporaryDirectory() as temporary:
        sample, corpus = Path(temporary, "sample.txt"), Path(temporary, "corpus")
        sample_size = corpora.write_sample(case.documents, sample, MB)
        size = corpora.write_copies(case.documents, corpus, 50 * MB)
        flags = {**case.flags, "input_file": sample, "vocab_file": case.vocabulary, "output_file": f"{temporary}/peer"}
        builds.build(sample, case.vocabulary, recipe)  # Compiles the kernels, if they are not cached.
        if case.beside_release:
            builds.build(sample, case.vocabulary, recipe, release.environment())
        for _ in range(repeats):  # In turns, so that a slow spell of the machine falls on both sides.
            peer.append(run_peer([f"--{name}={value}" for name, value in flags.items()]) / sample_size * MB)
            ours.append(builds.build(corpus, case.vocabulary, recipe))
            if case.beside_release:
                earlier.append(builds.build(corpus, case.vocabulary, recipe, release.environment()).cpu_seconds)
    per_mb = statistics.median(cost.cpu_seconds for cost in ours) / size * MB
    ratio, peak = statistics.median(peer) / per_mb, max(cost.peak_bytes for cost in ours)
    cells = [f"{size / MB:.0f} MB", f"{statistics.median(peer):.2f}", f"{per_mb:.3f}", f"{ratio:.0f}", case.target]
    met, beside = ratio >= case.target and peak < builds.MEMORY_LIMIT, ["", ""]
    if earlier:
        earlier_per_mb = statistics.median(earlier) / size * MB
        met &= earlier_per_mb / per_mb >= release.SPEED_UP
        beside = [f"{earlier_per_mb:.3f}", f"{earlier_per_mb / per_mb:.2f}"]
    return [case.name, *cells, *beside, f"{peak / MB:.0f} MB"], met


def peak_memory(case: Case, least_bytes: int) -> tuple[int, int]:
    with tempfile.TemporaryDirectory() as temporary:
        size = corpora.write_copies(case.documents, Path(temporary, "corpus"), least_bytes)
        return size, builds.build(Path(temporary, "corpus"), case.vocabulary, {"kind": "bert"}).peak_bytes


def main() -> int:
    multilingual = corpora.SHARED / "vocab/bert-base-multilingual-cased-vocab.txt"
    parser = argparse.ArgumentParser(description=__doc__)
    corpora.add_text_flags(parser)
    parser.add_argument("--multilingual", type=Path, default=multilingual)
    parser.add_argument("--scripts", nargs="*", choices=scripts.NAMES, default=scripts.NAMES, help="beside English")
    parser.add_argument("--repeats", type=int, default=3, help="for English; the other scripts are measured once")
    arguments = parser.parse_args()
    english = corpora.read_documents(arguments.corpus)
    short = Case("English, length 128", english, arguments.wordpiece, {})
    long = Case("English, length 512", english, arguments.wordpiece, LONG)

    results = [compare(case, arguments.repeats) for case in (short, long)]
    for name in arguments.scripts:
        documents = scripts.rewrite(english, name, arguments.multilingual)
        cased = {"do_lower_case": False}
        case = Case(f"{name}, 128", documents, arguments.multilingual, cased, OTHER_SCRIPTS_TARGET, False)
        results.append(compare(case, 1))
    header = ["text", "size", "peer's CPU s per MB", "ours", "times the peer", "target"]
    header += [release.VERSION, f"times {release.VERSION} (target {release.SPEED_UP})", "largest process"]
    print_table(header, (cells for cells, _ in results))

    peaks = [peak_memory(short, size * MB) for size in (40, 200)]
    print_table(["corpus", "largest process"], ([f"{size / MB:.0f} MB" for size in each] for each in peaks))
    growth = peaks[1][1] / peaks[0][1]
    print(f"Memory grew by {growth - 1:.0%}; the limit is {builds.MEMORY_GROWTH - 1:.0%}.")
    return 0 if growth <= builds.MEMORY_GROWTH and all(met for _, met in results) else 1


if __name__ == "__main__":
    sys.exit(main())
