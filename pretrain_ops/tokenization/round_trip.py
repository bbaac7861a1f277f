"""How much of a sample of text its ids give back. This shows what normalisation costs, which is not counted as lost."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from pretrain_ops.store.tally import TextCounts
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.ragged import Ragged


def count_round_trip(texts: Sequence[str], encoded: Ragged, tokenizer: Tokenizer) -> TextCounts:
    """Count the texts' characters, and those of them that decoding gives back."""
    counts = TextCounts(sampled=sum(map(len, texts)))
    for text, (start, end) in zip(texts, pairwise(encoded.starts), strict=True):
        decoded = tokenizer.spell([each for each in encoded.values[start:end].tolist() if each != tokenizer.unknown_id])
        counts.decoded_back += (Counter(text) & Counter(decoded)).total()
    return counts
