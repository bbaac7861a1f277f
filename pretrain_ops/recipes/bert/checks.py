"""What must hold of every BERT record, beyond its schema."""

from collections import Counter

import numpy as np

from pretrain_ops.kernels import Int32s, Int32Table, inline, kernel
from pretrain_ops.kernels.lanes import LANES, count_from, load, load_before, repeated, set_lanes, total
from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.recipes.bert.examples import ONE
from pretrain_ops.recipes.bert.settings import MARKERS, SHORTEST, BertSettings

_STOCK_MARKERS, _STOCK_UNKNOWN = (101, 102), 100  # The ids in all of Google's vocabularies.

_SOUND, _LENGTH, _SEGMENTS, _MARKERS, _WEIGHTS, _MASK_COUNT, _POSITIONS = range(7)
_FAULTS = {
    _LENGTH: f"has an input_mask that is not {SHORTEST} or more ones and then zeros, or input_ids beyond it",
    _SEGMENTS: "has segment_ids that do not say [CLS] A [SEP] B [SEP]",
    _MARKERS: "has input_ids without [CLS] and [SEP] where its segment_ids put them",
    _WEIGHTS: "has masked_lm_weights that are not ones and then zeros, or masked positions or ids beyond the ones",
    _MASK_COUNT: "has {masked} masked tokens of {size}, but the settings ask for {quota}",
    _POSITIONS: "has masked_lm_positions that do not ascend, or that lie outside A and B",
}


class BertRowChecker:
    def __init__(self, settings: BertSettings, special_ids: SpecialIds) -> None:
        self.counts: Counter[str] = Counter()
        self._settings = settings
        self._quotas = np.array(settings.mask_quotas(), np.int32)
        self._ids = [special_ids[symbol] for symbol in ("[CLS]", "[SEP]", "[UNK]")] if special_ids else []
        self._seen = 0

    def check(self, rows: Int32Table) -> str | None:
        if not self._ids:  # Without a vocabulary, the first record sets the markers for the others.
            markers = int(rows[0, 0]), int(rows[0, self._size(rows[0]) - 1])
            self._ids = [*markers, _STOCK_UNKNOWN if markers == _STOCK_MARKERS else -1]
        sound, fault, tokens, unknown = _check_rows(rows, self._quotas, self._settings.do_whole_word_mask, *self._ids)
        self._seen += sound
        self.counts["tokens"] += tokens
        self.counts["unknown_tokens"] += unknown
        if fault == _SOUND:
            return None
        size = self._size(rows[sound])
        masked = np.count_nonzero(rows[sound, -1 - self._settings.predictions : -1])
        return f"record {self._seen} " + _FAULTS[fault].format(masked=masked, size=size, quota=self._quotas[size])

    def _size(self, row: Int32s) -> int:
        return int(np.count_nonzero(row[self._settings.max_seq_length : 2 * self._settings.max_seq_length]))


@inline
def _count(row: Int32s, start: int, end: int, wanted: int) -> int:
    """Count a value other than 0 in `row[start:end]`."""
    counts = repeated(0)
    while start + LANES < end:
        counts, start = counts - (load(row, start) == wanted), start + LANES
    return total(counts - (load_before(row, start, end) == wanted))  # type: ignore[no-any-return]


@inline
def _check_sequence(row: Int32s, length: int, size: int, b_start: int, unknown_id: int) -> tuple[int, int]:
    """Check the ids, the mask and the segments. Return a fault, and the number of unknown tokens."""
    beyond = outside_b = unknown = repeated(0)
    positions = count_from(0)
    for at in range(0, length, LANES):
        ids, is_token = load_before(row, at, length), positions < size
        beyond |= (is_token ^ -1) & (ids | load_before(row, length + at, 2 * length))
        outside_b |= is_token & (positions > b_start - 1) & (load_before(row, 2 * length + at, 3 * length) ^ 1)
        unknown -= is_token & (ids == unknown_id)
        positions += LANES
    if size < SHORTEST or set_lanes(beyond != 0):
        return _LENGTH, 0
    if not 3 <= b_start <= size - 2 or set_lanes(outside_b != 0):
        return _SEGMENTS, 0
    return _SOUND, total(unknown)


@inline
def _check_predictions(
    row: Int32s, start: int, most: int, masked: int, size: int, b_start: int, unknown_id: int
) -> tuple[int, int]:
    """Check the positions, ids and weights from `start` on. Return a fault, and the number of unknown ids."""
    beyond = misplaced = unknown = repeated(0)
    for at in range(start, start + most, LANES):
        positions, originals = load_before(row, at, start + most), load_before(row, at + most, start + 2 * most)
        is_used = count_from(at - start) < masked
        beyond |= (is_used ^ -1) & (positions | originals | load_before(row, at + 2 * most, start + 3 * most))
        previous = load_before(row, at - 1, start + most) & (count_from(at - start) > 0)
        is_in_place = (previous < positions) & (positions < size - 1) & (positions != b_start - 1)
        misplaced |= is_used & (is_in_place ^ -1)
        unknown -= is_used & (originals == unknown_id)
    return _WEIGHTS if set_lanes(beyond != 0) else _POSITIONS if set_lanes(misplaced) else _SOUND, total(unknown)


@kernel
def _check_rows(
    rows: Int32Table, quotas: Int32s, may_fall_short: bool, cls: int, sep: int, unknown_id: int
) -> tuple[int, int, int, int]:
    """Return how many records are sound, the fault of the one after them, and their tokens and unknown tokens."""
    length = len(quotas) - 1
    most, positions = (rows.shape[1] - 1) // 3 - length, 3 * length
    tokens = unknown = 0
    for index in range(len(rows)):
        row = rows[index]
        size = _count(row, length, 2 * length, 1)
        b_start = size - _count(row, 2 * length, 3 * length, 1)
        fault, unknown_shown = _check_sequence(row, length, size, b_start, unknown_id)
        if fault == _SOUND and (row[0] != cls or row[b_start - 1] != sep or row[size - 1] != sep):
            fault = _MARKERS
        if fault != _SOUND:
            return index, fault, tokens, unknown
        masked = _count(row, positions + 2 * most, positions + 3 * most, ONE)
        fault, unknown_masked = _check_predictions(row, positions, most, masked, size, b_start, unknown_id)
        if fault != _WEIGHTS and (masked > quotas[size] or (masked < quotas[size] and not may_fall_short)):
            fault = _MASK_COUNT
        if fault != _SOUND:
            return index, fault, tokens, unknown
        tokens, unknown = tokens + size - MARKERS, unknown + unknown_shown + unknown_masked
        if unknown_shown:  # The text's own tokens count, and not what masking put in their places.
            for at in range(positions, positions + masked):
                unknown -= row[row[at]] == unknown_id
    return len(rows), _SOUND, tokens, unknown
