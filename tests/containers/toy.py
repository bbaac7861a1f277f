"""A container in one file. Like Parquet, it has a footer, so it cannot be read without seeking."""

import json
import zlib
from itertools import pairwise

from pretrain_ops.containers.base import Container
from pretrain_ops.containers.errors import DamagedRecord, NoSuchRecord
from pretrain_ops.records.record import Record
from pretrain_ops.records.schema import column_starts
from pretrain_ops.records.tables import as_tables, numbers_of


class JsonRecords(Container):
    """Each record is deflated JSON. The records' offsets follow, and then where that list starts."""

    suffix = ".toy"

    def versions(self):
        return {"zlib": zlib.ZLIB_RUNTIME_VERSION}

    def write(self, records, schema):
        offsets, columns = [0], list(zip(schema, pairwise(column_starts(schema)), strict=True))
        for table, _ in records:
            for row in table:
                values = {
                    feature.name: numbers_of(feature, row[start:end]).tolist() for feature, (start, end) in columns
                }
                content = zlib.compress(json.dumps(values).encode())
                offsets.append(offsets[-1] + len(content))
                yield memoryview(content), 1
        yield memoryview(json.dumps(offsets).encode() + offsets[-1].to_bytes(8, "little")), 0

    def read(self, file, schema):
        return as_tables(self.read_at(file, range(len(_offsets(file)) - 1), schema), schema)

    def read_at(self, file, indices, schema):
        offsets = _offsets(file)
        for index in indices:
            if not 0 <= index < len(offsets) - 1:
                raise NoSuchRecord(index)
            file.seek(offsets[index])
            try:
                values = json.loads(zlib.decompress(file.read(offsets[index + 1] - offsets[index])))
            except zlib.error as error:
                raise DamagedRecord(index, offsets[index], "it does not inflate") from error
            yield Record(values, {feature.name: feature.dtype for feature in schema}, index)


def _offsets(file):
    file.seek(-8, 2)
    file.seek(int.from_bytes(file.read(8), "little"))
    return json.loads(file.read()[:-8])
