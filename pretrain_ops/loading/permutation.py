"""Seeded permutations that are computed by index, so that none is ever held in memory.

Everything here is integer arithmetic of our own. A library's generator could change with its version, and a resumed
run would then repeat some records and skip others.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pretrain_ops.records.schema import Indices

Keys = NDArray[np.uint64]

_ROUNDS = 6
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def keys_of(*parts: ArrayLike) -> Keys:
    """Hash whole numbers, or arrays of them, with SplitMix64. Put the single numbers first, which is quicker."""
    keys = np.zeros(1, np.uint64)
    for part in parts:
        keys = (keys ^ np.asarray(part).astype(np.uint64)) + np.uint64(_GOLDEN_RATIO)
        keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        keys ^= keys >> np.uint64(31)
    return keys


def below(limit: "int | Indices", keys: Keys) -> Indices:
    """Return a number from 0 to `limit - 1` for each key."""
    return (keys >> np.uint64(1)).astype(np.int64) % limit


def permuted(indices: Indices, size: int, keys: Keys) -> Indices:
    """Return where each index goes in the permutation of `range(size)` that its key chooses.

    This is a Feistel network on the smallest near-square grid that holds the range. The few results that fall outside
    the range go through it again.
    """
    rows = math.isqrt(size - 1) + 1
    columns = -(-size // rows)
    high, low = np.divmod(indices, columns)
    for number in range(_ROUNDS // 2):
        high = (high + below(rows, keys_of(keys + (low * _ROUNDS + 2 * number).astype(np.uint64)))) % rows
        low = (low + below(columns, keys_of(keys + (high * _ROUNDS + 2 * number + 1).astype(np.uint64)))) % columns
    results: Indices = high * columns + low
    if (outside := results >= size).any():
        results[outside] = permuted(results[outside], size, np.broadcast_to(keys, results.shape)[outside])
    return results
