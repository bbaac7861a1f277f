"""TFRecord files, as `validate` and `inspect` read them. An input's first byte chooses the recipe."""

import gzip
import io
import re
import struct
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fuzz.framing import AS_IT_IS, as_file, inputs_for
from fuzz.samples import Sample, samples
from fuzz.target import Target, rewrite
from pretrain_ops.commands.inspect import find_source
from pretrain_ops.containers.errors import NoSuchRecord
from pretrain_ops.containers.tfrecord.decode import read_rows
from pretrain_ops.containers.tfrecord.examples import Example
from pretrain_ops.containers.tfrecord.frames import payloads_at
from pretrain_ops.errors import PretrainOpsError
from pretrain_ops.pipeline.record_checks import FileCheck
from pretrain_ops.records.schema import Schema, column_starts, is_ragged
from pretrain_ops.report.sampling import Sampler
from tests.records.protobuf import frame
from tests.records.tables import tables as tables_of

_EDIT = struct.Struct("<BHBi")


def validation(folder: Path) -> Target:
    """The decoders and then the recipe's checks. What they accept, the plain reader must read alike."""
    known, path = samples(folder / "builds"), folder / "validated.tfrecord"

    def check(data: bytes) -> str:
        sample, content = known[sum(data[:1]) % len(known)], as_file(data[1:])
        rewrite(path, content)
        facts = sample.tokenizer.model_dump(include={"vocab_size", "special_ids"})
        problem = FileCheck(path=str(path), recipe=sample.recipe, records=None, **facts)().problem
        if not problem and not is_ragged(schema := _schema(sample)):
            rows = [row for table in tables_of(io.BytesIO(content).readinto, schema) for row in table]
            for row, (_, payload) in zip(rows, payloads_at(io.BytesIO(content), range(len(rows))), strict=True):
                _compare(row, Example(payload), schema)
            with pytest.raises(NoSuchRecord):
                next(payloads_at(io.BytesIO(content), [len(rows)]))
        return _outcome(sample, problem and problem.removeprefix(f"{path}: "))

    return Target(_seeds(known), check)


def row_checks(folder: Path) -> Target:
    """Tables that fit their schema, which few mutations of a file do. Each edit fills a run of one feature."""
    known = [sample for sample in samples(folder / "builds") if not is_ragged(_schema(sample))]
    tables = [next(read_rows(io.BytesIO(_file(sample)).readinto, _schema(sample))).table.copy() for sample in known]

    def check(data: bytes) -> str:
        choice, edits = sum(data[:1]), data[1 : len(data) - (len(data) - 1) % _EDIT.size]
        sample, table = known[choice % len(known)], tables[choice % len(known)].copy()
        schema = _schema(sample)
        starts = column_starts(schema)
        for number, place, length, value in _EDIT.iter_unpack(edits):
            feature, values = schema[number % len(schema)], np.split(table, starts[1:-1], axis=1)[number % len(schema)]
            if feature.dtype == "int64":
                value = feature.least + value % (feature.limit - feature.least)
            row, first = divmod(place % values.size, values.shape[1])
            values[row, first : first + length] = np.int64(value).astype(np.int32)
        is_foreign = choice >= 128 and sample.recipe.kind in ("bert", "tapas")
        checker = sample.recipe.row_checker({} if is_foreign else sample.tokenizer.special_ids)
        return _outcome(sample, checker.check(table))

    no_edit = _EDIT.pack(0, 0, 0, 0)
    return Target([bytes([first + number]) + no_edit for first in (0, 128) for number in range(len(known))], check)


def inspection(folder: Path) -> Target:
    """The plain reader, with the recipe's view of what it finds, and the guess at a foreign file's settings."""
    known, path = samples(folder / "builds"), folder / "inspected.tfrecord"
    sources = [replace(find_source(sample.build.path, None, None), path=str(path)) for sample in known]
    listings = [sample.build.manifest().files[0] for sample in known]

    def check(data: bytes) -> None:
        choice, content = sum(data[:1]), as_file(data[1:])
        source = sources[choice % len(known)]
        rewrite(path, content)
        with suppress(PretrainOpsError):
            source.read(first=choice // 128, count=2)
        listed = listings[choice % len(known)].model_copy(update={"records": 2, "bytes": len(content)})
        report = Sampler(source.recipe, source.tokenizer, [listed], lambda _: str(path))
        report.samples()
        report.views()
        if source.recipe.kind in ("bert", "tapas"):
            source.recipe.find_script_output(str(path))

    return Target([*_seeds(known), bytes([0, AS_IT_IS]) + gzip.compress(_file(known[0]), mtime=0)], check)


def _seeds(known: list[Sample]) -> list[bytes]:
    return [bytes([number]) + each for number, sample in enumerate(known) for each in inputs_for(sample.payloads)]


def _schema(sample: Sample) -> Schema:
    return sample.recipe.features(sample.tokenizer.vocab_size)


def _file(sample: Sample) -> bytes:
    return b"".join(map(frame, sample.payloads))


def _compare(row: np.ndarray, record: Example, schema: Schema) -> None:
    for feature, values in zip(schema, np.split(row, column_starts(schema)[1:-1]), strict=True):
        if feature.dtype == "bytes":
            assert [values[1]] == list(map(len, record[feature.name]))
        elif feature.is_wide:
            assert values.view(np.int64).tolist() == record[feature.name]
        else:
            held_as = np.float32 if feature.dtype == "float32" else np.int32 if feature.least < 0 else np.uint32
            assert np.array_equal(values.view(held_as), record[feature.name], equal_nan=True)


def _outcome(sample: Sample, problem: str | None) -> str:
    return f"{sample.recipe.kind}: " + re.sub(r"-?\d[\d,.]*", "N", problem or "sound")
