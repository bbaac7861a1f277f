"""Each column's kind of value and its cells' ranks, for many tables at once."""

from typing import NamedTuple

import numpy as np

from pretrain_ops.kernels import Flags, Float32s, Int32s, Int64s
from pretrain_ops.recipes.tapas.values import DAY_BITS, MONTH_BITS, NO_DATE, YEAR_BITS

LEAST_SHARE = 0.7
"""A column is of a kind if this share of its cells has a value of that kind."""


class Ranking(NamedTuple):
    ranks: Int32s
    """Each cell's rank counts from 1, and is 0 if it has none."""
    highest: Int32s
    """The number of distinct values in each column."""
    numeric: Flags
    """For each column, whether it is ranked by numbers rather than dates."""


def rank_cells(columns: Int64s, numbers: Float32s, dates: Int32s) -> Ranking:
    """Each body cell comes with its column, first number and first date. Every column has a cell."""
    has_number, has_date = ~np.isnan(numbers), dates != NO_DATE
    heights = np.bincount(columns)

    def count(cells: Flags) -> Int64s:
        return np.bincount(columns[cells], minlength=len(heights))

    with_number, with_date = count(has_number), count(has_date)
    has_values = np.maximum(with_number, with_date) >= heights * LEAST_SHARE
    numeric = has_values & (with_number > with_date)
    shared_parts = np.zeros(len(heights), np.int32)
    for part in (YEAR_BITS, MONTH_BITS, DAY_BITS):
        shared_parts[has_values & ~numeric & (count(dates & part != 0) == with_date)] |= part

    keys = np.where(numeric[columns], numbers, dates & shared_parts[columns])
    ranked = np.flatnonzero(np.where(numeric[columns], has_number, keys != NO_DATE))
    ranked = ranked[np.lexsort((keys[ranked], columns[ranked]))]
    keys, columns = keys[ranked], columns[ranked]
    is_new = np.ones(len(ranked), np.bool_)
    is_new[1:] = (keys[1:] != keys[:-1]) | (columns[1:] != columns[:-1])
    highest = np.bincount(columns[is_new], minlength=len(heights))
    ranks = np.zeros(len(numbers), np.int32)
    ranks[ranked] = np.cumsum(is_new) - (np.cumsum(highest) - highest)[columns]
    return Ranking(ranks, highest.astype(np.int32), numeric)
