"""What must hold of every packed record, beyond its schema."""

from collections import Counter

import numpy as np

from pretrain_ops.kernels import Int32s, Int32Table, inline, kernel

_AT_ONCE = 32
_SOUND, _SEGMENTS, _POSITIONS, _NO_START, _NO_END, _PADDING, _CUT = range(7)
_FAULTS = {
    _SEGMENTS: "has segment_ids that do not count up from 1",
    _POSITIONS: "has positions that do not count up from 0 in each segment",
    _NO_START: "has a document that does not open with the start token",
    _NO_END: "has a document that does not close with the end token",
    _PADDING: "has padding that is not all zeros, or is not at the end of the file",
    _CUT: "cuts a document without giving it a whole row, which best_fit never does",
}


class PackedRowChecker:
    def __init__(self, bos_id: int, eos_id: int, unknown_id: int, in_order: bool, is_best_fit: bool) -> None:
        """In a file that is in order, only the last row may be padded or, with best_fit, cut without need."""
        self.counts: Counter[str] = Counter()
        # With best_fit, the rest of a long document has no start token and may lie anywhere in a row.
        self._special_ids = -1 if is_best_fit else bos_id, eos_id, unknown_id
        self._may_pad, self._counts_cuts = is_best_fit or not in_order, is_best_fit and in_order
        self._seen, self._padded, self._cuts = 0, False, 0

    def check(self, rows: Int32Table) -> str | None:
        sound, fault, tokens, unknown, self._cuts = _check_rows(
            rows, *self._special_ids, self._may_pad, self._counts_cuts, self._padded, self._cuts
        )
        self._seen += sound
        self._padded = not self._may_pad and tokens < sound * (rows.shape[1] // 3)
        self.counts.update(tokens=tokens, unknown_tokens=unknown)
        return f"record {self._seen} {_FAULTS[fault]}" if fault else None


@inline
def _goes_on(segments: Int32s, positions: Int32s, segment: int, position: int) -> bool:
    """Tell whether the next `_AT_ONCE` tokens continue a segment, which the processor can test side by side."""
    if len(segments) < _AT_ONCE:
        return False
    difference = 0
    for at in range(_AT_ONCE):
        difference |= segments[at] ^ segment | positions[at] ^ position + at
    return difference == 0


@kernel
def _check_rows(
    rows: Int32Table,
    bos_id: int,
    eos_id: int,
    unknown_id: int,
    may_pad: bool,
    counts_cuts: bool,
    padded: bool,
    cuts: int,
) -> tuple[int, int, int, int, int]:
    """Returns how many records are sound, the fault of the one after them, their tokens and unknown tokens, and `cuts`.

    That counts the open ends that best_fit does not explain. A file may have one: a document that goes on in the next.
    """
    size = rows.shape[1] // 3
    tokens = unknown = 0
    for index in range(len(rows)):
        row = rows[index]
        segments, positions = row[size:], row[2 * size :]
        used = segment = position = 0
        while used < size and segments[used]:
            if segments[used] != segment:
                if segments[used] != segment + 1:
                    return index, _SEGMENTS, tokens, unknown, cuts
                if used and row[used - 1] != eos_id:
                    return index, _NO_END, tokens, unknown, cuts
                if used and bos_id >= 0 and row[used] != bos_id:
                    return index, _NO_START, tokens, unknown, cuts
                segment, position = segment + 1, 0
            if positions[used] != position:
                return index, _POSITIONS, tokens, unknown, cuts
            unknown += row[used] == unknown_id
            used, position = used + 1, position + 1
            while position % _AT_ONCE == 1 and _goes_on(segments[used:size], positions[used:], segment, position):
                for at in range(_AT_ONCE):
                    unknown += row[np.uint64(used + at)] == unknown_id
                used, position = used + _AT_ONCE, position + _AT_ONCE
        for at in range(used, size):
            padded |= (row[at] | segments[at] | positions[at]) != 0
        if padded or not used:
            return index, _PADDING, tokens, unknown, cuts
        cuts += counts_cuts and row[used - 1] != eos_id and position < size
        if cuts > 1:
            return index, _CUT, tokens, unknown, cuts
        padded, tokens = used < size and not may_pad, tokens + used
    return len(rows), _SOUND, tokens, unknown, cuts
