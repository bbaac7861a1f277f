"""Plain rows of text: `input_ids`, `attention_mask` and any further features. Only a file's last row is padded."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from pretrain_ops.kernels import Int32s, Int32Table
from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.recipes.packed.packing import TABLE_TOKENS


def text_tables(
    tokens: Int32s, length: int, pad_id: int, before: list[int], after: list[int], features: int = 2
) -> Iterator[Int32Table]:
    """Cut the tokens into rows of `length`, each with the ids `before` and `after` around its text."""
    width = length - len(before) - len(after)
    whole, step = len(tokens) // width * width, max(1, TABLE_TOKENS // length) * width
    parts = [tokens[start : min(start + step, whole)].reshape(-1, width) for start in range(0, whole, step)]
    if whole < len(tokens):
        parts.append(tokens[None, whole:])
    for texts in parts:
        table, end = np.zeros((len(texts), features * length), np.int32), len(before) + texts.shape[1]
        used = end + len(after)
        table[:, : len(before)], table[:, len(before) : end], table[:, end:used] = before, texts, after
        table[:, used:length], table[:, length : length + used] = pad_id, 1
        yield table


class TextRowChecker:
    def __init__(
        self, length: int, special_ids: SpecialIds, noise_ids: Iterable[int], is_framed: bool, in_order: bool
    ) -> None:
        """In a file that is in order, only the last row may be padded."""
        self.counts: Counter[str] = Counter()
        self._length, self._ids, self._is_framed = length, special_ids, is_framed
        self._noise_ids, self._in_order = list(noise_ids), in_order
        self._seen, self._padded = 0, False

    def check(self, rows: Int32Table) -> str | None:
        if not len(rows):
            return None
        ids, mask = rows[:, : self._length], rows[:, self._length : 2 * self._length]
        used = mask.sum(axis=1)
        is_padding, is_short = np.arange(self._length) >= used[:, None], used < self._length
        faults = {
            "has an attention_mask that is not ones and then zeros": (mask == is_padding).any(axis=1) | (used == 0),
            "has padding that is not the padding token": (is_padding & (ids != self._ids["pad"])).any(axis=1),
            "follows a padded record": np.append(self._padded, is_short[:-1]) & self._in_order,
            "holds a mask or sentinel token, which only the readers may add": np.isin(ids, self._noise_ids).any(axis=1),
        }
        if self._is_framed:
            faults["does not close with the end token"] = ids[np.arange(len(ids)), used - 1] != self._ids["eos"]
            if "bos" in self._ids:
                faults["does not open with the start token"] = ids[:, 0] != self._ids["bos"]
        found = [(int(is_bad.argmax()), fault) for fault, is_bad in faults.items() if is_bad.any()]
        if found:
            index, fault = min(found, key=lambda each: each[0])
            return f"record {self._seen + index} {fault}"
        self._seen, self._padded = self._seen + len(rows), bool(is_short[-1])
        unknown = np.count_nonzero((ids == self._ids.get("unknown", -1)) & ~is_padding)
        self.counts.update(tokens=int(used.sum()), unknown_tokens=int(unknown))
        return None
