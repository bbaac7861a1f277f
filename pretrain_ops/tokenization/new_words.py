"""Encoding the words that a `WordCache` has not met: the ordinary ones in a kernel, and the rest in the library."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pretrain_ops.kernels import Flags, Int64s
from pretrain_ops.tokenization.ragged import Ragged


class Library(NamedTuple):
    encode: Callable[[Sequence[str]], Ragged]
    normalised: Callable[[str], str]
    added_tokens: Sequence[str]
    """Those that it finds in text."""


class NewWordEncoder(ABC):
    def __init__(self, library: Library) -> None:
        self._library = library
        added = sorted({*library.added_tokens, *map(library.normalised, library.added_tokens)})
        self._added = re.compile(b"|".join(re.escape(token.encode()) for token in added if token)) if added else None

    @abstractmethod
    def _encode_ordinary(self, words: bytes, starts: Int64s, for_library: Flags) -> Ragged:
        """A word that is flagged, before or by this method, gets no ids."""

    def encode(self, words: bytes, starts: Int64s) -> Ragged:
        """Take the words as a `WordCache` gives them."""
        for_library = np.zeros(len(starts) - 1, np.bool_)
        found = [each.start() for each in self._added.finditer(words)] if self._added else []
        for_library[np.searchsorted(starts, found, "right") - 1] = True
        ids, left = self._encode_ordinary(words, starts, for_library), np.flatnonzero(for_library)
        return ids.filled(left, self._library.encode(words_at(left, words, starts))) if len(left) else ids


def words_at(places: Int64s, words: bytes, starts: Int64s) -> list[str]:
    edges = zip(starts[places].tolist(), starts[places + 1].tolist(), strict=True)
    return [words[start : end - 1].decode() for start, end in edges]
