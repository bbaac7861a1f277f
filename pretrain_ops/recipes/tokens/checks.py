"""What must hold of a document's record, beyond its schema."""

from collections import Counter

import numpy as np

from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.records.sequences import Sequences


class DocumentChecker:
    def __init__(self, special_ids: SpecialIds) -> None:
        self.counts: Counter[str] = Counter()
        self._ids, self._seen = special_ids, 0

    def check(self, rows: Sequences) -> str | None:
        if (is_short := rows.lengths <= 1 + ("bos" in self._ids)).any():
            return f"record {self._seen + is_short.argmax()} has no token of text"
        ends = (("bos", rows.starts[:-1], "open with the start"), ("eos", rows.starts[1:] - 1, "close with the end"))
        for role, places, rule in ends:
            if role in self._ids and (is_wrong := rows.values[places] != self._ids[role]).any():
                return f"record {self._seen + is_wrong.argmax()} does not {rule} token"
        unknown = np.count_nonzero(rows.values == self._ids["unknown"]) if "unknown" in self._ids else 0
        self.counts.update(tokens=len(rows.values), unknown_tokens=int(unknown))
        self._seen += len(rows)
        return None
