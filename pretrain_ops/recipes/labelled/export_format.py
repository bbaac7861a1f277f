"""What a teacher's export holds, for the one who writes it and the one who reads it."""

from collections.abc import Sequence

import numpy as np

from pretrain_ops.recipes.labelled.layouts import Array
from pretrain_ops.recipes.labelled.rows import LabelledRow
from pretrain_ops.recipes.labelled.settings import LabelledSettings
from pretrain_ops.recipes.labelled.writing import label_ids
from pretrain_ops.records.schema import Feature, Schema
from pretrain_ops.store.keys import key_of

EXPORT_FORMAT = "tfrecord"
"""An export is in the original's format, whatever the spec's `record_format` is."""
NO_LABEL = -1
SUM_TOLERANCE = 0.01


def export_schema(settings: LabelledSettings, feature_size: int) -> Schema:
    classes = len(settings.classes)
    return [
        Feature("label_id", classes if settings.is_multi_label else 1, classes, least=NO_LABEL),
        Feature("feature", feature_size, dtype="float32"),
        Feature("prob", classes, dtype="float32"),
        *(Feature(name, 1, dtype="bytes") for name in ("id", "text_key", "labels_key")),
    ]


def labels_key(settings: LabelledSettings) -> str:
    return key_of([settings.label_type, settings.classes])[:8]


def gold_labels(rows: Sequence[LabelledRow], settings: LabelledSettings) -> Array:
    return np.where([[row.labels is None] for row in rows], NO_LABEL, label_ids(rows, settings))


def unsound_probabilities(probabilities: Array, settings: LabelledSettings) -> Array:
    """Flag the rows that are not probabilities. NaN fails every comparison."""
    sound = ((probabilities >= 0) & (probabilities <= 1 + SUM_TOLERANCE)).all(axis=1)
    return np.asarray(~(sound & (settings.is_multi_label or abs(probabilities.sum(axis=1) - 1) <= SUM_TOLERANCE)))
