"""Counting what becomes of the tables' characters. Text is cut if no copy of its table holds it."""

import numpy as np

from pretrain_ops.kernels import Flags, Int32s, Int32Table, Int64s, Int64Table, helper, inline, kernel
from pretrain_ops.recipes.tapas import tables
from pretrain_ops.recipes.tapas.cropping import kept_size
from pretrain_ops.recipes.tapas.pieces import CellEncoder
from pretrain_ops.recipes.tapas.tables import Cells
from pretrain_ops.store.tally import TextCounts

_UNKNOWN, _CUT, _TOKENS = range(3)


class Coverage:
    """The parts of a split's tables that its records hold."""

    def __init__(self, cells: Cells, all_tables: Int64Table) -> None:
        self._cells, self._tables = cells, all_tables
        self.records = np.zeros(len(all_tables), np.int64)
        """The number of each table's copies that gave a record."""
        self.depths = np.zeros(len(cells.cells), np.int32)
        """For each cell, the greatest depth of a crop that has it."""
        self.text_starts = np.append(0, np.cumsum(all_tables[:, tables.TEXT_PIECES]))
        """Where each table's flags start in `is_held`."""
        self.is_held = np.zeros(self.text_starts[-1], np.bool_)
        """For each piece of each snippet, whether a record has it."""

    def text_counts(self, encoder: CellEncoder, empty_id: int) -> TextCounts:
        cells, characters, is_kept = self._cells, self._tables[:, tables.CHARACTERS], self.records > 0
        texts = cells.pieces, cells.starts, cells.characters, encoder.continues, encoder.widths, empty_id
        counts = np.zeros((len(self._tables), 3), np.int64)
        _count_tables(*texts, cells.cells, self._tables, self.depths, self.text_starts, self.is_held, counts)
        # Snippets are measured after lower-casing, which can make them longer.
        unknown = np.minimum(counts[:, _UNKNOWN], characters)
        cut = np.minimum(counts[:, _CUT], characters - unknown)
        return TextCounts(
            characters=int(characters.sum()),
            dropped=int(characters[~is_kept].sum()),
            unknown=int(unknown[is_kept].sum()),
            cut=int(cut[is_kept].sum()),
            tokens=int(counts[is_kept, _TOKENS].sum()),
        )


@inline
def _size(starts: Int64s, text: int) -> int:
    return starts[text + 1] - starts[text]  # type: ignore[no-any-return]


@helper
def note_crop(depths: Int32s, width: int, crop: tuple[int, int, int]) -> None:
    for row in range(crop[1] + 1):
        for cell in range(row * width, row * width + crop[0]):
            depths[cell] = max(depths[cell], crop[2])


@helper
def note_text(is_held: Flags, starts: Int64s, snippets: Int32Table, order: Int32s, start: int, end: int) -> None:
    """Flag a stretch of the snippets as they were joined in `order`. The flags follow the snippets' own order."""
    for snippet in order:
        size = _size(starts, snippets[snippet, tables.TEXT])
        if start < size and end > 0:
            first = 0
            for earlier in range(snippet):
                first += _size(starts, snippets[earlier, tables.TEXT])
            for at in range(max(start, 0), min(end, size)):
                is_held[first + at] = True
        start, end = start - size, end - size


@kernel
def _count_tables(
    pieces: Int32s,
    starts: Int64s,
    characters: Int32Table,
    continues: Flags,
    widths: Int32s,
    empty_id: int,
    cells: Int32Table,
    all_tables: Int64Table,
    depths: Int32s,
    text_starts: Int64s,
    is_held: Flags,
    counts: Int64Table,
) -> None:
    """Fill in each table's row of `counts`. A text's known characters are shared among its pieces by their widths."""
    for number in range(len(all_tables)):
        table, flag, cut = all_tables[number], text_starts[number], 0.0
        snippets = table[tables.FIRST_CELL] + table[tables.WIDTH] * (table[tables.HEIGHT] + 1)
        for cell in range(table[tables.FIRST_CELL], snippets + table[tables.SNIPPETS]):
            text = cells[cell, tables.TEXT]
            size, kept = _size(starts, text), kept_size(pieces, starts, continues, text, depths[cell])
            whole = held = 0
            for at in range(size):
                width = widths[pieces[starts[text] + at]]
                whole += width
                held += width * (at < kept if cell < snippets else is_held[flag + at])
            flag += size * (cell >= snippets)
            cut += characters[text, tables.KNOWN] * (whole - held) / max(whole, 1)
            counts[number, _UNKNOWN] += characters[text, tables.UNKNOWN]
            counts[number, _TOKENS] += size * (pieces[starts[text]] != empty_id)
        counts[number, _CUT] = np.rint(cut)
