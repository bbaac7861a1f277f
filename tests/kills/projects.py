"""Tiny projects that together run every step of a build, each with a spec for five nights.

The first night starts from nothing. The second drops a file and adds one. The third trains a new tokenizer, and so
writes every record again. The last two change nothing. With `keep: 1`, a new build also removes the one before.
"""

import gzip
import json

import yaml

from tests.project import SMALL_XLNET
from tests.samples import english_lines

NIGHTS = 5
PROJECTS = {
    "packed": {
        "curate": ["dedup_exact", "dedup_minhash"],
        "recipe": {"kind": "packed", "seq_len": 64},
        "shuffle": {"seed": 1},
    },
    "tokens": {"curate": ["pii"], "recipe": {"kind": "tokens"}, "record_format": "megatron"},
    "bert": {"recipe": {"kind": "bert", "max_seq_length": 32, "dupe_factor": 1}, "record_format": "parquet"},
    "xlnet": {"recipe": SMALL_XLNET | {"bsz_per_host": 2, "seq_len": 32, "reuse_len": 16, "num_predict": 4}},
}
_DOCUMENTS_IN_A_FILE, _LINES_IN_A_DOCUMENT = 14, 6


def write_project(folder, name, output):
    """Return each night's spec."""
    folder.mkdir(parents=True)
    paths = [_write_corpus_file(folder, number) for number in range(3)]
    specs = []
    for night in range(NIGHTS):
        own = paths[1:] if night else paths[:-1]
        spec = PROJECTS[name] | {
            "name": name,
            "corpus": {"paths": own, "shard_mb": 0.008, "validation_fraction": 0.2},
            "tokenizer": {"train": {"vocab_size": 360, "revision": int(night >= 2)}},
            "runner": {"workers": 2},
            "validation": {"max_dropped_rate": 1, "max_unknown_rate": 1},
            "output": str(output),
            "keep": 1,
        }
        specs.append(folder / f"night-{night}.yaml")
        specs[-1].write_text(yaml.safe_dump(spec))
    return specs


def _write_corpus_file(folder, number):
    """Each file repeats a document of the one before, and has two that differ only in their last word."""
    lines, first = english_lines(), number * (_DOCUMENTS_IN_A_FILE - 1)
    starts = (place * _LINES_IN_A_DOCUMENT for place in range(first, first + _DOCUMENTS_IN_A_FILE))
    texts = ["\n".join(lines[start : start + _LINES_IN_A_DOCUMENT]) for start in starts]
    texts += [f"{text} Write to reader@example.org." for text in texts[1:4]]
    rows = "".join(json.dumps({"id": f"{number}-{place}", "text": text}) + "\n" for place, text in enumerate(texts))
    (path := folder / f"{number}.jsonl.gz").write_bytes(gzip.compress(rows.encode(), mtime=0))
    return path.name
