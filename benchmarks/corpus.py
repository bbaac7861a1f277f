"""Reading and splitting a corpus in each format, start-up included. Exits 1 on a missed target."""

import argparse
import csv
import gzip
import io
import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow
import pyarrow.parquet

from benchmarks import corpora
from benchmarks.measure import MB, Cost, measure
from benchmarks.tables import print_table
from pretrain_ops.processes import usable_cores

# BERT needs no least number of tokens in a shard, so splitting never opens the tokenizer.
_SPLIT = """
import sys
from pretrain_ops.spec import load_spec
from pretrain_ops.pipeline.split.split_corpus import split_corpus
from pretrain_ops.store.manifest import TokenizerFile
split_corpus(load_spec(sys.argv[1]), TokenizerFile(name="", key="", vocab_size=0, special_ids={}))
"""


def texts_of(plain: bytes) -> list[str]:
    return plain.decode().split("\n\n")[:-1]


def gzipped_json_lines(plain: bytes) -> bytes:
    lines = (json.dumps({"id": number, "text": text}) + "\n" for number, text in enumerate(texts_of(plain)))
    return gzip.compress("".join(lines).encode(), 1)


def parquet(plain: bytes) -> bytes:
    pyarrow.parquet.write_table(pyarrow.table({"text": texts_of(plain)}), written := io.BytesIO())
    return written.getvalue()


def comma_separated(plain: bytes) -> bytes:
    csv.writer(written := io.StringIO()).writerows([("id", "text"), *enumerate(texts_of(plain))])
    return written.getvalue().encode()


class Case(NamedTuple):
    name: str
    convert: Callable[[bytes], bytes]
    target: int | None = None
    """In MB of text a CPU second."""
    settings: dict[str, Any] | None = None


CASES = [
    Case("plain text", bytes, target=100),
    Case("gzipped JSON Lines", gzipped_json_lines, target=30),
    Case("Parquet", parquet),
    Case("CSV", comma_separated),
    Case("plain text, sentences: split", bytes, settings={"sentences": "split"}),
]


def split(corpus: Path, workers: int, settings: dict[str, Any] | None = None) -> Cost:
    with tempfile.TemporaryDirectory(dir=corpus.parent) as folder:
        content = {
            "name": "benchmark",
            "corpus": {"paths": [str(corpus)], **(settings or {})},
            "tokenizer": {"path": "unused"},
            "recipe": {"kind": "bert"},
            "runner": {"workers": workers},
            "output": "out",
        }
        (spec := Path(folder, "spec.yaml")).write_text(json.dumps(content))
        return measure([sys.executable, "-c", _SPLIT, spec])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=Path("../shared/corpus/books"), help="a folder of .txt files")
    parser.add_argument("--megabytes", type=int, default=400)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only-targets", action="store_true", help="leave out the formats that have no target")
    arguments = parser.parse_args()
    documents = corpora.read_documents(arguments.corpus)

    rows, met, cores = [], True, usable_cores()
    with tempfile.TemporaryDirectory() as temporary:
        plain, converted = Path(temporary, "plain"), Path(temporary, "converted")
        size = corpora.write_copies(documents, plain, arguments.megabytes * MB)
        for case in (case for case in CASES if case.target or not arguments.only_targets):
            converted.mkdir()
            for path in plain.iterdir():
                (converted / path.stem).write_bytes(case.convert(path.read_bytes()))
            costs = [split(converted, cores, case.settings) for _ in range(arguments.repeats)]
            speed = size / MB / statistics.median(cost.cpu_seconds for cost in costs)
            busy = statistics.median(cost.cpu_seconds / cost.wall_seconds for cost in costs)
            peak = max(cost.peak_bytes for cost in costs)
            met &= speed >= (case.target or 0)
            rows.append([case.name, f"{speed:.0f}", case.target or "", f"{busy:.1f} of {cores}", f"{peak / MB:.0f} MB"])
            shutil.rmtree(converted)

    print(f"{size / MB:.0f} MB of text in {len(documents) * round(size / sum(map(len, documents))):,} documents")
    print_table(["corpus", "MB a CPU second", "target", "cores busy", "largest process"], rows)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
