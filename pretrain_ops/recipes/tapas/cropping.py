"""Choosing a record's text and its part of the table, with the original's draws in the original's order.

A crop is the first `columns` columns of the header and of `rows` body rows, and in each cell the words that begin
within its first `depth` pieces.
"""

from pretrain_ops.kernels import Flags, Int32s, Int32Table, Int64s, UInt32s, helper, inline
from pretrain_ops.recipes.mersenne import python_below, python_shuffle, real
from pretrain_ops.recipes.tapas.tables import HEIGHT, LONGEST_CELL, TEXT, WIDTH


@helper
def join_snippets(
    state: UInt32s, pieces: Int32s, starts: Int64s, snippets: Int32Table, order: Int32s, joined: Int32s
) -> None:
    for index in range(len(order)):
        order[index] = index
    python_shuffle(state, order)
    size = 0
    for snippet in order:
        text = snippets[snippet, TEXT]
        for at in range(starts[text], starts[text + 1]):
            joined[size] = pieces[at]
            size += 1


@helper
def choose_text(state: UInt32s, joined: Int32s, continues: Flags, least: int, most: int) -> tuple[int, int]:
    start = python_below(state, len(joined) - least + 1)
    while start > 0 and continues[joined[start]]:
        start -= 1
    end = start + least + python_below(state, min(len(joined) - start, most) - least + 1)
    while end < len(joined) and continues[joined[end]]:
        end += 1
    return start, end


@inline
def kept_size(pieces: Int32s, starts: Int64s, continues: Flags, text: int, depth: int) -> int:
    end = min(starts[text] + depth, starts[text + 1])
    while end < starts[text + 1] and continues[pieces[end]]:
        end += 1
    return end - starts[text]  # type: ignore[no-any-return]


@helper
def _cost(
    pieces: Int32s,
    starts: Int64s,
    continues: Flags,
    cells: Int32Table,
    width: int,
    columns: tuple[int, int],
    rows: tuple[int, int],
    depth: int,
) -> int:
    """The pieces in a block of cells. Row 0 is the header."""
    cost = 0
    for row in range(rows[0], rows[1]):
        for column in range(columns[0], columns[1]):
            cost += kept_size(pieces, starts, continues, cells[row * width + column, TEXT], depth)
    return cost


@helper
def choose_crop(
    state: UInt32s,
    pieces: Int32s,
    starts: Int64s,
    continues: Flags,
    cells: Int32Table,
    table: Int64s,
    limits: tuple[int, int],
    budget: int,
) -> tuple[int, int, int]:
    """Return the columns, rows and depth to keep. There are no columns if even the smallest crop is too large."""
    width, height = table[WIDTH], table[HEIGHT]
    # The original counts the header among the rows that it may add, and spends draws on that spare step.
    most_columns, most_rows = min(limits[0], width), min(limits[1], height + 1)
    columns = rows = depth = 1
    cost = _cost(pieces, starts, continues, cells, width, (0, 1), (0, 2), depth)
    if cost > budget:
        return 0, 0, 0
    while columns < most_columns or rows < most_rows or depth < table[LONGEST_CELL]:
        end_row = min(rows, height) + 1
        if columns < most_columns and real(state) < 0.5:
            cost += _cost(pieces, starts, continues, cells, width, (columns, columns + 1), (0, end_row), depth)
            if cost > budget:
                break
            columns += 1
        if rows < most_rows and real(state) < 0.5:
            next_end = min(rows + 1, height) + 1
            cost += _cost(pieces, starts, continues, cells, width, (0, columns), (end_row, next_end), depth)
            if cost > budget:
                break
            rows, end_row = rows + 1, next_end
        if depth < table[LONGEST_CELL] and real(state) < 0.5:
            cost = _cost(pieces, starts, continues, cells, width, (0, columns), (0, end_row), depth + 1)
            if cost > budget:
                break
            depth += 1
    return columns, min(rows, height), depth
