"""While a recipe writes a record file, it notes which of the shard's documents each record comes from.

A recipe lays the documents out along a line, usually of tokens. Each document covers one stretch of that line, and
each record holds some spans of it. Documents go by their places in `Recipe.documents`, so nothing here has a name.

    documents  0 0 0 1 1 1 1 1 2 2
    records    [0   ] [1   ] [2   ]
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pretrain_ops.documents.corpus_reader import Piece

Places = NDArray[np.uint32]
_NONE = np.empty(0, np.uint32)


class Origins:
    def __init__(self) -> None:
        self._sizes, self._spans, self._span_records = [_NONE], [_NONE], [_NONE]
        self._placed: Places | None = None
        self.spans_per_record = 0
        """This stays 0 if each span names its record."""
        self.reasons: dict[int, str] = {}
        """The reason why a document is in no record, unless that is its lack of tokens."""
        self.is_known = True
        """If this is false, any record may hold any of the shard's documents."""

    @property
    def documents(self) -> Places:
        """The start and end of each document. One without tokens is empty, and no two overlap."""
        sizes = np.concatenate(self._sizes)
        ends = np.cumsum(sizes, dtype=np.uint32)
        return np.column_stack([ends - sizes, ends]) if self._placed is None else self._placed

    @property
    def end(self) -> int:
        """The end of the last document that `add_documents` placed."""
        return int(np.concatenate(self._sizes).sum())

    @property
    def spans(self) -> Places:
        return np.concatenate(self._spans).reshape(-1, 2)

    @property
    def span_records(self) -> Places:
        return np.concatenate(self._span_records)

    def place_documents(self, spans: ArrayLike) -> None:
        """Give each document's start and end, if they do not simply follow each other."""
        self._placed = _flat(spans).reshape(-1, 2)

    def add_documents(self, sizes: ArrayLike) -> None:
        """Place the next documents one after another."""
        self._sizes.append(_flat(sizes))

    def add_records(self, spans: ArrayLike, spans_per_record: int = 1) -> None:
        """Note the next records, as the start and the end of each of their spans."""
        self._spans.append(_flat(spans))
        self.spans_per_record = spans_per_record

    def add_spans(self, records: ArrayLike, starts: ArrayLike, ends: ArrayLike) -> None:
        """Do this in place of `add_records` if the records differ in their number of spans."""
        self._spans.append(_flat(np.column_stack([starts, ends])))
        self._span_records.append(_flat(records))

    def cut_into_rows(self, tokens: int, width: int) -> None:
        starts = np.arange(0, tokens, width)
        self.add_records(np.column_stack([starts, np.minimum(starts + width, tokens)]))

    def add_record_for_each_document(self) -> None:
        documents = self.documents
        self.add_records(documents[documents[:, 0] < documents[:, 1]])


def _flat(values: ArrayLike) -> Places:
    return np.array(values, np.uint32).ravel()


def document_lines(pieces: Sequence[Piece]) -> NDArray[np.int64]:
    """Return each document's first line and the one after its text, among the pieces' lines as `as_lines` has them."""
    lines: list[tuple[int, int]] = []
    first = 0
    for piece in pieces:
        content, documents = b"\n", piece.documents
        for index, document in enumerate(documents):
            content, size = document.content, len(document.content) - document.gap
            # Text that is read from its own file has the file's line numbers, which saves counting.
            is_numbered = not piece.tables and index + 1 < len(documents)
            line_feeds = documents[index + 1].line - document.line if is_numbered else content.count(b"\n")
            if size or (piece.continues and not index):
                lines.append((first, first + line_feeds - content.count(b"\n", size) + _has_open_line(content, size)))
            first += line_feeds
        first += _has_open_line(content, len(content))
    return np.array(lines, np.int64).reshape(-1, 2)


def _has_open_line(content: bytes, end: int) -> bool:
    return bool(content[content.rfind(b"\n", 0, end) + 1 : end].strip(b"\r"))
