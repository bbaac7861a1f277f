"""Random access for any container, through its `read_at`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pretrain_ops.containers.base import Container, Fetched, Fetcher, StoredFile
from pretrain_ops.containers.errors import UnreadableFile, UnreadableRecord
from pretrain_ops.records.schema import Indices, Rows, Schema
from pretrain_ops.records.tables import as_table
from pretrain_ops.storage import files


class PlainFetcher(Fetcher):
    def __init__(self, container: Container, stored_files: Sequence[StoredFile], schema: Schema) -> None:
        self._container, self._files, self._schema = container, stored_files, schema

    def fetch(self, places: Indices, indices: Indices) -> Fetched:
        def records() -> Iterator[dict[str, Any]]:
            for place in np.unique(places).tolist():
                try:
                    container = self._container.of_file(location := self._files[place].location)
                    with files.open_to_read(location) as file:
                        for record in container.read_at(file, indices[places == place].tolist(), self._schema):
                            yield dict(record.checked(self._schema))
                except (UnreadableRecord, FileNotFoundError, ValueError) as error:
                    raise UnreadableFile(place, str(error)) from error

        table, blob = as_table(records(), self._schema)
        return lambda picks: Rows(table[picks], blob)
