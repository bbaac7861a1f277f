"""Documents as an Arrow record batch, which is the form in which a block is stored."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from pretrain_ops.documents.document import Document
from pretrain_ops.store.columns import bytes_column, number_column

if TYPE_CHECKING:
    import pyarrow

# Columns are read as buffers, since pyarrow's conversions import pandas, which takes a second.
_NUMBERS = {"line": np.int64, "gap": np.int32, "is_file": np.int8, "ends": np.int8}


class _Parts(io.RawIOBase):
    """A sink that keeps the buffers that it is given, so that they are copied only once."""

    def __init__(self) -> None:
        self.parts: list[Any] = []

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self.parts.append(content)
        return len(content)


def encode_table(documents: Sequence[Document], content: bytes) -> bytes:
    """Encode documents as an Arrow stream. `content` is their contents, joined.

    Lines count from the first document's, so that an edit earlier in the file leaves these bytes as they are.
    """
    import pyarrow

    def numbers(name: str, values: list[int]) -> pyarrow.Array:
        return number_column(np.array(values, _NUMBERS[name]))

    first_line = documents[0].line
    columns = {
        "content": bytes_column([each.content for each in documents], content),
        "id": bytes_column([each.id for each in documents]),
        "metadata": bytes_column([each.metadata for each in documents]),
        "line": numbers("line", [each.line - first_line for each in documents]),
        "gap": numbers("gap", [each.gap for each in documents]),
        "is_file": numbers("is_file", [each.is_file for each in documents]),
        "ends": numbers("ends", [each.ends for each in documents]),
    }
    batch, sink = pyarrow.RecordBatch.from_arrays(list(columns.values()), list(columns)), _Parts()
    with pyarrow.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return b"".join(sink.parts)


class DocumentTable:
    def __init__(self, stored: bytes, first_line: int) -> None:
        import pyarrow

        self._batch, self._first_line = pyarrow.ipc.open_stream(stored).read_next_batch(), first_line

    @property
    def content(self) -> memoryview:
        """The contents of all its documents, joined."""
        return memoryview(self._batch["content"].buffers()[2])[: self._offsets("content")[-1]]

    def text_bounds(self) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
        """Return where each document's text starts and ends in `content`."""
        offsets = self._offsets("content")
        return offsets[:-1].copy(), offsets[1:] - self._numbers("gap")

    def id_buffers(self) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
        """Return the documents' ids, joined, and their offsets."""
        offsets = self._offsets("id")
        return np.frombuffer(self._batch["id"].buffers()[2] or b"", np.uint8, offsets[-1]), offsets

    def lines(self) -> np.ndarray[Any, Any]:
        lines: np.ndarray[Any, Any] = self._numbers("line") + self._first_line
        return lines

    def __iter__(self) -> Iterator[Document]:
        lines = self.lines().tolist()
        are_files, ends = (self._numbers(name).astype(bool).tolist() for name in ("is_file", "ends"))
        contents, ids, metadata = map(self.column, ("content", "id", "metadata"))
        return map(Document, contents, lines, self._numbers("gap").tolist(), ids, metadata, are_files, ends)

    def _numbers(self, name: str) -> np.ndarray[Any, Any]:
        return np.frombuffer(self._batch[name].buffers()[1], _NUMBERS[name], len(self._batch))

    def _offsets(self, name: str) -> np.ndarray[Any, Any]:
        return np.frombuffer(self._batch[name].buffers()[1], np.int64, len(self._batch) + 1)

    def column(self, name: str) -> list[bytes]:
        """Return each document's `content`, `id` or `metadata`."""
        if not (buffer := self._batch[name].buffers()[2]):
            return [b""] * len(self._batch)
        joined = memoryview(buffer)
        return [joined[start:end].tobytes() for start, end in pairwise(self._offsets(name).tolist())]
