"""MinHash signatures, with each band's minima hashed to one number."""

import hashlib

import numpy as np

from pretrain_ops.curation.dedup.characters import BASE
from pretrain_ops.curation.dedup.words import Hashed, scrambled
from pretrain_ops.kernels import Int64s, UInt32s, UInt64s, kernel


def sign(ngrams: Hashed, bands: int, band_size: int) -> UInt64s:
    """Return a row of bands for each document. One without n-grams gets zeros."""
    # NumPy's generators may change between its versions, and stored signatures must not.
    drawn = np.frombuffer(hashlib.shake_128(b"minhash").digest(8 * bands * band_size), "<u4")
    signatures = np.zeros((len(ngrams.edges) - 1, bands), np.uint64)
    minima = np.empty(bands * band_size, np.uint32)
    _sign(*ngrams, drawn[::2] | np.uint32(1), drawn[1::2].copy(), minima, band_size, signatures.reshape(-1))
    return signatures


@kernel
def _sign(
    ngrams: UInt64s,
    edges: Int64s,
    factors: UInt32s,
    terms: UInt32s,
    minima: UInt32s,
    band_size: int,
    signatures: UInt64s,
) -> None:
    bands = len(minima) // band_size
    for document in range(len(edges) - 1):
        own = ngrams[edges[document] : edges[document + 1]]
        if len(own) == 0:
            continue
        for each in range(len(minima)):
            minima[each] = 0xFFFFFFFF
        # A pass takes two n-grams, which halves the loads and stores. The last one may come twice, which does no harm.
        for at in range(0, len(own), 2):
            first, second = np.uint32(own[at]), np.uint32(own[min(at + 1, len(own) - 1)])
            for each in range(len(minima)):
                factor, term = factors[each], terms[each]
                least = min(np.uint32(first * factor + term), np.uint32(second * factor + term))
                minima[each] = min(minima[each], least)
        for band in range(bands):
            # The minima of a single n-gram hold only 32 bits of it, and those would be equal by chance.
            key = own[0] if len(own) == 1 else np.uint64(0)
            for each in range(band * band_size, (band + 1) * band_size):
                key = key * np.uint64(BASE) + np.uint64(minima[each])
            signatures[document * bands + band] = scrambled(key)
