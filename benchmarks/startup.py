"""How long a user waits for `--help`, for a build of 1 MB and for the first one. Exits 1 if a target is missed."""

import argparse
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import builds, corpora, release
from benchmarks.measure import MB, measure
from benchmarks.tables import print_table

HELP_SECONDS, BUILD_SECONDS = 0.3, 3
COMPILING_SHARE = 1 / 3
"""The most that compiling may take, of the earlier release's time for it."""


def compiling_seconds(sample: Path, tokenizer: Path, kind: str, environment: dict[str, str]) -> float:
    """Return the CPU seconds that a build with an empty kernel cache takes more than the next one."""
    with tempfile.TemporaryDirectory() as cache:
        variables = {**environment, "NUMBA_CACHE_DIR": cache}
        first, second = (builds.build(sample, tokenizer, {"kind": kind}, variables) for _ in range(2))
    return first.cpu_seconds - second.cpu_seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpora.add_text_flags(parser)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    tokenizers = {"xlnet": arguments.sentencepiece, "bert": arguments.wordpiece, "packed": arguments.sentencepiece}

    rows, first_builds, met = [], [], True
    with tempfile.TemporaryDirectory() as temporary:
        sample = Path(temporary, "sample.txt")
        corpora.write_sample(corpora.read_documents(arguments.corpus), sample, MB)
        cases = [("`--help`", partial(measure, [builds.PROGRAM, "--help"]), HELP_SECONDS)]
        for kind, tokenizer in tokenizers.items():
            cases.append((f"{kind}, 1 MB", partial(builds.build, sample, tokenizer, {"kind": kind}), BUILD_SECONDS))
        for name, run, target in cases:
            run()  # Compiles the kernels, if they are not cached.
            seconds = statistics.median(run().wall_seconds for _ in range(arguments.repeats))
            rows.append([name, f"{seconds:.2f}", target])
            met &= seconds <= target
        for kind in ("xlnet", "bert"):
            ours, earlier = (
                compiling_seconds(sample, tokenizers[kind], kind, each) for each in ({}, release.environment())
            )
            first_builds.append([kind, f"{ours:.1f}", f"{earlier:.1f}", f"{ours / earlier:.2f}"])
            met &= ours / earlier <= COMPILING_SHARE
    print_table(["command", "wall seconds", "target"], rows)
    print_table(
        ["first build", "CPU s compiling", release.VERSION, f"share (limit {COMPILING_SHARE:.2f})"], first_builds
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
