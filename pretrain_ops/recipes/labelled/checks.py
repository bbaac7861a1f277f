"""What must hold of every labelled record, beyond its schema."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from pretrain_ops.kernels import Int32Table
from pretrain_ops.recipes.base import SpecialIds
from pretrain_ops.recipes.labelled.export_format import unsound_probabilities
from pretrain_ops.recipes.labelled.layouts import Array, Columns
from pretrain_ops.recipes.labelled.settings import LabelledSettings
from pretrain_ops.records.schema import column_starts
from pretrain_ops.records.tables import numbers_of
from pretrain_ops.tokenization.wordpiece_vocabulary import UNKNOWN


class LabelledRowChecker:
    def __init__(self, settings: LabelledSettings, special_ids: SpecialIds) -> None:
        self.counts: Counter[str] = Counter()
        self._settings, self._special_ids, self._seen = settings, special_ids, 0
        self._schema = settings.features(vocab_size=1)

    def check(self, rows: Int32Table) -> str | None:
        parts = zip(self._schema, np.split(rows, column_starts(self._schema)[1:-1], axis=1), strict=True)
        columns = {each.name: numbers_of(each, part) for each, part in parts}
        self._count(columns)
        faults = [(int(faulty.argmax()), fault) for fault, faulty in self._faults(columns) if faulty.any()]
        first, self._seen = self._seen, self._seen + len(rows)
        return f"record {first + min(faults)[0]} {min(faults)[1]}" if faults else None

    def _count(self, columns: Columns) -> None:
        """Count tokens without [CLS] and [SEP], or short texts could never have too many unknown tokens."""
        markers = [self._special_ids[name] for name in ("[CLS]", "[SEP]") if name in self._special_ids]
        for side in self._settings.sides:
            ids = columns[f"input_ids{side}"]
            tokens = ids[(columns.get(f"input_mask{side}", ids) != 0) & ~np.isin(ids, markers)]
            self.counts.update(tokens=len(tokens), unknown_tokens=int((tokens == self._special_ids[UNKNOWN]).sum()))

    def _faults(self, columns: Columns) -> Iterator[tuple[str, Array]]:
        """Yield each fault, with a flag for each record."""
        settings = self._settings
        for name, values in columns.items():
            if values.dtype == np.float32:
                yield f"has NaN or infinity in {name}", np.logical_not(np.isfinite(values).all(axis=1))
        if settings.layout == "student":
            yield "has neither a label nor a teacher", columns["label_ratio"] + columns["distillation_ratio"] <= 0
            yield "has label_probs that are not probabilities", unsound_probabilities(columns["label_probs"], settings)
            return
        for side in settings.sides:
            ids, mask = columns[f"input_ids{side}"], columns[f"input_mask{side}"]
            last = ids[np.arange(len(ids)), mask.shape[1] - 1 - mask[:, ::-1].argmax(axis=1)]
            yield f"has input_ids{side} that do not start with [CLS]", ids[:, 0] != self._special_ids["[CLS]"]
            yield f"has input_ids{side} that do not end with [SEP]", last != self._special_ids["[SEP]"]
            yield f"has a token where input_mask{side} is 0", ((mask == 0) & (ids != 0)).any(axis=1)
        if settings.masked_lm_prob:
            is_token = np.take_along_axis(columns["input_mask"], columns["masked_lm_positions"], axis=1)
            yield "has a masked position in its padding", (is_token == 0).any(axis=1)
