"""Comparing held-out documents with training text: first by samples of their n-grams, and then exactly.

A document has leaked if over half of its 13-grams are in train, or its 5-gram similarity to one there is 0.8 or more.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pretrain_ops.curation.dedup.lookup import Lookup, distinct, without_runs
from pretrain_ops.curation.dedup.words import Hashed, ngrams_of
from pretrain_ops.kernels import Float64s, Int64s, UInt64s

LONG, SHORT = 13, 5
MOST_SHARED, LEAST_SIMILARITY = 0.5, 0.8

_SAMPLED = 8
_FEW_WORDS = 30
"""A longer document that is similar to another shares well over a third of its 13-grams with it."""
_HASH_BITS = 40
_FIRST_TRIED = 16


class Samples(NamedTuple):
    values: UInt64s
    documents: Int64s
    weights: Float64s
    """A document cannot have leaked unless the weights of its samples that are in train add up to 1."""


def sample(words: Hashed) -> UInt64s:
    """Return hashes of some n-grams, chosen so that any text which leaks into these documents has them too."""
    return distinct(np.concatenate([without_runs(_minimizers(words).values), _lowest_of_short(words).values]))


def weighted_samples(words: Hashed) -> Samples:
    minimizers, lowest = _minimizers(words), _lowest_of_short(words)
    documents, values = minimizers.documents(), minimizers.values
    starts = np.flatnonzero((np.diff(documents, prepend=-1) != 0) | (values != np.roll(values, 1)))
    weights = 3 * np.diff(starts, append=len(values)) / _as_sets(ngrams_of(words, LONG)).sizes[documents[starts]]
    return Samples(
        np.concatenate([values[starts], lowest.values]),
        np.concatenate([documents[starts], lowest.documents()]),
        np.concatenate([weights, np.ones(len(lowest.values))]),
    )


def _minimizers(words: Hashed) -> Hashed:
    """Return the least 8-gram in each 13-gram. Neighbours mostly have the same one."""
    inner, span = ngrams_of(words.only(words.sizes >= LONG), _SAMPLED), LONG - _SAMPLED
    least = inner.values.copy()
    for shift in range(1, span + 1):
        np.minimum(least[:-shift], inner.values[shift:], out=least[:-shift])
    past_the_end = (inner.edges[1:][inner.sizes > 0, None] - np.arange(1, span + 1)).ravel()
    edges = np.concatenate([[0], np.cumsum(np.maximum(inner.sizes - span, 0))])
    # A minimum is a small number, and a lookup needs its high bits evenly spread.
    return Hashed(np.delete(least, past_the_end).byteswap(), edges)


def _lowest_of_short(words: Hashed) -> Hashed:
    """Return just over the lowest fifth of each short document's 5-grams. Two similar sets share one of those."""
    sets = _as_sets(ngrams_of(words.only(words.sizes <= _FEW_WORDS), SHORT, or_whole=True))
    documents = sets.documents()
    is_low = np.arange(len(documents)) - sets.edges[documents] <= sets.sizes[documents] // 5
    return Hashed(
        sets.values[is_low] * np.uint64(0x9E3779B97F4A7C15),
        np.searchsorted(documents[is_low], np.arange(len(sets.edges))),
    )


def _as_sets(ngrams: Hashed) -> Hashed:
    """Return each document's distinct n-grams in order. Their low bits make room for its number, so one sort does."""
    spare = 64 - _HASH_BITS
    assert len(ngrams.edges) <= 1 << spare
    keys = distinct(ngrams.documents().view(np.uint64) << _HASH_BITS | ngrams.values >> spare)
    edges = np.searchsorted(keys >> _HASH_BITS, np.arange(len(ngrams.edges), dtype=np.uint64))
    return Hashed(np.left_shift(keys, spare), edges)


class Suspects:
    """The held-out documents that their samples have not cleared."""

    def __init__(self, words: Hashed) -> None:
        self.words = words
        ngrams = ngrams_of(words, LONG)
        self.ngrams, places = np.unique(ngrams.values, return_inverse=True)
        self._lookup = Lookup(self.ngrams)
        # These are each suspect's distinct 13-grams, as its number and their places in `ngrams`.
        pairs = distinct(ngrams.documents() * len(self.ngrams) + places)
        self._owners, self._places = np.divmod(pairs, len(self.ngrams))
        self._sizes = np.bincount(self._owners, minlength=len(words.sizes))

    def places_of(self, ngrams: UInt64s) -> tuple[Int64s, Int64s]:
        """Return the indices of these 13-grams that a suspect has, and their places in `ngrams`."""
        return self._lookup.find(ngrams)

    def shares(self, holders: Int64s) -> Float64s:
        """Return the share of each suspect's 13-grams that has a holder, which is a number from 0 on."""
        return np.bincount(self._owners, holders[self._places] >= 0, len(self._sizes)) / np.maximum(self._sizes, 1)

    def main_holder(self, suspect: int, holders: Int64s) -> int:
        own = holders[self._places[slice(*np.searchsorted(self._owners, [suspect, suspect + 1]))]]
        numbers, counts = np.unique(own[own >= 0], return_counts=True)
        return int(numbers[counts.argmax()])

    def first_holders(self, train: Hashed) -> Int64s:
        """Return the first of these documents that has each of `ngrams`, or -1."""
        ngrams, holders = ngrams_of(train, LONG), np.full(len(self.ngrams), -1)
        found, places = self.places_of(ngrams.values)
        places, first = np.unique(places, return_index=True)
        holders[places] = np.searchsorted(ngrams.edges, found[first], "right") - 1
        return holders

    def first_similar(self, train: Hashed, shares: Float64s) -> Iterator[tuple[int, int, float]]:
        """Yield a suspect, the first similar document and their similarity, unless its share has settled the matter."""
        own = _as_sets(ngrams_of(self.words.only(shares <= MOST_SHARED), SHORT, or_whole=True))
        theirs = _as_sets(ngrams_of(train, SHORT, or_whole=True))
        found, _ = Lookup(distinct(own.values)).find(theirs.values)
        found = found[np.argsort(theirs.values[found], kind="stable")]
        ngrams, holders, sizes = theirs.values[found], np.searchsorted(theirs.edges, found, "right") - 1, theirs.sizes
        starts, ends = np.searchsorted(ngrams, own.values), np.searchsorted(ngrams, own.values, "right")
        present = np.bincount(own.documents(), ends > starts, len(own.sizes))
        for suspect in np.flatnonzero(present / np.maximum(own.sizes, 1) >= LEAST_SIMILARITY).tolist():
            span = slice(own.edges[suspect], own.edges[suspect + 1])
            lists = sorted((holders[start:end] for start, end in zip(starts[span], ends[span], strict=True)), key=len)
            if similar := _first_similar(lists, sizes):
                yield suspect, *similar


def _first_similar(holders: list[Int64s], sizes: Int64s) -> tuple[int, float] | None:
    """`holders` has the documents with each of a suspect's 5-grams, the rarest first."""
    # A similar document has one of the rarest fifth. If very many have, one of the first is mostly similar.
    for most in (_FIRST_TRIED, None):
        tried = distinct(np.concatenate([each[:most] for each in holders[: len(holders) // 5 + 1]]))[:most]
        shared = np.zeros(len(tried))
        for each in filter(len, holders):
            shared += each.take(np.searchsorted(each, tried), mode="clip") == tried
        similarities = shared / (len(holders) + sizes[tried] - shared)
        if len(similar := np.flatnonzero(similarities >= LEAST_SIMILARITY)):
            return int(tried[similar[0]]), float(similarities[similar[0]])
    return None
