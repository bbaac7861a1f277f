"""Builds of up to 1 GB of text, with one worker and with two. Exits 1 if a target is missed. It writes up to 22 GB.

As a control, two unrelated builds with one worker each do half the text at the same time. They share no work and never
wait for each other, so their gain over one worker shows what the machine's second core is worth.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks import builds, corpora
from benchmarks.measure import MB
from benchmarks.tables import print_table

TWO_WORKERS = 1.8
"""How many times as fast as one, by the clock."""


class Case(NamedTuple):
    name: str
    share: float
    """The part of the text that each build gets."""
    workers: int
    builds: int = 1


CASES = QUARTER, ONE, TWO, CONTROL = (
    Case("1 worker", 0.25, 1),
    Case("1 worker", 1, 1),
    Case("2 workers", 1, 2),
    Case("2 builds at once", 0.5, 1, builds=2),
)


class Timing(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    system_seconds: float
    machine_seconds: float
    """The time that the machine's cores were busy with anything, such as sending files to the disk."""
    peak_bytes: int
    megabytes: float

    @property
    def speed(self) -> float:
        return self.megabytes / self.wall_seconds

    def cells(self) -> list[str]:
        user, system = self.cpu_seconds - self.system_seconds, self.system_seconds
        return [
            f"{self.megabytes:,.0f} MB",
            f"{self.wall_seconds:.1f}",
            *(f"{seconds / self.megabytes:.4f}" for seconds in (user, system)),
            *(f"{seconds / self.wall_seconds:.2f}" for seconds in (self.cpu_seconds, self.machine_seconds)),
            f"{self.peak_bytes / MB:.0f} MB",
        ]


def machine_seconds() -> float:
    user, nice, system, _, _, interrupts, soft_interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + interrupts + soft_interrupts) / os.sysconf("SC_CLK_TCK")


def run(case: Case, corpus: Path, size: int, tokenizer: Path, kind: str) -> Timing:
    blocks = {"runner": {"workers": case.workers}}
    with tempfile.TemporaryDirectory(dir=corpus.parent) as temporary, ThreadPoolExecutor(case.builds) as pool:
        folders = [Path(tempfile.mkdtemp(dir=temporary)) for _ in range(case.builds)]
        before = machine_seconds()
        costs = list(pool.map(lambda own: builds.build_in(own, corpus, tokenizer, {"kind": kind}, blocks), folders))
        return Timing(
            wall_seconds=max(cost.wall_seconds for cost in costs),
            cpu_seconds=sum(cost.cpu_seconds for cost in costs),
            system_seconds=sum(cost.system_seconds for cost in costs),
            machine_seconds=machine_seconds() - before,
            peak_bytes=max(cost.peak_bytes for cost in costs),
            megabytes=size * case.builds / MB,
        )


def judge(kind: str, timings: Mapping[Case, Timing]) -> bool:
    header = ["text", "wall seconds", "user s per MB", "system s per MB", "cores busy", "on the whole machine"]
    print_table([kind, *header, "largest process"], ([case.name, *each.cells()] for case, each in timings.items()))
    gain, control = (timings[case].speed / timings[ONE].speed for case in (TWO, CONTROL))
    growth = timings[ONE].peak_bytes / timings[QUARTER].peak_bytes
    print(f"Two workers are {gain:.2f} times as fast as one; the target is {TWO_WORKERS}.")
    print(f"Two unrelated builds at once are {control:.2f} times as fast as one worker.")
    print(f"Four times the text takes {growth:.2f} times the memory; the limit is {builds.MEMORY_GROWTH}.\n")
    return gain >= TWO_WORKERS and growth <= builds.MEMORY_GROWTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpora.add_text_flags(parser)
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--recipes", nargs="+", choices=["xlnet", "bert"], default=["xlnet", "bert"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    documents, met = corpora.read_documents(arguments.corpus), True
    with tempfile.TemporaryDirectory() as temporary:
        sample = Path(temporary, "sample.txt")
        corpora.write_sample(documents, sample, MB)
        folders = {case.share: Path(temporary, str(case.share)) for case in CASES}
        sizes = {share: corpora.write_copies(documents, folders[share], share * arguments.mb * MB) for share in folders}
        for kind in arguments.recipes:
            tokenizer = arguments.wordpiece if kind == "bert" else arguments.sentencepiece
            builds.build(sample, tokenizer, {"kind": kind})  # Compiles the kernels, if they are not cached.
            runs: dict[Case, list[Timing]] = {case: [] for case in CASES}
            for _ in range(arguments.repeats):  # In turns, so that a slow spell of the machine falls on all.
                for case, timings in runs.items():
                    timings.append(run(case, folders[case.share], sizes[case.share], tokenizer, kind))
            met &= judge(kind, {case: sorted(timings)[len(timings) // 2] for case, timings in runs.items()})
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
