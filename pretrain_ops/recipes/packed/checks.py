"""What must hold of every packed record, beyond its schema."""

from collections import Counter

from pretrain_ops.kernels import Int32Table, kernel

_SOUND, _SEGMENTS, _POSITIONS, _NO_START, _NO_END, _PADDING = range(6)
_FAULTS = {
    _SEGMENTS: "has segment_ids that do not count up from 1",
    _POSITIONS: "has positions that do not count up from 0 in each segment",
    _NO_START: "has a document that does not open with the start token",
    _NO_END: "has a document that does not close with the end token",
    _PADDING: "has padding that is not all zeros, or is not at the end of the file",
}


class PackedRowChecker:
    def __init__(self, bos_id: int, eos_id: int, unknown_id: int, in_order: bool) -> None:
        """In a file that is in order, only the last row may be padded."""
        self.counts: Counter[str] = Counter()
        self._special_ids = bos_id, eos_id, unknown_id
        self._seen, self._padded, self._in_order = 0, False, in_order

    def check(self, rows: Int32Table) -> str | None:
        sound, fault, tokens, unknown = _check_rows(rows, *self._special_ids, self._padded, self._in_order)
        self._seen += sound
        self._padded = self._in_order and tokens < sound * (rows.shape[1] // 3)
        self.counts.update(tokens=tokens, unknown_tokens=unknown)
        return f"record {self._seen} {_FAULTS[fault]}" if fault else None


@kernel
def _check_rows(
    rows: Int32Table, bos_id: int, eos_id: int, unknown_id: int, padded: bool, in_order: bool
) -> tuple[int, int, int, int]:
    """Returns how many records are sound, the fault of the one after them, and their tokens and unknown tokens."""
    size = rows.shape[1] // 3
    tokens = unknown = 0
    for index in range(len(rows)):
        row = rows[index]
        segments, positions = row[size:], row[2 * size :]
        used = segment = position = 0
        while used < size and segments[used]:
            if segments[used] != segment:
                if segments[used] != segment + 1:
                    return index, _SEGMENTS, tokens, unknown
                if used and row[used - 1] != eos_id:
                    return index, _NO_END, tokens, unknown
                if used and bos_id >= 0 and row[used] != bos_id:
                    return index, _NO_START, tokens, unknown
                segment, position = segment + 1, 0
            if positions[used] != position:
                return index, _POSITIONS, tokens, unknown
            unknown += row[used] == unknown_id
            used, position = used + 1, position + 1
        for at in range(used, size):
            padded |= (row[at] | segments[at] | positions[at]) != 0
        if padded or not used:
            return index, _PADDING, tokens, unknown
        padded, tokens = in_order and used < size, tokens + used
    return len(rows), _SOUND, tokens, unknown
