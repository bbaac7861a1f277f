"""The work that needs all rows at once: the label map, checking the ids, and joining the teacher's outputs."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pretrain_ops.errors import InputError
from pretrain_ops.recipes.labelled import names
from pretrain_ops.recipes.labelled.class_names import NO_CLASS
from pretrain_ops.recipes.labelled.layouts import Columns
from pretrain_ops.recipes.labelled.row_index import RowIndex
from pretrain_ops.recipes.labelled.rows import PlacedRow, placed_rows
from pretrain_ops.recipes.labelled.settings import USUAL_FEATURE_SIZE, LabelledSettings
from pretrain_ops.recipes.labelled.teacher import Export
from pretrain_ops.recipes.labelled.writing import as_attachment
from pretrain_ops.recipes.preparation import Preparation, WholeCorpus
from pretrain_ops.store.keys import key_of

FEW_CLASSES = 20


def prepare_corpus(settings: LabelledSettings, label_column: str | None, corpus: WholeCorpus) -> Preparation:
    def id_scope(each: PlacedRow) -> object:
        """Ids often start again in each source and split, which matters only if they must name a teacher's outputs."""
        source = corpus.shards[each.shard].source
        return None if settings.teacher else (source, corpus.sources[source].splits.get(each.path))

    rows = RowIndex(lambda: placed_rows(corpus.documents()), bool(settings.teacher), id_scope)
    rows.check_ids()
    found = {"labels": _labels(settings, label_column, rows.examples, corpus)}
    if settings.layout == "student":
        found |= _of_student(settings, rows.examples, corpus)
    export = Export(settings.teacher, settings.model_copy(update=found), rows) if settings.teacher else None
    records = export.join() if export else np.arange(0)
    sizes = {"feature_size": export.features.shape[1] if export else settings.feature_size or USUAL_FEATURE_SIZE}

    has_qas_ids, attachments = settings.layout != "student", []
    qas_ids = (rows.qas_ids() if has_qas_ids else np.arange(0))[:, None]
    for numbers in np.split(np.argsort(rows.shards, kind="stable"), np.cumsum(np.bincount(rows.shards))[:-1]):
        columns: Columns = {"qas_id": qas_ids[numbers]} if has_qas_ids else {}
        if export:
            own = records[numbers]
            columns = {"label_probs": export.probabilities[own], "distillation_feature": export.features[own]}
        attachments.append(corpus.keep(as_attachment(columns)))
    return Preparation(
        settings=found | sizes if settings.layout == "student" else found,
        attachments=attachments,
        inputs={"the teacher's outputs": key_of(attachments)} if export else {},
        warnings=[*_warnings(rows, settings), *(export.warnings if export else [])],
    )


def _labels(settings: LabelledSettings, column: str | None, rows: Sequence[PlacedRow], corpus: WholeCorpus) -> Any:
    places = names.label_places(rows)
    if not places and column:
        raise InputError(
            f"No row has a label in a column {column!r}. Name the right one in corpus.columns.label. For a student "
            "that learns from its teacher alone, set that to null, and list the teacher's labels in recipe.labels."
        )
    declared = names.declared_labels(rows)
    if not settings.labels:
        names.refuse_scores(places)
    names.refuse_unlisted_minus_one(places, settings.labels)
    kept = corpus.kept.get("labels")
    if kept and NO_CLASS in kept and not settings.labels:
        if not declared:
            raise InputError(
                f"The latest build has the labels {json.dumps(kept, ensure_ascii=False):.400}, but -1 is a class only "
                "if recipe.labels lists it. Set that to the same list to keep the ids, or to the list without -1."
            )
        kept = None  # The files' class names say that it never was a class.
    if declared and not (settings.labels or kept):
        labels = names.settle_names("label", places, declared, "the list of classes in the corpus's files")
    else:
        labels = _settled("label", places, settings.labels, kept)
    if len(labels) < 2:
        raise InputError(f"The corpus has only the labels {labels}, and a classifier needs two. Set recipe.labels.")
    if unknown := sorted(set(settings.class_weights or ()) - set(labels)):
        raise InputError(f"recipe.class_weights: {unknown[0]!r} is not among the labels {labels}. Rename or remove it.")
    return labels


def _settled(noun: str, places: dict[str, str], given: list[str] | None, kept: list[str] | None) -> list[str]:
    if given:
        return names.settle_names(noun, places, given, f"recipe.{noun}s")
    return names.settle_names(noun, places, kept, "the latest build, whose ids are kept,")


def _of_student(settings: LabelledSettings, rows: Sequence[PlacedRow], corpus: WholeCorpus) -> dict[str, Any]:
    places = names.first_places((each.row.domain, each.place) for each in rows if each.row.domain)
    domains = _settled("domain", places, settings.domains, corpus.kept.get("domains"))
    if domains and (lacking := next((each for each in rows if not each.row.domain), None)):
        raise InputError(
            f"{lacking.place}: it has no domain, but each row needs one of {domains[:20]}. Add it, or set "
            "`corpus.columns: {domain: null}` to ignore the domains."
        )
    has_text_b = any(each.row.text_b for each in rows) if settings.has_text_b is None else settings.has_text_b
    return {"domains": domains, "has_text_b": has_text_b}


def _warnings(rows: RowIndex, settings: LabelledSettings) -> Iterator[str]:
    examples = rows.examples
    if any(each.row.id for each in examples) and (lacking := next((e for e in examples if not e.row.id), None)):
        yield f"{lacking.place}: it has no id, though other rows do, so qas_id holds row numbers. Add one."
    labelled, classes = len(rows.where(lambda each: each.row.labels)), len(names.label_places(examples))
    are_named = settings.labels or any(each.class_names for each in examples)
    if classes > max(labelled / 2, FEW_CLASSES) and not are_named:
        yield (
            f"{labelled:,} rows have {classes:,} different labels, and each becomes a class. If they are scores "
            "or ids, group them, or name the right column in corpus.columns.label."
        )
