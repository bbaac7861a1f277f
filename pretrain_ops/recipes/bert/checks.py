"""What must hold of every BERT record, beyond its schema."""

from collections import Counter

import numpy as np

from pretrain_ops.kernels import Int32s, Int32Table, helper, inline, kernel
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
def _count(values: Int32s, wanted: int) -> int:
    """Numba widens every result, so the casts double the speed."""
    count, narrow = np.int32(0), np.int32(wanted)
    for at in range(len(values)):
        count = np.int32(count + (values[at] == narrow))
    return count + 0  # type: ignore[return-value]


@inline
def _is_all(values: Int32s, wanted: int) -> bool:
    return _count(values, wanted) == len(values)


@helper
def _check_sequence(ids: Int32s, input_mask: Int32s, segments: Int32s, cls: int, sep: int) -> tuple[int, int, int]:
    """Returns a fault, the sequence's size, and where B starts."""
    size = _count(input_mask, 1)
    b_start = size - _count(segments, 1)
    if size < SHORTEST or not _is_all(input_mask[size:], 0) or not _is_all(ids[size:], 0):
        return _LENGTH, size, b_start
    if not 3 <= b_start <= size - 2 or not _is_all(segments[b_start:size], 1):
        return _SEGMENTS, size, b_start
    return _SOUND if ids[0] == cls and ids[b_start - 1] == sep and ids[size - 1] == sep else _MARKERS, size, b_start


@kernel
def _check_rows(
    rows: Int32Table, quotas: Int32s, may_fall_short: bool, cls: int, sep: int, unknown_id: int
) -> tuple[int, int, int, int]:
    """Returns how many records are sound, the fault of the one after them, and their tokens and unknown tokens."""
    length = len(quotas) - 1
    most = (rows.shape[1] - 1) // 3 - length
    tokens = unknown = 0
    for index in range(len(rows)):
        row = rows[index]
        ids, rest = row[:length], row[3 * length : -1]
        positions, originals, weights = rest[:most], rest[most : 2 * most], rest[2 * most :]
        fault, size, b_start = _check_sequence(ids, row[length : 2 * length], row[2 * length : 3 * length], cls, sep)
        if fault != _SOUND:
            return index, fault, tokens, unknown
        masked = _count(weights, ONE)
        if not (_is_all(weights[masked:], 0) and _is_all(positions[masked:], 0) and _is_all(originals[masked:], 0)):
            return index, _WEIGHTS, tokens, unknown
        if masked > quotas[size] or (masked < quotas[size] and not may_fall_short):
            return index, _MASK_COUNT, tokens, unknown
        previous = 0
        for at in range(masked):
            if not previous < positions[at] < size - 1 or positions[at] == b_start - 1:
                return index, _POSITIONS, tokens, unknown
            previous = positions[at]
            # The text's own tokens count, and not what masking put in their places.
            unknown += int(originals[at] == unknown_id) - int(ids[previous] == unknown_id)
        tokens, unknown = tokens + size - MARKERS, unknown + _count(ids[:size], unknown_id)
    return len(rows), _SOUND, tokens, unknown
