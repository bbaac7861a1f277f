"""Which source fills each position of an endless stream, so that every stretch of it has the sources' shares.

The rarest source cuts the stream into equal strata and takes one random position in each. The next rarest does the
same with the positions that are left, and so on. A stretch of any length is therefore within a few records of the
shares, and there is no period that could give one reader always the same source.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.loading.permutation import below, keys_of
from pretrain_ops.records.schema import Indices

_MIXING = 1 << 32  # This keeps the mix's keys apart from those of each source's own order.
_LONGEST_STRIDE = 2.0**60  # A longer one, of an absurdly small share, would overflow.


def draws(shares: Sequence[float], seed: int, positions: Indices) -> Iterator[tuple[int, Indices, NDArray[np.bool_]]]:
    """Yield each source's number, how many records it has given before each position, and which positions it fills."""
    rarest_first = sorted(range(len(shares)), key=shares.__getitem__)
    is_free = np.ones(len(positions), np.bool_)
    for rank, source in enumerate(rarest_first[:-1]):
        # `fsum` is exact, while the result of `sum` depends on the version of Python.
        stride = math.fsum(shares[each] for each in rarest_first[rank:]) / shares[source]
        strata = (positions / stride).astype(np.int64)
        strata += _start_of(strata + 1, stride) <= positions
        strata -= _start_of(strata, stride) > positions
        starts = _start_of(strata, stride)
        chosen = starts + below(_start_of(strata + 1, stride) - starts, keys_of(seed, _MIXING + source, strata))
        given, is_chosen = strata + (positions > chosen), is_free & (positions == chosen)
        yield source, given, is_chosen
        positions, is_free = positions - given, is_free & ~is_chosen
    yield rarest_first[-1], positions, is_free


def _start_of(strata: Indices, stride: float) -> Indices:
    return (strata * min(stride, _LONGEST_STRIDE)).astype(np.int64)
