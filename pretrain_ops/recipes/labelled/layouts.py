"""Tokens as the sequences of each layout, a batch of rows at a time.

With a length of 8, the texts `a b c` and `x y z` give:

    joint, and side a of both_orders    [CLS] a b c [SEP] x y [SEP]
    side b of both_orders               [CLS] x y [SEP] a b c [SEP]
    side a of separate                  [CLS] a b c [SEP] 0 0 0
    side a of student                   a b c 0 0 0 0 0
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.recipes.labelled.settings import MARKERS, LabelledSettings
from pretrain_ops.recipes.labelled.words import Tokens

Array = NDArray[Any]
Columns = dict[str, Array]
"""Each feature's values, with a row for each record."""


class _Text(NamedTuple):
    """One text of each row."""

    starts: Array
    sizes: Array
    """The number of tokens that are kept of each text."""


class Sequences:
    """`tokens` has each row's text a, then its text b."""

    def __init__(self, tokens: Tokens, settings: LabelledSettings, special_ids: SpecialIds) -> None:
        self._tokens, self._settings, self._special_ids = tokens, settings, special_ids
        self._starts = tokens.texts.starts[:-1].reshape(-1, 2)
        self.sizes = np.diff(tokens.texts.starts).reshape(-1, 2)
        self.kept = _kept_sizes(self.sizes, settings)
        self.truncated_texts = int(np.count_nonzero(self.kept < self.sizes))
        self.truncated_tokens = int((self.sizes - self.kept).sum())

    def __getitem__(self, rows: slice | Array) -> Columns:
        a, b = (_Text(self._starts[rows, side], self.kept[rows, side]) for side in (0, 1))
        if self._settings.layout == "joint":
            return self._marked("", a, b)
        if self._settings.layout == "student":
            return self._bare("_a", a) | self._bare("_b", b)
        if self._settings.arrangement == "separate":
            return self._marked("_a", a, None) | self._marked("_b", b, None)
        return self._marked("_a", a, b) | self._marked("_b", b, a)

    def _copy(self, text: _Text, table: Array, out: Array, first: Array) -> tuple[Array, Array]:
        """Write each row's text from its column `first` on. Returns the rows and columns that were written."""
        rows, offsets = np.nonzero(np.arange(self._settings.max_seq_length) < text.sizes[:, None])
        places = rows, first[rows] + offsets
        out[places] = table[self._tokens.texts.values[text.starts[rows] + offsets]]
        return places

    def _bare(self, side: str, text: _Text) -> Columns:
        count, columns = len(text.sizes), {}
        for name, table in (("input_ids", self._tokens.ids), ("input_char_ids", self._tokens.characters)):
            out = np.zeros((count, self._settings.max_seq_length, *table.shape[1:]), np.int32)
            if out.size:
                self._copy(text, table, out, np.zeros(count, np.int64))
                columns[name + side] = out.reshape(count, -1)
        return columns

    def _marked(self, side: str, first: _Text, second: _Text | None) -> Columns:
        settings, count = self._settings, len(first.sizes)
        ids, mask, segments = np.zeros((3, count, settings.sequence_length), np.int32)
        ids[:, 0], mask[:, 0] = self._special_ids["[CLS]"], 1
        start, positions = np.ones(count, np.int64), np.arange(settings.sequence_length)
        for segment, text in enumerate([first, second] if second else [first]):
            mask[self._copy(text, self._tokens.ids, ids, start)] = 1
            end = start + (settings.max_seq_length if settings.arrangement == "fixed_slots" else text.sizes)
            # A joint record without a text b ends with its first [SEP].
            rows = np.flatnonzero(text.sizes if segment and settings.layout == "joint" else end)
            ids[rows, end[rows]], mask[rows, end[rows]] = self._special_ids["[SEP]"], 1
            segments[rows] += segment * ((positions >= start[rows, None]) & (positions <= end[rows, None]))
            start = end + 1
        return {f"input_ids{side}": ids, f"input_mask{side}": mask, f"segment_ids{side}": segments}


def _kept_sizes(sizes: Array, settings: LabelledSettings) -> Array:
    length = settings.max_seq_length
    if settings.layout == "student" or settings.arrangement == "fixed_slots":
        return np.asarray(np.minimum(sizes, length))
    if settings.layout == "pair" and settings.arrangement == "separate":
        return np.asarray(np.minimum(sizes, length - 2))
    # What is left when the longer text, or b on a tie, loses its last token until both fit.
    a, b = sizes.T
    room = length - MARKERS + ((b == 0) & (settings.layout == "joint"))
    kept_b = np.minimum(b, np.maximum(room // 2, room - a))
    return np.stack([np.minimum(a, room - kept_b), kept_b], axis=1)
