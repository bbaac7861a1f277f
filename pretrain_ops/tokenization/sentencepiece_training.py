"""Train a SentencePiece model, the same one every time."""

import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

import sentencepiece

from pretrain_ops.errors import InputError

THREADS = 8  # Fixed, since the order in which the threads' sums are added shows in the scores.
LONGEST_SENTENCE = 1000  # In characters. The library leaves out, with no error, any over 4,192 bytes.
_ERRORS_ONLY = 2


def train_model(lines: Iterable[str], vocab_size: int, options: Mapping[str, Any]) -> bytes:
    sentences = (line[at : at + LONGEST_SENTENCE] for line in lines for at in range(0, len(line), LONGEST_SENTENCE))
    written = io.BytesIO()
    sentencepiece.SetRandomGeneratorSeed(1)
    try:
        sentencepiece.SentencePieceTrainer.Train(
            sentence_iterator=sentences,
            model_writer=written,
            vocab_size=vocab_size,
            num_threads=THREADS,
            minloglevel=_ERRORS_ONLY,
            **options,
        )
    except (RuntimeError, ValueError) as error:
        raise InputError(f"tokenizer.train.vocab_size is {vocab_size}, {_explain(str(error))}") from error
    return written.getvalue()


def _explain(message: str) -> str:
    if most := re.search(r"set it to a value <= (\d+)", message):
        return f"but the text gives only {most[1]} pieces. Lower it to that or less, or add text."
    if least := re.search(r"smaller than required_chars\. \d+ vs (\d+)", message):
        return (
            f"but the text's characters alone need {least[1]}. Raise it, or lower tokenizer.train.character_coverage."
        )
    return f"and SentencePiece could not train such a model on this text: {message}"
