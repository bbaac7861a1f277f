"""The documents that reading or curation left out. The dropped table names them; the uncurated corpus has the text."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.curation import step_class
from pretrain_ops.curation.base import Transform
from pretrain_ops.curation.batch import Batch
from pretrain_ops.documents.block_keys import are_listed, keys_of_document, url_in
from pretrain_ops.documents.document import Document
from pretrain_ops.documents.purged import BLANKED
from pretrain_ops.storage import files
from pretrain_ops.store.dropped import READING, RECORDS, scan_dropped
from pretrain_ops.store.manifest import source_blocks
from pretrain_ops.tracing.build_index import BuildIndex
from pretrain_ops.tracing.results import Dropped, TracedDocument
from pretrain_ops.tracing.texts import TextIsGone, documents_of_piece, excerpt

BLOCKLIST, PII = "blocklist", "pii"
_FIRST_BATCH, _LARGEST_BATCH = 32, 1 << 16

Start = tuple[str, str, int | None]
"""A document's source, file and line."""


def dropped_with_ids(index: BuildIndex, ids: Sequence[str]) -> Iterator[TracedDocument]:
    for table in scan_dropped(index.build, index.manifest, id=ids) if index.manifest.dropped else ():
        yield from _documents_in(table)


def dropped_among(index: BuildIndex, matches: Iterable[tuple[Start, str]]) -> Iterator[TracedDocument]:
    """Yield those of some uncurated documents that were dropped, each with the text that is given for it.

    Each batch reads the whole table, so batches grow. The first is small, since a page may need no more.
    """
    matches, size = iter(matches), _FIRST_BATCH
    while texts := dict(islice(matches, size)):
        found, lines = dict[Start, TracedDocument](), {line for _, _, line in texts}
        for table in scan_dropped(index.build, index.manifest, file=list({file for _, file, _ in texts})):
            rows = (table.slice(at, 1) for at, line in enumerate(table["line"].to_pylist()) if line in lines)
            found |= {(each.source, each.file, each.line): each for row in rows for each in _documents_in(row)}
        for start, text in texts.items():
            if (document := found.get(start)) and _may_show(document):
                document.text = text
                yield document
        size = min(4 * size, _LARGEST_BATCH)


def _documents_in(table: Any) -> Iterator[TracedDocument]:
    """Yield the documents in a dropped table, except those that the recipe left out, which come from the index."""
    for row in (row for batch in table.to_batches(_FIRST_BATCH) for row in batch.to_pylist()):
        if row["stage"] != RECORDS:
            dropped = Dropped(row["stage"], row["reason"], row["duplicate_of"])
            yield TracedDocument(row["id"], row["source"], row["file"], row["line"], dropped)


def _may_show(document: TracedDocument) -> bool:
    """Tell whether a dropped document's text may be shown. A bad row has none, and blocklisted text never is."""
    return document.dropped is not None and document.dropped.stage not in (READING, BLOCKLIST)


class DroppedTexts:
    """Reads the text of dropped documents. The last piece is cached, since neighbours are often asked for in turn."""

    def __init__(self, index: BuildIndex) -> None:
        self._index = index
        self._piece: dict[tuple[int, int], Sequence[Document]] = {}

    def start_of(self, document: TracedDocument, characters: int) -> str | None:
        """Return the start of a document's text, or None if it may not be shown. Raise `TextIsGone` if it is lost."""
        shards, line = self._index.listed.uncurated, document.line or 0
        before = [
            (number, piece)
            for number, shard in enumerate(shards if _may_show(document) else ())
            for piece, (name, at) in enumerate(zip(shard.names, shard.ranges, strict=True))
            if (shard.source, name) == (document.source, document.file) and at.first_line <= line
        ]
        if not before:
            return None
        number, piece = place = before[-1]
        if place not in self._piece:
            self._piece = {place: documents_of_piece(self._index, shards[number], piece)}
        found = next((each for each in self._piece[place] if each.line == line), None)
        if not found or self.is_taken_down(found):
            return None
        return excerpt(self.masked(found, document.source), characters)

    def is_taken_down(self, document: Document) -> bool:
        """Check the blocklists themselves, since the table names only the first step that dropped a document."""
        keys = np.array(list(keys_of_document(document.id.decode(), url_in(document.metadata))), np.uint64)
        is_listed = any(are_listed(keys, each).any() for each in self._blocklists)
        return is_listed or document.metadata == BLANKED

    @functools.cached_property
    def _blocklists(self) -> list[NDArray[np.uint64]]:
        names = self._index.manifest.curation.blocklists if self._index.manifest.curation else []
        try:
            paths = (self._index.output.in_store("curated", "inputs", name) for name in names)
            return [np.frombuffer(files.read_bytes(path), "<u8") for path in paths]
        except FileNotFoundError:
            raise TextIsGone("The store no longer has the blocklist of this build.") from None

    def masked(self, document: Document, source: str) -> bytes:
        """Return its text as the source's `pii` steps would have left it, had it not been dropped."""
        spec, batch = self._index.manifest.spec, Batch.of([document.text])
        for entry in (*source_blocks(spec["corpus"])[source].get("curate", ()), *spec.get("curate", ())):
            if PII in entry:
                step = step_class(PII).model_validate({**entry[PII], "kind": PII})
                assert isinstance(step, Transform)
                batch = step.rewrite(batch)
        return batch.contents[0]
