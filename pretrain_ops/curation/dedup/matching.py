"""Finding equal keys, and joining the pairs that they give into clusters."""

import numpy as np

from pretrain_ops.kernels import Int64s, UInt64s, inline, kernel


def first_equal(keys: UInt64s) -> Int64s:
    """Return the index of the first key that equals each. The keys' low bits are evenly spread."""
    first = np.empty(len(keys), np.int64)
    _find_first(keys, np.full(2 << len(keys).bit_length(), -1, np.int64), first)
    return first


@kernel
def _find_first(keys: UInt64s, table: Int64s, first: Int64s) -> None:
    mask = np.uint64(len(table) - 1)
    for index in range(len(keys)):
        place = keys[index] & mask
        while table[place] >= 0 and keys[table[place]] != keys[index]:
            place = place + np.uint64(1) & mask
        if table[place] < 0:
            table[place] = index
        first[index] = table[place]


@inline
def _root(parents: Int64s, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def join(parents: Int64s, ones: Int64s, others: Int64s) -> None:
    """Join each pair's clusters. A parent is never after its child, so each cluster's root is its earliest node."""
    for index in range(len(ones)):
        one, other = _root(parents, ones[index]), _root(parents, others[index])
        parents[max(one, other)] = min(one, other)


def roots(parents: Int64s) -> Int64s:
    while not np.array_equal(above := parents[parents], parents):
        parents = above
    return parents
