"""A labelled record as its model sees it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pretrain_ops.recipes.labelled.settings import LabelledSettings
from pretrain_ops.recipes.view import Text, View, masked_lm_targets, runs

if TYPE_CHECKING:
    from pretrain_ops.records.record import Record

_VALUES = ("qas_id", "class_ratio", "label_probs", "label_ratio", "distillation_ratio", "adv_ids")


def view_of(record: Record, settings: LabelledSettings) -> View:
    ids: list[int] = []
    parts = []
    for side in settings.sides:
        tokens = record[f"input_ids{side}"]
        shown = [at for at, flag in enumerate(record.get(f"input_mask{side}", tokens)) if flag]
        if side:
            parts += [Text(side[1].upper(), range(len(ids), len(ids) + len(shown)))] if shown else []
        else:
            segments = runs(record["segment_ids"][: len(shown)])
            parts += [Text(name, places) for name, places in zip("AB", segments, strict=False)]
        ids += [tokens[at] for at in shown]
    return View(
        ids=ids,
        parts=parts,
        targets=masked_lm_targets(record) if settings.masked_lm_prob else None,
        padding=len(settings.sides) * settings.sequence_length - len(ids),
        label=_label(record, settings),
        values={name: record[name] for name in _VALUES if name in record},
    )


def _label(record: Record, settings: LabelledSettings) -> str:
    if record.get("label_ratio") == [0]:
        return "unlabelled"
    if not settings.is_multi_label:
        return settings.classes[int(record["label_ids"][0])]
    return ", ".join(name for name, flag in zip(settings.classes, record["label_ids"], strict=True) if flag) or "none"
