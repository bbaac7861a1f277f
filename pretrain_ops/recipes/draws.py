"""Random numbers for kernels, computed from a key and a count. No library's version can change them."""

import numpy as np

from pretrain_ops.kernels import inline


@inline
def uniform(key: int, count: int) -> float:
    """Return a number of SplitMix64's sequence for a key, as one from 0 to just below 1."""
    bits = np.uint64(key) + np.uint64(count + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(11))) * 2.0**-53
