"""How near `plan` comes, and what a night with no change costs. Exits 1 if a target is missed."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import corpora
from benchmarks.measure import MB, Cost, measure
from benchmarks.tables import print_table

PLAN_ERROR = 0.25
QUIET_SECONDS = 2
FOR_MANY_FILES, FOR_MANY_SHARDS = (10, 300 * MB), (5, 500 * MB)
"""The most seconds and memory that a build with no change may take."""

Command = Callable[[str], Cost]


def project(folder: Path, corpus: Path, tokenizer: Path, recipe: dict[str, Any], shard_mb: float = 16) -> Command:
    content = {
        "name": "benchmark",
        "corpus": {"paths": [str(corpus.resolve())], "shard_mb": shard_mb, "documents": "blank_line"},
        "tokenizer": {"path": str(tokenizer.resolve())},
        "recipe": recipe,
        "output": "out",
    }
    (folder / "spec.yaml").write_text(json.dumps(content))
    program = Path(sys.executable).with_name("pretrain-ops")
    return lambda command: measure([program, command, "--json", folder / "spec.yaml"])


def plans(corpus: Path, tokenizers: dict[str, Path]) -> bool:
    rows, met = [], True
    for kind, tokenizer in tokenizers.items():
        with tempfile.TemporaryDirectory() as folder:
            run = project(Path(folder), corpus, tokenizer, {"kind": kind})
            estimate, build = json.loads(run("plan").output)["estimate"], run("build")
            train = json.loads(build.output)["splits"]["train"]
            size, quiet = sum(Path(path).stat().st_size for path in train["files"]), run("build")
        errors = estimate["records"] / train["records"] - 1, estimate["bytes"] / size - 1
        times = f"{estimate['seconds']:.1f} s, {build.wall_seconds:.1f} s", f"{quiet.wall_seconds:.2f} s"
        rows.append([kind, *(f"{error:+.1%}" for error in errors), *times])
        met &= max(map(abs, errors)) <= PLAN_ERROR and quiet.wall_seconds < QUIET_SECONDS
    print_table(["recipe", "plan's records", "plan's bytes", "planned and real time", "no change"], rows)
    return met


def many_files(lines: list[bytes], folder: Path, arguments: argparse.Namespace) -> bool:
    if not (corpus := folder / "corpus").exists():
        for number in range(arguments.count):
            path = corpus / str(number // 1000) / f"{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"%d. %b\n" % (number, lines[number % len(lines)]))
    run = project(folder, corpus, arguments.spiece, {"kind": "packed"})
    costs = _builds(run, folder, arguments.repeats)
    _print_costs(f"{sum(1 for _ in corpus.rglob('*.txt')):,} files", costs)
    return _is_within(costs["no change"], *FOR_MANY_FILES)


def many_shards(lines: list[bytes], folder: Path, arguments: argparse.Namespace) -> bool:
    if not (corpus := folder / "corpus").exists():
        corpora.write_copies([line + b"\n\n" for line in lines], corpus, arguments.count * 1100)
    run = project(folder, corpus, arguments.spiece, {"kind": "packed", "seq_len": 64}, 0.001)
    costs = _builds(run, folder, arguments.repeats)
    if arguments.with_gc:
        costs |= {"plan": run("plan"), "gc": run("gc")}
    _print_costs(f"{json.loads(costs['no change'].output)['shards']['total']:,} shards", costs)
    return _is_within(costs["no change"], *FOR_MANY_SHARDS)


def _builds(run: Command, folder: Path, repeats: int) -> dict[str, Cost]:
    first = "build on the kept output" if (folder / "out").exists() else "first build"
    costs = {first: run("build")}
    quiet = sorted((run("build") for _ in range(repeats)), key=lambda cost: cost.wall_seconds)
    return costs | {"no change": quiet[len(quiet) // 2]}


def _is_within(cost: Cost, seconds: float, peak_bytes: int) -> bool:
    print(f"The limits with no change are {seconds} s and {peak_bytes // MB} MB.\n")
    return cost.wall_seconds <= seconds and cost.peak_bytes <= peak_bytes


def _print_costs(title: str, costs: dict[str, Cost]) -> None:
    rows = (
        [name, f"{cost.wall_seconds:.1f}", f"{cost.cpu_seconds:.1f}", f"{cost.peak_bytes / MB:.0f} MB"]
        for name, cost in costs.items()
    )
    print_table([title, "seconds", "CPU seconds", "largest process"], rows)


def main() -> int:
    shared = Path("../shared")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=shared / "corpus/books", help="a folder of English .txt files")
    parser.add_argument("--spiece", type=Path, default=shared / "vocab/spiece-32k.model")
    parser.add_argument("--wordpiece", type=Path, default=shared / "vocab/bert-base-uncased-vocab.txt")
    parser.add_argument(
        "--cases", nargs="+", choices=("plans", "files", "shards"), default=("plans", "files", "shards")
    )
    parser.add_argument("--count", type=int, default=100_000, help="the number of files, and the fewest shards")
    parser.add_argument("--repeats", type=int, default=3, help="of the build with no change")
    parser.add_argument("--with-gc", action="store_true", help="also time `plan` and `gc` on the shards")
    parser.add_argument("--keep", type=Path, help="a folder that keeps those corpora and outputs for the next run")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The builds have their bytecode, as after `pip install`.
    lines = [line for text in corpora.read_documents(arguments.corpus) for line in text.splitlines() if line]
    met = True
    if "plans" in arguments.cases:
        met &= plans(
            arguments.corpus, {"xlnet": arguments.spiece, "bert": arguments.wordpiece, "packed": arguments.spiece}
        )
    for name, case in {"files": many_files, "shards": many_shards}.items():
        if name in arguments.cases:
            with tempfile.TemporaryDirectory() as temporary:
                met &= case(lines, Path(arguments.keep or temporary, name), arguments)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
