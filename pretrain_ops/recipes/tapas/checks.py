"""What must hold of every TAPAS record, beyond its schema."""

from collections import Counter

import numpy as np

from pretrain_ops.kernels import Int32s, Int32Table, helper, inline, kernel
from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.recipes.tapas import features
from pretrain_ops.recipes.tapas.features import ONE_BITS
from pretrain_ops.recipes.tapas.settings import LEAST_TABLE_PIECES, MARKERS, TapasSettings
from pretrain_ops.recipes.tapas.vocabulary import CLS, SEP, UNKNOWN

_STOCK_MARKERS, _STOCK_UNKNOWN = (101, 102), 100  # The ids in all of Google's vocabularies.

_SOUND, _LENGTH, _SEGMENTS, _MARKERS, _OUTSIDE, _CELL_ORDER, _CELL_VALUES, _WEIGHTS, _MASK_COUNT, _POSITIONS = range(10)
_FAULTS = {
    _LENGTH: "has an input_mask that is not ones and then zeros, or input_ids beyond it",
    _SEGMENTS: "has segment_ids that do not say [CLS] text [SEP] table",
    _MARKERS: "has input_ids without [CLS] and [SEP] where its segment_ids put them",
    _OUTSIDE: "has a column, row, rank, numeric value or scale where there is no such cell",
    _CELL_ORDER: "has column_ids and row_ids that do not go through a table row by row",
    _CELL_VALUES: "has a cell whose ranks, numeric_values and numeric_values_scale do not fit together",
    _WEIGHTS: "has masked_lm_weights that are not ones and then zeros, or masked positions or ids beyond the ones",
    _MASK_COUNT: "has more masked pieces than masked_lm_prob allows",
    _POSITIONS: "has masked_lm_positions that do not ascend, or that lie outside the text and the table",
}


class TapasRowChecker:
    def __init__(self, settings: TapasSettings, special_ids: SpecialIds) -> None:
        self.counts: Counter[str] = Counter()
        self._length, self._share = settings.max_seq_length, settings.masked_lm_prob
        self._ids = [special_ids[symbol] for symbol in (CLS, SEP, UNKNOWN)] if special_ids else []
        self._seen = 0

    def check(self, rows: Int32Table) -> str | None:
        if not self._ids:  # Without a vocabulary, the first record sets the markers for the others.
            segments = rows[0, features.SEGMENTS * self._length :][: self._length]
            markers = int(rows[0, 0]), int(rows[0, segments.argmax() - 1])
            self._ids = [*markers, _STOCK_UNKNOWN if markers == _STOCK_MARKERS else -1]
        sound, fault, tokens, unknown = _check_rows(rows, self._length, self._share, *self._ids)
        self._seen += sound
        self.counts["tokens"] += tokens
        self.counts["unknown_tokens"] += unknown
        return None if fault == _SOUND else f"record {self._seen} {_FAULTS[fault]}"


@inline
def _count(values: Int32s, wanted: int) -> int:
    count = 0
    for at in range(len(values)):
        count += values[at] == wanted
    return count


@inline
def _is_all(values: Int32s, wanted: int) -> bool:
    return _count(values, wanted) == len(values)


@inline
def _is_nan(bits: int) -> bool:
    return bits & 0x7FFFFFFF > 0x7F800000


@helper
def _has_no_values(row: Int32s, length: int, start: int, end: int) -> bool:
    """Tell whether these tokens have no numeric values, as is right everywhere but in a table's body."""
    faults = 0
    for feature in (features.ROWS, features.RANKS, features.INVERSE_RANKS):
        faults += not _is_all(row[feature * length :][start:end], 0)
    for bits in row[features.VALUES * length :][start:end]:
        faults += not _is_nan(bits)
    return not faults and _is_all(row[features.SCALES * length :][start:end], ONE_BITS)


@helper
def _is_sound_body_cell(row: Int32s, length: int, start: int, end: int) -> bool:
    rank, inverse_rank = row[features.RANKS * length + start], row[features.INVERSE_RANKS * length + start]
    if (rank > 0) != (inverse_rank > 0) or not (rank or _is_nan(row[features.VALUES * length + start])):
        return False
    for feature in (features.RANKS, features.INVERSE_RANKS, features.VALUES):
        if not _is_all(row[feature * length :][start:end], row[feature * length + start]):
            return False
    return _is_all(row[features.SCALES * length :][start:end], int(np.float32(end - start).view(np.int32)))


@helper
def _check_table(row: Int32s, length: int, head: int, size: int) -> int:
    columns, rows = row[features.COLUMNS * length :][:length], row[features.ROWS * length :][:length]
    body = head + _count(rows[head:size], 0)
    if not (_is_all(columns[:head], 0) and _is_all(columns[size:], 0)):
        return _OUTSIDE
    width = columns[size - 1]
    if not head < body < size or width < 1:
        return _CELL_ORDER
    start, column, row_id = head, 1, 0
    while start < size:
        end = start
        while end < size and columns[end] == column and rows[end] == row_id:
            end += 1
        if end == start:
            return _CELL_ORDER
        if row_id and not _is_sound_body_cell(row, length, start, end):
            return _CELL_VALUES
        start, column, row_id = (end, column + 1, row_id) if column < width else (end, 1, row_id + 1)
    return _SOUND if _has_no_values(row, length, 0, body) and _has_no_values(row, length, size, length) else _OUTSIDE


@helper
def _check_sequence(row: Int32s, length: int, cls: int, sep: int) -> tuple[int, int, int]:
    """Returns a fault, where the table starts, and where it ends."""
    input_mask, segments = row[features.MASK * length :][:length], row[features.SEGMENTS * length :][:length]
    size = _count(input_mask, 1)
    head = size - _count(segments, 1)
    if not (_is_all(input_mask[size:], 0) and _is_all(row[size:length], 0)):
        return _LENGTH, head, size
    if not MARKERS < head <= size - LEAST_TABLE_PIECES or not _is_all(segments[head:size], 1):
        return _SEGMENTS, head, size
    return _check_table(row, length, head, size) if row[0] == cls and row[head - 1] == sep else _MARKERS, head, size


@kernel
def _check_rows(
    rows: Int32Table, length: int, share: float, cls: int, sep: int, unknown_id: int
) -> tuple[int, int, int, int]:
    """Returns how many records are sound, the fault of the one after them, and their tokens and unknown tokens."""
    tokens = unknown = 0
    for index in range(len(rows)):
        row = rows[index]
        fault, head, size = _check_sequence(row, length, cls, sep)
        if fault != _SOUND:
            return index, fault, tokens, unknown
        predictions = row[features.SEQUENCES * length : features.ID_START]
        most = len(predictions) // 3
        positions, originals, weights = predictions[:most], predictions[most : 2 * most], predictions[2 * most :]
        masked = _count(weights, ONE_BITS)
        if not (_is_all(weights[masked:], 0) and _is_all(positions[masked:], 0) and _is_all(originals[masked:], 0)):
            return index, _WEIGHTS, tokens, unknown
        if masked > max(1, np.rint(size * share)):
            return index, _MASK_COUNT, tokens, unknown
        previous = 0
        for at in range(masked):
            if not previous < positions[at] < size or positions[at] == head - 1:
                return index, _POSITIONS, tokens, unknown
            previous = positions[at]
            unknown += int(originals[at] == unknown_id) - int(row[previous] == unknown_id)
        tokens, unknown = tokens + size - MARKERS, unknown + _count(row[:size], unknown_id)
    return len(rows), _SOUND, tokens, unknown
