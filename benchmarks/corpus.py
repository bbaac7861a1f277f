"""Times reading and splitting a corpus in each format, start-up included. It exits 1 on a missed target."""

import argparse
import csv
import gzip
import io
import itertools
import json
import math
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow
import pyarrow.parquet
from fastwarc.warc import ArchiveIterator, WarcRecordType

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
_WET_HEADERS = """WARC/1.0
WARC-Type: conversion
WARC-Target-URI: https://example.org/pages/{number}
WARC-Date: 2024-05-18T01:58:10Z
WARC-Record-ID: <urn:uuid:{number:036}>
WARC-Refers-To: <urn:uuid:{number:036}>
WARC-Block-Digest: sha1:{number:032}
Content-Type: text/plain
Content-Length: {length}

"""
MOST_GROWTH = 1.2
"""Memory counts as flat if ten times the input takes no more than this many times as much."""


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


def gzipped_wet(plain: bytes) -> bytes:
    """As in Common Crawl, each record has eight headers and is compressed by itself."""
    records = []
    for number, text in enumerate(plain.split(b"\n\n")[:-1]):
        headers = _WET_HEADERS.format(number=number, length=len(text)).replace("\n", "\r\n")
        records.append(gzip.compress(headers.encode() + text + b"\r\n\r\n", 6))
    return b"".join(records)


def html_bytes(crawl: Path) -> int:
    with crawl.open("rb") as file:
        return sum(len(record.reader.read()) for record in ArchiveIterator(file, WarcRecordType.response))


class Case(NamedTuple):
    name: str
    convert: Callable[[bytes], bytes]
    target: int | None = None
    """The target is in MB of text a CPU second."""
    settings: dict[str, Any] | None = None


CASES = [
    Case("plain text", bytes, target=100),
    Case("gzipped JSON Lines", gzipped_json_lines, target=30),
    Case("gzipped WET", gzipped_wet, target=80),
    Case("Parquet", parquet),
    Case("CSV", comma_separated),
    Case("plain text, sentences: split", bytes, settings={"sentences": "split"}),
]
WARC, WARC_FILES = Case("gzipped WARC, in MB of HTML", bytes, target=15), 8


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


def speed_row(case: Case, corpus: Path, size: int, repeats: int) -> tuple[list[object], bool]:
    cores = usable_cores()
    costs = [split(corpus, cores, case.settings) for _ in range(repeats)]
    speed = size / MB / statistics.median(cost.cpu_seconds for cost in costs)
    busy = statistics.median(cost.cpu_seconds / cost.wall_seconds for cost in costs)
    peak = max(cost.peak_bytes for cost in costs)
    row = [case.name, f"{speed:.0f}", case.target or "", f"{busy:.1f} of {cores}", f"{peak / MB:.0f} MB"]
    return row, speed >= (case.target or 0)


def memory_row(name: str, content: bytes, size: int, folder: Path) -> tuple[list[object], bool]:
    """Read one file of `content` repeated, and one of ten times as much. The first fills several shards."""
    copies, peaks = math.ceil(40 * MB / size), []
    for count in (copies, 10 * copies):
        with (path := folder / "repeated").open("wb") as file:
            file.writelines(itertools.repeat(content, count))
        peaks.append(split(path, workers=1).peak_bytes)
    row: list[object] = [name, f"{copies * size / MB:.0f} MB", *(f"{peak / MB:.0f} MB" for peak in peaks)]
    return row, peaks[1] <= MOST_GROWTH * peaks[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=corpora.SHARED / "corpus/books", help="a folder of .txt files")
    crawl = corpora.SHARED / "corpus/crawl/dolma-sample-0000.warc.gz"
    parser.add_argument("--crawl", type=Path, default=crawl, help="a gzipped WARC file of HTML pages")
    parser.add_argument("--megabytes", type=int, default=400)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only-targets", action="store_true", help="leave out memory, and formats without a target")
    arguments = parser.parse_args()
    documents = corpora.read_documents(arguments.corpus)
    pages, page_bytes = arguments.crawl.read_bytes(), html_bytes(arguments.crawl)

    speeds, peaks = [], []
    with tempfile.TemporaryDirectory() as temporary:
        plain, converted = Path(temporary, "plain"), Path(temporary, "converted")
        size = corpora.write_copies(documents, plain, arguments.megabytes * MB)
        for case in (case for case in CASES if case.target or not arguments.only_targets):
            converted.mkdir()
            for path in plain.iterdir():
                (converted / path.stem).write_bytes(case.convert(path.read_bytes()))
            speeds.append(speed_row(case, converted, size, arguments.repeats))
            shutil.rmtree(converted)

        converted.mkdir()
        copies = math.ceil(size / 4 / WARC_FILES / page_bytes)
        for number in range(WARC_FILES):
            (converted / f"{number}.warc.gz").write_bytes(pages * copies)
        speeds.append(speed_row(WARC, converted, WARC_FILES * copies * page_bytes, arguments.repeats))
        if not arguments.only_targets:
            text = b"".join(documents)
            peaks.append(memory_row("gzipped JSON Lines", gzipped_json_lines(text), len(text), converted))
            peaks.append(memory_row("gzipped WET", gzipped_wet(text), len(text), converted))
            peaks.append(memory_row(WARC.name, pages, page_bytes, converted))

    print(f"{size / MB:.0f} MB of text in {len(documents) * round(size / sum(map(len, documents))):,} documents")
    print_table(["corpus", "MB a CPU second", "target", "cores busy", "largest process"], [row for row, _ in speeds])
    if peaks:
        print_table(["one file of", "size", "largest process", "at ten times the size"], [row for row, _ in peaks])
    return 0 if all(is_met for _, is_met in [*speeds, *peaks]) else 1


if __name__ == "__main__":
    sys.exit(main())
