"""`pretrain-ops build` from JSON Lines to token ids, beside the fastest tokenizers. Exits 1 on a missed target."""

import argparse
import gzip
import json
import os
import random
import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import huggingface_hub
import numpy as np

from benchmarks import builds, corpora, peers
from benchmarks.measure import MB, Cost
from benchmarks.tables import print_table
from benchmarks.tokens_peer import REQUIREMENTS, SEPARATOR

MEMORY_LIMIT = 500 * MB
GPT_2, SMOL_LM_2, T5 = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small"
FORMATS = {"tokens": "megatron", "packed": "tfrecord"}


class Case(NamedTuple):
    model: str
    peer: str
    copies: int
    targets: dict[str, float | None]
    """For each recipe, at most so many times the peer's CPU seconds."""
    exchanges_letters: bool = False
    end_token: str = "<|endoftext|>"


CASES = {
    "repeated": Case(GPT_2, "gigatoken", 16, {"tokens": 1.25, "packed": 2.5}),
    "once": Case(GPT_2, "gigatoken", 1, {"tokens": None}),
    "new-words": Case(GPT_2, "gigatoken", 4, {"tokens": None}, exchanges_letters=True),
    "smollm2": Case(SMOL_LM_2, "tokie", 16, {"tokens": None}),
    "t5": Case(T5, "tokie", 16, {"tokens": None}, end_token="</s>"),
}


def write_corpus(texts: Sequence[str], case: Case, folder: Path) -> tuple[Path, Path]:
    """Return our corpus and the peer's. Each copy has another order and, if the case says so, other letters."""
    ours, separated = folder / "corpus.jsonl", folder / "corpus.txt"
    with ours.open("wb") as rows, separated.open("wb") as plain:
        for copy in range(case.copies):
            shift = copy if case.exchanges_letters else 0
            letters = ascii_lowercase.encode()
            exchange = bytes.maketrans(letters, letters[shift:] + letters[:shift])
            own = [text.encode().translate(exchange) for text in random.Random(copy).sample(texts, len(texts))]
            rows.writelines(json.dumps({"text": text.decode()}, ensure_ascii=False).encode() + b"\n" for text in own)
            if case.peer == "tokie":
                plain.writelines(text + SEPARATOR for text in own)
    return ours, separated if case.peer == "tokie" else ours


def run_peer(name: str, tokenizer: Path, corpus: Path, target: Path) -> Cost:
    return peers.run_module(
        "benchmarks.tokens_peer", [name, *map(str, (tokenizer, corpus, target))], *REQUIREMENTS[name]
    )


def build(corpus: Path, tokenizer: Path, end_token: str, recipe: str, folder: Path) -> Cost:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    settings = {"kind": recipe, "eos_token": end_token}
    blocks = {"corpus": {"paths": [str(corpus)]}, "record_format": FORMATS[recipe]}
    return builds.build_in(folder, corpus, tokenizer, settings, blocks)


def has_same_ids(built: Cost, peers_ids: Path) -> bool:
    """The peers write no end tokens."""
    parts = sorted(Path(json.loads(built.output)["path"]).rglob("*.bin"))
    ours = np.concatenate([np.fromfile(path, np.uint16) for path in parts])
    return np.array_equal(ours[ours != ours[-1]], np.fromfile(peers_ids, np.uint16))


def compare(name: str, texts: Sequence[str], repeats: int, folder: Path) -> tuple[list[list[object]], bool]:
    case, ids, output = CASES[name], folder / "ids.bin", folder / "build"
    tokenizer = Path(huggingface_hub.hf_hub_download(case.model, "tokenizer.json"))
    # The first turn is on a little text, and only fills the caches of bytecode and of compiled kernels.
    for own_texts, turns in ((texts[:2], 1), (texts, repeats)):
        corpus, peers_corpus = write_corpus(own_texts, case, folder)
        peer_costs, costs, same = [], {recipe: list[Cost]() for recipe in case.targets}, False
        for _ in range(turns):
            peer_costs.append(run_peer(case.peer, tokenizer, peers_corpus, ids))
            for recipe, own in costs.items():
                own.append(build(corpus, tokenizer, case.end_token, recipe, output))
                same = has_same_ids(own[-1], ids) if recipe == "tokens" else same

    rows, met = list[list[object]](), same or case.peer != "gigatoken"
    theirs = statistics.median(cost.cpu_seconds for cost in peer_costs)
    peer = [case.peer, f"{theirs:.1f}", f"{peer_costs[-1].peak_bytes / MB:.0f} MB", "yes" if same else "no"]
    for recipe, target in case.targets.items():
        ours = statistics.median(cost.cpu_seconds for cost in costs[recipe])
        peak = max(cost.peak_bytes for cost in costs[recipe])
        met &= peak < MEMORY_LIMIT and (target is None or ours <= target * theirs)
        cells = [f"{ours:.1f}", f"{peak / MB:.0f} MB", *peer, f"{ours / theirs:.2f}", target or ""]
        rows.append([name, f"{corpus.stat().st_size / MB:.0f} MB", recipe, *cells])
    return rows, met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpora.add_text_flags(parser)
    parser.add_argument("--pages", type=Path, default=corpora.SHARED / "curation/pages.jsonl.gz", help="JSON Lines")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with gzip.open(arguments.pages) as pages:
        texts = corpora.as_texts(corpora.read_documents(arguments.corpus)) + [json.loads(row)["text"] for row in pages]

    with tempfile.TemporaryDirectory() as temporary:
        # Both sides have their bytecode, as after `pip install`.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", f"{temporary}/bytecode")
        os.environ.update(RAYON_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        results = [compare(name, texts, arguments.repeats, Path(temporary)) for name in arguments.cases]
    ours, peer = ["our CPU s", "largest process"], ["peer", "its CPU s", "its memory", "same ids"]
    print_table(
        ["case", "text", "recipe", *ours, *peer, "ratio", "limit"], [row for rows, _ in results for row in rows]
    )
    return 0 if all(met for _, met in results) else 1


if __name__ == "__main__":
    sys.exit(main())
