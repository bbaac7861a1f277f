"""Joining a teacher's export to a student's rows."""

import json
import tempfile
from collections.abc import Iterator
from itertools import islice
from typing import cast

import numpy as np

from pretrain_ops.containers import container_for
from pretrain_ops.containers.errors import DamagedRecord, UnreadableRecord
from pretrain_ops.documents.readers.row import listed
from pretrain_ops.errors import InputError
from pretrain_ops.progress import plural
from pretrain_ops.recipes.labelled.export_format import (
    EXPORT_FORMAT,
    NO_LABEL,
    export_schema,
    gold_labels,
    labels_key,
    unsound_probabilities,
)
from pretrain_ops.recipes.labelled.layouts import Array
from pretrain_ops.recipes.labelled.row_index import RowIndex, hashes_of
from pretrain_ops.recipes.labelled.settings import LabelledSettings
from pretrain_ops.records.record import Record
from pretrain_ops.records.schema import ANY_INT64, DataType, Feature, Rows, Schema, column_starts
from pretrain_ops.records.tables import numbers_of
from pretrain_ops.storage import files

_AGAIN = "Export the teacher's predictions again, with this corpus among export.corpus."


def _any_values(name: str, length: int, dtype: DataType) -> Feature:
    if dtype == "int64":
        return Feature(name, length, ANY_INT64.stop, least=ANY_INT64.start)
    return Feature(name, length, dtype=dtype)


def _ids_in(record: Record, name: str) -> list[str]:
    return [each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in record.get(name, [])]


class Export:
    """A teacher's exported outputs. They are kept in a temporary file, since many rows' vectors outgrow memory."""

    def __init__(self, path: str, settings: LabelledSettings, rows: RowIndex) -> None:
        self._path, self._settings, self._rows = path, settings, rows
        self.warnings: list[str] = []
        schema = self._schema()
        starts = column_starts(schema)
        spans = {feature.name: slice(*starts[at : at + 2]) for at, feature in enumerate(schema)}
        hashes: dict[str, list[Array]] = {feature.name: [] for feature in schema if feature.dtype == "bytes"}
        with files.open_to_read(path) as file, tempfile.TemporaryFile() as spill:
            try:
                for table, blob in cast(Iterator[Rows], container_for(EXPORT_FORMAT).read(file, schema)):
                    spill.write(table.tobytes())
                    for name, found in hashes.items():
                        texts = (blob[start:end].decode(errors="replace") for start, end in table[:, spans[name]])
                        found.append(hashes_of(texts))
            except DamagedRecord as damage:
                raise InputError(f"{path}: {damage}.{self._whose(damage.index)} {_AGAIN}") from damage
            spill.flush()
            numbers = np.memmap(spill, np.int32, "r").reshape(-1, starts[-1])
        self._hashes = {name: np.concatenate(found) for name, found in hashes.items()}
        self._numbers = {
            each.name: numbers_of(each, numbers[:, spans[each.name]]) for each in schema if each.dtype != "bytes"
        }
        self.probabilities, self.features = self._numbers["prob"], self._numbers["feature"]

    def join(self) -> Array:
        """Return the index of each row's record."""
        if "labels_key" in self._hashes and any(self._hashes["labels_key"] != hashes_of([labels_key(self._settings)])):
            raise InputError(
                f"{self._path} is from a teacher with other labels than this student's "
                f"{json.dumps(self._settings.classes, ensure_ascii=False):.200}, or another label_type. Set "
                "recipe.labels and recipe.label_type to the teacher's, which are in its build's manifest.json."
            )
        is_by_position = False
        if "id" in self._hashes or "id" in self._numbers:
            records = self._by_id("id", self._rows.ids)
        elif "qas_id" in self._numbers:
            ids = self._rows.integer_ids()
            is_by_position = ids is None
            records = self._by_id("qas_id", np.arange(len(self._rows)) if ids is None else ids)
        else:
            records, is_by_position = self._by_position(), True
        if "text_key" in self._hashes:
            changed = self._hashes["text_key"][records] != self._rows.text_keys
            self._refuse(changed, records, "is for another text with this id")
        else:
            ours = gold_labels([each.row for each in self._rows.examples], self._settings)[self._rows.kinds]
            theirs = self._numbers["label_id"][records]
            compared = ((ours != NO_LABEL) & (theirs != NO_LABEL)).any(axis=1)
            differs = compared & (ours != theirs).any(axis=1)
            self._refuse(differs, records, "has another label_id than this row, so it may be another row's")
            if is_by_position:
                self._judge_order(int(compared.sum()))
        unsound = unsound_probabilities(self.probabilities, self._settings)[records]
        self._refuse(unsound, records, "has a prob that holds NaN, or is not probabilities")
        not_finite = ~np.isfinite(self.features.sum(axis=1, dtype=np.float64))[records]
        self._refuse(not_finite, records, "has a feature that holds NaN or infinity")
        return records

    def _judge_order(self, compared: int) -> None:
        """Refuse or warn of a join by position, as far as labels cannot confirm the records' order."""
        said = f"{self._path} has no ids, so it is joined by position"
        if not compared:
            raise InputError(
                f"{said}. No row has a label in both it and the corpus, so the order cannot be checked. {_AGAIN}"
            )
        if unchecked := len(self._rows) - compared:
            self.warnings.append(
                f"{said}. The labels of {plural(compared, 'row')} agree, but the order of "
                f"{plural(unchecked, 'unlabelled row')} cannot be checked. {_AGAIN}"
            )

    def _refuse(self, faulty: Array, records: Array, fault: str) -> None:
        if faulty.any():
            first, others = int(faulty.argmax()), int(faulty.sum()) - 1
            more = f" The same is true of {plural(others, 'more row')}." if others else ""
            raise InputError(
                f"{self._rows[first].place}: its teacher output, record {records[first]} of {self._path}, "
                f"{fault}.{more} {_AGAIN}"
            )

    def _by_id(self, name: str, wanted: Array) -> Array:
        """`wanted` has each row's number for `qas_id`, and the hash of its id for `id`."""
        ids = self._hashes[name] if name in self._hashes else self._numbers[name][:, 0]
        if name == "id" and name in self._numbers:
            ids = hashes_of(map(str, ids))
        distinct, firsts, groups = np.unique(ids, return_index=True, return_inverse=True)
        for index in np.flatnonzero(firsts[groups] != np.arange(len(ids))).tolist():
            if not self._are_equal(first := int(firsts[groups[index]]), index):
                raise InputError(
                    f"{self._path}: records {first} and {index} have the duplicate id "
                    f"{_ids_in(self._record(index), name)[0]!r}, and differ. {_AGAIN}"
                )
        places = np.minimum(np.searchsorted(distinct, wanted), len(distinct) - 1)
        if len(missing := np.flatnonzero(distinct[places] != wanted)):
            row = self._rows[int(missing[0])]
            raise InputError(
                f"{row.place}: {self._path} has no teacher output for its id "
                f"{row.row.export_id if name == 'id' else str(wanted[missing[0]])!r}. "
                f"{len(missing):,} of {len(wanted):,} rows have none. {_AGAIN}"
            )
        return np.asarray(firsts[places])

    def _are_equal(self, one: int, other: int) -> bool:
        return all(np.array_equal(self._numbers[name][one], self._numbers[name][other]) for name in ("prob", "feature"))

    def _by_position(self) -> Array:
        records, rows = len(self.probabilities), len(self._rows)
        if records != rows:
            first = f" The first row with no teacher output is {self._rows[records].place}." if records < rows else ""
            raise InputError(
                f"{self._path} has no ids, so it can only be joined by position, but it has {records:,} records for "
                f"{rows:,} rows.{first} {_AGAIN}"
            )
        return np.arange(rows)

    def _schema(self) -> Schema:
        """Return the schema of the first record, which all others must share."""
        try:
            first = self._record(0)
            lengths = {name: len(first[name]) for name in first}
        except (UnreadableRecord, ValueError) as error:
            raise InputError(f"recipe.teacher: {self._path} is not a teacher's export: {error}. {_AGAIN}") from error
        settings = self._settings
        needed = export_schema(settings, settings.feature_size or lengths.get("feature") or 1)[:3]
        for feature in needed:
            if feature.name not in lengths:
                raise InputError(f"{self._path} has no {feature.name!r}. Its features are {listed(lengths)}. {_AGAIN}")
            if lengths[feature.name] != feature.length:
                cause = "recipe.feature_size" if feature.name == "feature" else f"the labels {listed(settings.classes)}"
                raise InputError(
                    f"{self._path}: record 0 has a {feature.name!r} of length {lengths[feature.name]}, and by {cause} "
                    f"it should be {feature.length}.{self._whose(0)} Give the recipe the teacher's settings."
                )
        others = [name for name in lengths if all(name != feature.name for feature in needed)]
        sizes = {name: 1 if first.dtypes[name] == "bytes" else lengths[name] or 1 for name in others}
        return [*needed, *(_any_values(name, sizes[name], first.dtypes[name]) for name in others)]

    def _record(self, index: int) -> Record:
        schema = export_schema(self._settings, 1)  # Any schema makes a message of another kind an error.
        with files.open_to_read(self._path) as file:
            return next(container_for(EXPORT_FORMAT).read_at(file, [index], schema))

    def _whose(self, index: int) -> str:
        """Return a sentence that names the row of a faulty record, if that can still be told."""
        try:
            record = self._record(index)
            ids = _ids_in(record, "id")
        except (UnreadableRecord, ValueError):
            return ""
        rows = (each for each in self._rows if each.row.export_id in ids) if ids else islice(self._rows, index, None)
        return f" It is for {row.place}." if (row := next(rows, None)) and "qas_id" not in record else ""
