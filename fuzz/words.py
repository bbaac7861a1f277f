"""Any text through the kernels of deduplication, which must agree with a plain Python account of its words."""

import re
from pathlib import Path

import numpy as np

from fuzz.target import Target
from pretrain_ops.curation.batch import Batch
from pretrain_ops.curation.dedup import characters, matching, minhash
from pretrain_ops.curation.dedup.words import ngrams_of, with_exact_numbers, words_of

# Each character is written as the number of its kind, except that ASCII's digits are `d` and its points are `p`.
_WORD = re.compile(r"3|(?:[4d]+(?:pd[4d]*)?|[15])+2?|2")


def _count_words(text: str) -> int:
    kinds = "".join(
        "d" if "0" <= each <= "9" else "p" if each in ".," else str(characters.kinds[ord(each)]) for each in text
    )
    return sum(bool(word.strip("5")) for word in _WORD.findall(kinds))


def words_and_signatures(folder: Path) -> Target:
    """A NUL parts an input's documents, and its first byte is the length of an n-gram."""

    def check(data: bytes) -> str:
        n, texts = sum(data[:1]) % 14 + 1, data[1:].decode(errors="ignore").split("\0")
        words = words_of(Batch.of(texts))
        assert words.sizes.tolist() == list(map(_count_words, texts))
        for number, text in enumerate(texts):
            assert np.array_equal(words.of(number), words_of(Batch.of([text])).values)

        words = with_exact_numbers(words)
        ngrams = ngrams_of(words, n)
        lists = (words.of(number).tolist() for number in range(len(texts)))
        runs = [tuple(own[start : start + n]) for own in lists for start in range(len(own) - n + 1)]
        assert matching.first_equal(ngrams.values).tolist() == list(map(runs.index, runs))
        assert minhash.sign(ngrams, 3, 5).any(axis=1).tolist() == (words.sizes >= n).tolist()
        return f"{len(runs).bit_length()} bits of {n}-grams, {(len(runs) - len(set(runs))).bit_length()} of repeats"

    texts = ["The café's 3.50, or 1,2,3.\0\0a b a b a b", "今天天气很好。ภาษาไทย ひらがな", "e\u0301 ٢.5 😀£0 x\u00ady"]
    return Target([bytes([n]) + text.encode() for text in texts for n in (0, 1, 4)], check)


def clusters(folder: Path) -> Target:
    """Each two bytes of an input are a pair of duplicates. A cluster's root must be its earliest document."""

    def check(data: bytes) -> str:
        ones, others = np.frombuffer(data[: len(data) // 2 * 2], np.uint8).astype(np.int64).reshape(-1, 2).T % 64
        parents, expected = np.arange(64), np.arange(64)
        matching.join(parents, ones.copy(), others.copy())
        for pair in zip(ones, others, strict=True):
            earlier, later = sorted(expected[list(pair)])
            expected[expected == later] = earlier
        assert np.array_equal(matching.roots(parents), expected)
        return f"{len(set(expected))} clusters"

    return Target([bytes([5, 3, 9, 8, 8, 5])], check)
