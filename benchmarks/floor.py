"""What no build can avoid: tokenising its text, and writing as many bytes as it does, with a CRC."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import google_crc32c

from benchmarks import builds, corpora
from benchmarks.bert import LONG
from benchmarks.measure import MB
from benchmarks.tables import print_table
from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.recipes import recipe_class
from pretrain_ops.tokenization.loading import load_given

BLOCK = bytes(range(256)) * 1024


def tokenising_seconds(text: bytes, tokenizer_path: Path, settings: dict[str, Any]) -> float:
    """With our own tokenizers, which are the quickest that give the originals' ids."""
    recipe = recipe_class(settings["kind"])(**settings)
    tokenizer = load_given(str(tokenizer_path), recipe.tokenizer_kinds)
    special_ids = recipe.check_tokenizer(tokenizer)
    recipe.load_writer(tokenizer)
    started = time.process_time()
    recipe.prepare([Piece(text)], tokenizer, special_ids)
    return time.process_time() - started


def writing_seconds(size: int) -> float:
    with tempfile.TemporaryFile() as file:
        started = time.process_time()
        for _ in range(size // len(BLOCK)):
            google_crc32c.value(BLOCK)
            file.write(BLOCK)
        return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    corpora.add_text_flags(parser)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    cases: dict[str, tuple[Path, dict[str, Any]]] = {
        "BERT, length 128": (arguments.wordpiece, {"kind": "bert"}),
        "BERT, length 512": (arguments.wordpiece, {"kind": "bert", **LONG}),
        "XLNet, 1 pass": (arguments.sentencepiece, {"kind": "xlnet"}),
        "XLNet, 20 passes": (arguments.sentencepiece, {"kind": "xlnet", "num_passes": 20}),
    }
    text, rows = b"".join(corpora.read_documents(arguments.corpus)), []
    for name, (tokenizer, settings) in cases.items():
        with tempfile.TemporaryDirectory() as temporary:
            manifest = builds.kept_build(arguments.corpus, tokenizer, settings, Path(temporary)).manifest()
        size, repeats = sum(file.bytes for file in manifest.files), range(arguments.repeats)
        tokenising = statistics.median(tokenising_seconds(text, tokenizer, settings) for _ in repeats)
        writing = statistics.median(writing_seconds(size) for _ in repeats)
        per_mb = (f"{seconds / len(text) * MB:.3f}" for seconds in (tokenising, writing, tokenising + writing))
        rows.append([name, f"{size / len(text):.1f}", *per_mb])
    print_table(["work", "MB written per MB", "tokenising, CPU s per MB", "writing", "floor"], rows)


if __name__ == "__main__":
    main()
