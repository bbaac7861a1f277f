"""The documents that a step is given: their texts in one buffer, so that no Python object need stand for one."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from pretrain_ops.documents.table import DocumentTable

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Batch:
    """Document `i` is `data[starts[i]:ends[i]]`, which is whole and valid UTF-8. Other bytes may lie between two."""

    data: NDArray[np.uint8]
    """The texts' bytes. They may be read-only, as `kernels.Bytes` is."""
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    column: Callable[[str], list[bytes]]
    """A function that gives each document's `id` or `metadata`."""
    _shared: dict[object, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of_table(cls, table: DocumentTable) -> Self:
        return cls(np.frombuffer(table.content, np.uint8), *table.text_bounds(), table.column)

    @classmethod
    def of(cls, texts: Sequence[str | bytes], ids: Sequence[str] = (), metadata: Sequence[dict[str, Any]] = ()) -> Self:
        columns = {"id": [each.encode() for each in ids], "metadata": list(map(msgspec.json.encode, metadata))}
        return cls(*_joined(texts), lambda name: columns[name] or [b""] * len(texts))

    def __len__(self) -> int:
        return len(self.starts)

    @functools.cached_property
    def contents(self) -> list[bytes]:
        """Each document's text as UTF-8."""
        data = self.data.tobytes()
        return [data[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    @functools.cached_property
    def texts(self) -> list[str]:
        return [content.decode() for content in self.contents]

    @functools.cached_property
    def ids(self) -> list[str]:
        return [each.decode() for each in self.column("id")]

    @functools.cached_property
    def metadata(self) -> list[dict[str, Any]]:
        """The fields that `corpus.metadata` lists, and a web page's `url`."""
        return [msgspec.json.decode(each) if each else {} for each in self.column("metadata")]

    def only(self, row: int) -> Self:
        """Return a batch of one of the documents."""
        data = self.data[self.starts[row] : self.ends[row]]
        return type(self)(data, np.array([0]), np.array([len(data)]), lambda name: [self.column(name)[row]])

    def shared(self, work: Callable[..., Result], *arguments: object) -> Result:
        """Return `work(self, *arguments)`, which is done only once however many steps ask for it."""
        if (key := (work, *arguments)) not in self._shared:
            self._shared[key] = work(self, *arguments)
        result: Result = self._shared[key]
        return result

    def share(self, work: Callable[..., Result], result: Result) -> None:
        """Give `shared(work)` its result, which a transform may know from its own work."""
        self._shared[work,] = result

    def with_data(self, data: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64]) -> Self:
        """Return the same documents with other texts."""
        if not len(starts) == len(ends) == len(self):
            raise ValueError(f"{len(starts)} texts cannot stand for {len(self)} documents")
        return type(self)(data, starts, ends, self.column)

    def with_texts(self, texts: Sequence[str | bytes]) -> Self:
        return self.with_data(*_joined(texts))


def _joined(texts: Sequence[str | bytes]) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64]]:
    contents = [text.encode() if isinstance(text, str) else text for text in texts]
    edges = np.cumsum([0, *map(len, contents)], dtype=np.int64)
    return np.frombuffer(b"".join(contents), np.uint8), edges[:-1].copy(), edges[1:].copy()
