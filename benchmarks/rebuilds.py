"""How near `plan` comes, and what a night with no change costs. Exits 1 if a target is missed."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import corpora
from benchmarks.measure import MB, Cost, measure
from benchmarks.tables import print_table

PLAN_ERROR = 0.25
QUIET_SECONDS, QUIET_SECONDS_FOR_MANY_FILES = 2, 10
MANY = 100_000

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


def many_files(lines: list[bytes], tokenizer: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(MANY):
            path = Path(folder, "corpus", str(number // 1000), f"{number}.txt")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"%d. %b\n" % (number, lines[number % len(lines)]))
        run = project(Path(folder), Path(folder, "corpus"), tokenizer, {"kind": "packed"})
        costs = {"first build": run("build"), "no change": run("build")}
    _print_costs(f"{MANY:,} files", costs)
    return costs["no change"].wall_seconds < QUIET_SECONDS_FOR_MANY_FILES


def many_shards(lines: list[bytes], tokenizer: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        corpora.write_copies([line + b"\n\n" for line in lines], Path(folder, "corpus"), MANY * 1100)
        run = project(Path(folder), Path(folder, "corpus"), tokenizer, {"kind": "packed", "seq_len": 64}, 0.001)
        costs = {"plan": run("plan"), "first build": run("build"), "no change": run("build"), "gc": run("gc")}
    _print_costs(f"{json.loads(costs['plan'].output)['shards']['total']:,} shards", costs)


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
    arguments = parser.parse_args()
    lines = [line for text in corpora.read_documents(arguments.corpus) for line in text.splitlines() if line]
    met = True
    if "plans" in arguments.cases:
        met &= plans(
            arguments.corpus, {"xlnet": arguments.spiece, "bert": arguments.wordpiece, "packed": arguments.spiece}
        )
    if "files" in arguments.cases:
        met &= many_files(lines, arguments.spiece)
    if "shards" in arguments.cases:
        many_shards(lines, arguments.spiece)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
