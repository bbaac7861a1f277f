"""What must hold of every XLNet record, beyond its schema."""

from collections import Counter

import numpy as np

from pretrain_ops.kernels import Int32s, Int32Table, kernel
from pretrain_ops.kernels.lanes import LANES, count_from, load, repeated, total
from pretrain_ops.recipes.xlnet.settings import CLS, MARKERS, SEP, UNK, XLNetSettings

_SOUND, _MASK_COUNT, _SEGMENTS, _TARGETS, _ROW_ORDER = range(5)
_FAULTS = {
    _MASK_COUNT: "has {masked} masked tokens, but num_predict is {num_predict}",
    _SEGMENTS: "has a seg_id or markers that do not follow the layout A <sep> B <sep> <cls>",
    _TARGETS: "has a target that is not its input shifted by one",
    _ROW_ORDER: "does not continue its row of the previous batch; XLNet's records may not be shuffled or rebatched",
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


@kernel
def _check_rows(rows: Int32Table, seen: int, num_predict: int, next_tokens: Int32s) -> tuple[int, int, int]:
    """Return how many records are sound, the fault of the one after them, and their unknown tokens."""
    size = rows.shape[1] // 4
    mask, target, segments, all_unknown = size, 2 * size, 3 * size, 0
    for index in range(len(rows)):
        row = rows[index]
        masks = a_places = falls = differences = unknowns = repeated(0)
        for first in range(0, size - 1, LANES):
            # The last step overlaps the one before, and the last place is checked below.
            at = min(first, size - LANES)
            counts = (count_from(at) > first - 1) & (count_from(at) < size - 1)
            segment = load(row, segments + at)
            masks += load(row, mask + at) & counts
            a_places -= (segment == 0) & counts
            falls -= (segment > load(row, segments + at + 1)) & counts
            differences -= (load(row, target + at) != load(row, at + 1)) & counts
            unknowns -= (load(row, at) == UNK) & counts
        masked, in_a, descents, unshifted = total(masks), total(a_places), total(falls), total(differences)
        if masked + row[mask + size - 1] != num_predict:
            return index, _MASK_COUNT, all_unknown
        if descents or row[segments + size - 2] != 1 or row[segments + size - 1] != 2 or in_a <= size // 2:
            return index, _SEGMENTS, all_unknown
        if row[in_a - 1] != SEP or row[size - 2] != SEP or row[size - 1] != CLS:
            return index, _SEGMENTS, all_unknown
        # The targets of the last token of A and of B are not among the inputs.
        unseen = (row[target + in_a - 2] != SEP) + (row[target + size - 3] != SEP)
        if unshifted != unseen or row[target + size - 2] != CLS or row[target + size - 1] != CLS:
            return index, _TARGETS, all_unknown
        batch_row = (seen + index) % len(next_tokens)
        if next_tokens[batch_row] >= 0 and next_tokens[batch_row] != row[0]:
            return index, _ROW_ORDER, all_unknown
        next_tokens[batch_row] = row[size // 2]
        all_unknown += total(unknowns)
    return len(rows), _SOUND, all_unknown
