"""Best-fit decreasing: documents to rows, with none cut that fits in a row.

A longer document fills whole rows, and its rest is placed like a document. With seq_len 5, the documents `a b`,
`c d e f g h i` and `j` give:

    a b <eos> j <eos> | c d e f g | h i <eos> 0 0
"""

from collections.abc import Iterator

import numpy as np

from pretrain_ops.kernels import Int32s, Int32Table, Int64s, kernel
from pretrain_ops.recipes.origins import Origins


def best_fit_tables(
    tokens: Int32s, ends: Int64s, seq_len: int, table_rows: int, origins: Origins
) -> Iterator[Int32Table]:
    """`ends` are the places of the end tokens. Rows, and the segments in each, keep the corpus's order."""
    if not len(tokens):
        return
    edges = _segment_edges(np.unique(np.concatenate([[0], ends + 1, [len(tokens)]])), seq_len)
    sizes = np.diff(edges)
    bins, room, below = np.empty((3, len(sizes)), np.int64)
    _choose_bins(sizes, np.argsort(-sizes, kind="stable"), np.full(seq_len + 1, -1, np.int64), room, below, bins)
    _, first_segments = np.unique(bins, return_index=True)
    leaders = first_segments[bins]
    segments = np.argsort(leaders, kind="stable")
    row_starts = np.append(np.flatnonzero(np.diff(leaders[segments], prepend=-1)), len(segments))
    rows = np.repeat(np.arange(len(row_starts) - 1), np.diff(row_starts))
    origins.add_spans(rows, edges[segments], edges[segments + 1])
    for first in range(0, len(row_starts) - 1, table_rows):
        starts = row_starts[first : first + table_rows + 1]
        table = np.zeros((len(starts) - 1, 3 * seq_len), np.int32)
        _fill_rows(tokens, edges, segments, starts, table)
        yield table


def _segment_edges(document_edges: Int64s, seq_len: int) -> Int64s:
    counts = -(-np.diff(document_edges) // seq_len)
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.append(np.repeat(document_edges[:-1], counts) + within * seq_len, document_edges[-1])


@kernel
def _choose_bins(
    sizes: Int64s, largest_first: Int64s, waiting: Int64s, room: Int64s, below: Int64s, bins: Int64s
) -> None:
    """Put each segment in the fullest bin that has room for it, in linear time.

    The bins with room for the current size are a stack with the fullest on top. Any other waits in a list of those
    with as much room, until the sizes have come down to that.
    """
    seq_len = len(waiting) - 1
    top, count, released = -1, 0, seq_len
    for segment in largest_first:
        size = sizes[segment]
        while released > size:
            released -= 1
            while waiting[released] >= 0:
                chosen = waiting[released]
                waiting[released] = below[chosen]
                below[chosen], top = top, chosen
        if top < 0:
            room[count], below[count] = seq_len, -1
            top, count = count, count + 1
        chosen = top
        bins[segment] = chosen
        room[chosen] -= size
        if room[chosen] < size:
            top = below[chosen]
            below[chosen], waiting[room[chosen]] = waiting[room[chosen]], chosen


@kernel
def _fill_rows(tokens: Int32s, edges: Int64s, segments: Int64s, row_starts: Int64s, table: Int32Table) -> None:
    seq_len = table.shape[1] // 3
    for index in range(len(table)):
        row, used = table[index], 0
        for number, segment in enumerate(segments[row_starts[index] : row_starts[index + 1]]):
            own = tokens[edges[segment] : edges[segment + 1]]
            ids, numbers, positions = row[used:], row[seq_len + used :], row[2 * seq_len + used :]
            for at in range(len(own)):
                ids[at], numbers[at], positions[at] = own[at], number + 1, at
            used += len(own)
