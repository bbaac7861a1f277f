"""What must hold of every XLNet record, beyond its schema."""

from collections import Counter

import numpy as np

from pretrain_ops.kernels import Int32s, Int32Table, helper, kernel
from pretrain_ops.recipes.xlnet.settings import CLS, MARKERS, SEP, UNK, XLNetSettings

_SOUND, _MASK_COUNT, _SEGMENTS, _TARGETS, _ROW_ORDER = range(5)
_FAULTS = {
    _MASK_COUNT: "has {masked} masked tokens, but num_predict is {num_predict}",
    _SEGMENTS: "has a seg_id or markers that do not say A <sep> B <sep> <cls>",
    _TARGETS: "has a target that is not its input shifted by one",
    _ROW_ORDER: "does not continue its row of the batch before; XLNet's records may not be shuffled or rebatched",
}


class XLNetRowChecker:
    def __init__(self, settings: XLNetSettings) -> None:
        self.counts: Counter[str] = Counter()
        self._settings = settings
        self._next_tokens = np.full(settings.bsz_per_host, -1, np.int32)
        self._seen = 0

    def check(self, rows: Int32Table) -> str | None:
        seq_len, num_predict = self._settings.seq_len, self._settings.predictions
        sound, fault, unknown = _check_rows(rows, self._seen, num_predict, self._next_tokens)
        self._seen += sound
        self.counts["tokens"] += sound * (seq_len - MARKERS)
        self.counts["unknown_tokens"] += unknown
        if fault == _SOUND:
            return None
        masked = rows[sound, seq_len : 2 * seq_len].sum()
        return f"record {self._seen} " + _FAULTS[fault].format(masked=masked, num_predict=num_predict)


@helper
def _check_record(tokens: Int32s, mask: Int32s, target: Int32s, segments: Int32s, num_predict: int) -> int:
    size = len(tokens)
    masked = in_a = descents = unshifted = 0
    for at in range(size):
        masked += mask[at]
        in_a += segments[at] == 0
    for at in range(size - 1):
        descents += segments[at] > segments[at + 1]
    if masked != num_predict:
        return _MASK_COUNT
    if descents or segments[-2] != 1 or segments[-1] != 2 or in_a <= size // 2:
        return _SEGMENTS
    if tokens[in_a - 1] != SEP or tokens[-2] != SEP or tokens[-1] != CLS:
        return _SEGMENTS
    # The targets of the last token of A and of B are not among the inputs.
    for at in range(size - MARKERS):
        unshifted += target[at] != tokens[at + 1]
    unshifted -= target[in_a - 2] != SEP
    return _TARGETS if unshifted or target[-2] != CLS or target[-1] != CLS else _SOUND


@kernel
def _check_rows(rows: Int32Table, seen: int, num_predict: int, next_tokens: Int32s) -> tuple[int, int, int]:
    """Returns how many records are sound, the fault of the one after them, and their unknown tokens."""
    size = rows.shape[1] // 4
    unknown = 0
    for index in range(len(rows)):
        row = rows[index]
        tokens = row[:size]
        fault = _check_record(tokens, row[size : 2 * size], row[2 * size : 3 * size], row[3 * size : -1], num_predict)
        batch_row = (seen + index) % len(next_tokens)
        if fault == _SOUND and next_tokens[batch_row] >= 0 and next_tokens[batch_row] != tokens[0]:
            fault = _ROW_ORDER
        if fault != _SOUND:
            return index, fault, unknown
        next_tokens[batch_row] = tokens[size // 2]
        for at in range(size):
            unknown += tokens[at] == UNK
    return len(rows), _SOUND, unknown
