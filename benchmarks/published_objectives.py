"""Published RoBERTa and T5 on our batches, and on the same text as `transformers` prepares it.

Each side draws its own noise, so the losses differ by chance, and the table gives that standard error. Exits 1 if they
differ by more than 5%.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.functional import cross_entropy

from benchmarks import builds
from benchmarks.tables import print_table
from pretrain_ops import read_records

ROBERTA, T5 = "FacebookAI/roberta-base", "google-t5/t5-small"
ROBERTA_LENGTH = 128
T5_TEXT, T5_NOISE, T5_SPANS = 568, 85, 28
"""T5's published lengths for inputs of 512 tokens."""
BATCH_SIZE = 4
TOLERANCE = 0.05
IGNORED = -100

Batch = dict[str, torch.Tensor]


def passage(corpus: Path, words: int) -> str:
    """Return one document from the middle of a book, so that both sides cut it into the same rows."""
    every = min(corpus.glob("*.txt")).read_text("utf-8").split()
    return " ".join(every[len(every) // 4 :][:words])


def our_batches(text: str, model: str, recipe: dict[str, Any], batches: int) -> list[Batch]:
    with tempfile.TemporaryDirectory() as temporary:
        corpus = Path(temporary, "passage.txt")
        corpus.write_text(text, "utf-8")
        build = builds.kept_build(corpus, f"hf:{model}", recipe, Path(temporary))
        read = list(read_records(build.path, batch_size=BATCH_SIZE, shuffle=False))[:batches]
    return [{name: torch.from_numpy(rows) for name, rows in batch.items()} for batch in read]


def collated_for_roberta(text: str, batches: int) -> Iterator[Batch]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(ROBERTA)
    rows = tokenizer(text, max_length=ROBERTA_LENGTH, truncation=True, return_overflowing_tokens=True)["input_ids"]
    collate = transformers.DataCollatorForLanguageModeling(tokenizer, seed=0)
    for start in range(0, batches * BATCH_SIZE, BATCH_SIZE):
        yield collate([{"input_ids": row} for row in rows[start : start + BATCH_SIZE]])


def collated_for_t5(text: str, batches: int) -> Iterator[Batch]:
    """The library has no collator for T5, so this follows the method of its example `run_t5_mlm_flax.py`."""
    tokenizer, draw = transformers.AutoTokenizer.from_pretrained(T5), np.random.default_rng(0)
    tokens = np.array(tokenizer(text, verbose=False)["input_ids"])
    sentinels = [tokenizer.convert_tokens_to_ids(f"<extra_id_{number}>") for number in range(T5_SPANS)]

    def span_lengths(total: int) -> np.ndarray:
        starts_a_span = draw.permutation(np.arange(total - 1) < T5_SPANS - 1)
        return np.bincount(np.cumsum([0, *starts_a_span]))

    def corrupt(row: np.ndarray) -> tuple[list[int], list[int]]:
        lengths = np.column_stack([span_lengths(T5_TEXT - T5_NOISE), span_lengths(T5_NOISE)])
        runs = np.split(row, np.cumsum(lengths)[:-1])
        inputs = [token for run, sentinel in zip(runs[::2], sentinels, strict=True) for token in (*run, sentinel)]
        labels = [token for run, sentinel in zip(runs[1::2], sentinels, strict=True) for token in (sentinel, *run)]
        return [*inputs, tokenizer.eos_token_id], [*labels, tokenizer.eos_token_id]

    for rows in tokens[: batches * BATCH_SIZE * T5_TEXT].reshape(batches, BATCH_SIZE, T5_TEXT):
        inputs, labels = map(torch.tensor, zip(*map(corrupt, rows), strict=True))
        yield {"input_ids": inputs, "attention_mask": torch.ones_like(inputs), "labels": labels}


@torch.no_grad()
def row_losses(model: Any, batches: Iterable[Batch]) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's summed loss, and its number of targets."""
    sums, counts = [], []
    for batch in batches:
        is_target = batch["labels"] != IGNORED
        if model.config.is_encoder_decoder:
            logits = model(**batch).logits[is_target]
        else:  # The output layer is a third of the work, and only the targets need it.
            logits = model.lm_head(model.roberta(batch["input_ids"], batch["attention_mask"])[0][is_target])
        sizes = is_target.sum(dim=1).tolist()
        sums += [row.sum() for row in cross_entropy(logits, batch["labels"][is_target], reduction="none").split(sizes)]
        counts += sizes
    return np.array(sums), np.array(counts)


def compare(name: str, model: Any, ours: Iterable[Batch], theirs: Iterable[Batch]) -> tuple[list[str], float]:
    sides = [row_losses(model.eval(), batches) for batches in (ours, theirs)]
    losses = [sums.sum() / counts.sum() for sums, counts in sides]
    residuals = [(sums - loss * counts) / counts.mean() for (sums, counts), loss in zip(sides, losses, strict=True)]
    error = np.std(residuals[0] - residuals[1], ddof=1) / np.sqrt(len(residuals[0])) / losses[1]
    gap = losses[0] / losses[1] - 1
    return [name, f"{sides[0][1].sum():,}", *(f"{loss:.3f}" for loss in losses), f"{gap:+.1%}", f"{error:.1%}"], gap


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=Path("../shared/corpus/books"), help="a folder of .txt files")
    parser.add_argument("--batches", type=int, default=28, help=f"of {BATCH_SIZE} records; T5 gets a quarter as many")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    count, t5_count = arguments.batches, max(arguments.batches // 4, 1)
    text = passage(arguments.corpus, words=max(count * ROBERTA_LENGTH, t5_count * T5_TEXT) * BATCH_SIZE)

    results = [
        compare(
            "roberta-base",
            transformers.AutoModelForMaskedLM.from_pretrained(ROBERTA),
            our_batches(text, ROBERTA, {"kind": "mlm", "seq_len": ROBERTA_LENGTH}, count),
            collated_for_roberta(text, count),
        ),
        compare(
            "t5-small",
            transformers.AutoModelForSeq2SeqLM.from_pretrained(T5),
            our_batches(text, T5, {"kind": "span_corruption"}, t5_count),
            collated_for_t5(text, t5_count),
        ),
    ]
    print_table(
        ["Loss", "targets", "ours", "transformers", "difference", "standard error"], [row for row, _ in results]
    )
    return 0 if all(abs(gap) <= TOLERANCE for _, gap in results) else 1


if __name__ == "__main__":
    sys.exit(main())
