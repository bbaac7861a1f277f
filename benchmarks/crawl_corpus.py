"""A crawl of any size, made from a few web pages.

Each copy of the pages exchanges its words for others of the same length and a similar frequency, but keeps the
commonest words. The filters then judge it much as they judge the pages, while it repeats no other copy.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

FIXED_WORDS = 50
WORDS_IN_A_GROUP = 32
REPEATED_SHARE = 0.1
"""This share of the documents repeats an earlier one: half of them exactly, and half with a line added."""
_ADDED_LINE = "\nThis page was last updated on the day that you came to read it."


class Copies:
    def __init__(self, pages: Sequence[str]) -> None:
        split = [re.split(r"(\w+)", page) for page in pages]
        pieces = [piece for piece, _ in Counter(piece for page in split for piece in page).most_common()]
        numbers = {piece: number for number, piece in enumerate(pieces)}
        self._pieces = np.array(pieces, object)
        self._pages = [np.array([numbers[piece] for piece in page]) for page in split]
        alike = defaultdict(list)
        for word in [piece for piece in pieces if piece.isascii() and piece.isalpha()][FIXED_WORDS:]:
            alike[len(word), word.islower(), word.isupper()].append(numbers[word])
        edges = ((own, range(0, len(own) + WORDS_IN_A_GROUP, WORDS_IN_A_GROUP)) for own in alike.values())
        self._groups = [np.array(own[start:end]) for own, starts in edges for start, end in pairwise(starts)]

    def texts(self, copy: int) -> list[str]:
        draw, pieces = np.random.default_rng(copy), self._pieces.copy()
        for group in self._groups:
            pieces[group] = pieces[draw.permutation(group)]
        return ["".join(pieces[page].tolist()) for page in self._pages]


def write_crawl(pages: Sequence[str], folder: Path, least_bytes: float) -> int:
    """Write a JSON Lines file for each copy of the pages, and return the size of all the files."""
    folder.mkdir()
    copies, draw, earlier = Copies(pages), np.random.default_rng(0), list(pages)
    size = copy = 0
    while size < least_bytes:
        texts = copies.texts(copy)
        for number in range(len(texts)):
            if copy and draw.random() < REPEATED_SHARE:
                texts[number] = earlier[number] + _ADDED_LINE * int(draw.integers(2))
            else:
                earlier[number] = texts[number]
        rows = ({"id": f"{copy}-{number}", "text": text} for number, text in enumerate(texts))
        content = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        size += (folder / f"{copy:04}.jsonl").write_bytes(content.encode())
        copy += 1
    return size
