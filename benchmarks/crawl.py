"""One build from 1 GB of raw JSON Lines, through the filters and deduplication, to Megatron files.

Exits 1 if a process needs too much memory, or if the share of documents that stay is unlike a real crawl's.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import builds, corpora
from benchmarks.crawl_corpus import write_crawl
from benchmarks.curation import web_pages, write_texts
from benchmarks.measure import MB, Cost
from benchmarks.tables import print_table
from pretrain_ops.store.output import Build

STEPS = [{"language": {"keep": ["en"]}}, "fineweb", "dedup_exact", "dedup_minhash", "pii"]
LEAST_KEPT_SHARE = 0.3
"""A corpus that lost more would leave the later steps too little to do, and make the build look cheap."""


def build(corpus: Path, folder: Path, arguments: argparse.Namespace) -> Cost:
    folder.mkdir()
    blocks = {"corpus": {"paths": [str(corpus)]}, "curate": STEPS, "record_format": "megatron"}
    blocks |= {"runner": {"workers": arguments.workers}}
    return builds.build_in(folder, corpus, arguments.tokenizer, {"kind": "tokens"}, blocks)


def disk_bytes(folder: Path) -> int:
    """Count a file with several hard links once."""
    found = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({facts.st_ino: facts.st_size for facts in found}.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=Path, default=corpora.SHARED / "curation/pages.jsonl.gz", help="JSON Lines")
    parser.add_argument("--tokenizer", default="hf:openai-community/gpt2", help="hf:NAME, or an absolute path")
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The build has its bytecode, as after `pip install`.
    pages = web_pages(arguments.pages)
    with tempfile.TemporaryDirectory() as temporary:
        write_texts([*pages[:50], *pages[:50]], sample := Path(temporary, "sample.jsonl"), MB)
        build(sample, Path(temporary, "first"), arguments)  # This fetches the tokenizer and compiles the kernels.
        size = write_crawl(pages, corpus := Path(temporary, "corpus"), arguments.mb * MB)
        cost = build(corpus, folder := Path(temporary, "whole"), arguments)
        built = json.loads(cost.output)
        manifest = Build(built["path"]).manifest()
        megatron_bytes, all_bytes = disk_bytes(Path(built["path"], "tfrecords")), disk_bytes(folder / "out")

    assert manifest.curation
    steps = ([step.name, f"{step.reached.total():,}", f"{step.dropped.total():,}"] for step in manifest.curation.steps)
    print_table(["step", "documents in", "dropped"], steps)
    read, kept = manifest.tally.inputs, built["splits"]["train"]["records"]
    rows = {
        "CPU seconds": f"{cost.cpu_seconds:.1f} ({cost.cpu_seconds / size * MB:.3f} per MB)",
        "wall seconds": f"{cost.wall_seconds:.1f}",
        "largest process": f"{cost.peak_bytes / MB:.0f} MB",
        "documents kept": f"{kept:,} of {read:,} ({kept / read:.1%})",
        "tokens": f"{built['sources']['default']['tokens']:,}",
        "Megatron files": f"{megatron_bytes / MB:,.0f} MB",
        "whole output, with the store": f"{all_bytes / MB:,.0f} MB",
    }
    print_table([f"{size / MB:,.0f} MB of JSON Lines", f"workers: {arguments.workers}"], rows.items())
    return 0 if cost.peak_bytes < builds.MEMORY_LIMIT and kept >= LEAST_KEPT_SHARE * read else 1


if __name__ == "__main__":
    sys.exit(main())
