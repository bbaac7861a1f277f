"""The questions that `trace` answers."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from pretrain_ops.documents.document import Document
from pretrain_ops.store.dropped import RECORDS
from pretrain_ops.tracing.build_index import BuildIndex, Held
from pretrain_ops.tracing.dropped import DroppedTexts, Start, dropped_among, dropped_with_ids
from pretrain_ops.tracing.indexed_corpus import Place
from pretrain_ops.tracing.results import WHOLE, Dropped, Page, Trace, TracedDocument
from pretrain_ops.tracing.shard_list import NamedShard
from pretrain_ops.tracing.steps import step_records
from pretrain_ops.tracing.texts import TextIsGone, Texts, documents_of_piece, excerpt, phrase_pattern

SHUFFLE = "shuffle"
NOT_DRAWN = "not drawn for the shuffled epoch, because of its source's weight"
_NOT_EXACT = (
    "The recipe does not say which documents a record holds, so every document and record of the same shard is named. "
    'To be exact, give each item that it yields an "@documents" key.'
)
_MOST_BLANK_BYTES = 1 << 12

OnProgress = Callable[[int, int], object]
Found = tuple[Place, str | None] | TracedDocument
"""A document that reached the recipe, with any text that is already at hand, or one that was dropped before that."""


def trace_records(index: BuildIndex, numbers: Sequence[int], split: str = "train", page: Page = WHOLE) -> Trace:
    """Name the documents in these records."""
    held = index.documents_in(numbers, split)
    starts = list(held)[page.offset : page.end]
    trace = Trace(index.build.path, split, list(numbers), [], has_more=page.offset + len(starts) < len(held))
    trace.documents = _described(index, {start: held[start] for start in starts}, {}, page, trace)
    return trace


def trace_step(model_dir: str, step: int, page: Page = WHOLE) -> Trace:
    """Name the documents that a training read in one step."""
    index, numbers, notes = step_records(model_dir, step)
    trace = trace_records(index, numbers, page=page)
    trace.notes += notes
    return trace


def trace_documents(index: BuildIndex, ids: Iterable[str], split: str = "train", page: Page = WHOLE) -> Trace:
    """Find the documents with any of these ids: first those that reached the recipe, and then the dropped ones."""
    ids = list(ids)
    entries = index.with_ids({each.encode(errors="backslashreplace") for each in ids})
    trace = Trace(index.build.path, split, [], [])
    return _completed(
        index, chain(((entry.place, None) for entry in entries), dropped_with_ids(index, ids)), page, trace
    )


def trace_text(
    index: BuildIndex, phrase: str, split: str = "train", page: Page = WHOLE, progress: OnProgress | None = None
) -> Trace:
    """Find the documents whose text has a phrase. `progress` gets the shards done and their number, and may raise."""
    trace = Trace(index.build.path, split, [], [])
    search = _Search(index, phrase_pattern(phrase), page.characters, trace, progress)
    return _completed(index, chain(search.kept(), dropped_among(index, search.uncurated())), page, trace)


def searched_shards(index: BuildIndex) -> list[NamedShard]:
    return [*index.shards, *(index.listed.uncurated if index.manifest.dropped else ())]


class _Search:
    def __init__(
        self, index: BuildIndex, pattern: re.Pattern[bytes], characters: int, trace: Trace, progress: OnProgress | None
    ) -> None:
        self._index, self._pattern, self._characters, self._trace = index, pattern, characters, trace
        self._uncurated = searched_shards(index)[len(index.shards) :]
        self._progress, self._total = progress or (lambda *_: None), len(index.shards) + len(self._uncurated)

    def kept(self) -> Iterator[Found]:
        index, last, tail = self._index, None, b""
        for number, shard in enumerate(index.shards):
            for piece, first in enumerate([0, *index.documents(number).piece_ends[:-1]]):
                documents = self._read(shard, piece)
                for row, document in enumerate(documents, first):
                    # A phrase may lie across the cut in a document that spans shards.
                    text = document.content if document.begins else tail + document.content
                    if self._pattern.search(text) and (start := index.start_of(Place(number, row))) != last:
                        last = start
                        yield start, self._excerpt(text[: len(text) - document.gap])
                    tail = b"" if document.ends else text[-(len(self._pattern.pattern) + _MOST_BLANK_BYTES) :]
                tail = tail if documents else b""
            self._progress(number + 1, self._total)

    def uncurated(self) -> Iterator[tuple[Start, str]]:
        texts = DroppedTexts(self._index)
        for done, shard in enumerate(self._uncurated, len(self._index.shards) + 1):
            for piece, name in enumerate(shard.names):
                for document in self._read(shard, piece):
                    if self._pattern.search(document.content) and self._may_show(texts, document):
                        text = self._excerpt(texts.masked(document, shard.source)) if self._characters else ""
                        yield (shard.source, name, document.line), text
            self._progress(done, self._total)

    def _read(self, shard: NamedShard, piece: int) -> Sequence[Document]:
        try:
            return documents_of_piece(self._index, shard, piece)
        except TextIsGone as error:
            self._miss(error)
            return []

    def _may_show(self, texts: DroppedTexts, document: Document) -> bool:
        try:
            return not texts.is_taken_down(document)
        except TextIsGone as error:
            self._miss(error)
            return False

    def _miss(self, error: TextIsGone) -> None:
        self._trace.complete = False
        _note(self._trace, f"{error} Some of its text was not searched.")

    def _excerpt(self, text: bytes) -> str:
        match = self._characters and self._pattern.search(text)
        return excerpt(text, self._characters, match.start() if match else 0) if self._characters else ""


def _completed(index: BuildIndex, found: Iterator[Found], page: Page, trace: Trace) -> Trace:
    """Take a page of what a search finds, and look up the records."""
    index.numbering(trace.split)
    wanted = list(islice(found, page.offset, page.end))
    trace.has_more = next(found, None) is not None
    texts = dict(each for each in wanted if not isinstance(each, TracedDocument))
    held = dict(zip(texts, index.records_with(list(texts)), strict=True))
    dropped = [each for each in wanted if isinstance(each, TracedDocument)]
    trace.notes += add_dropped_texts(index, dropped, page.characters)
    trace.documents = [*_described(index, held, texts, page, trace), *dropped]
    trace.records = sorted({number for each in trace.documents if each.split == trace.split for number in each.records})
    return trace


def add_dropped_texts(index: BuildIndex, dropped: Sequence[TracedDocument], characters: int) -> list[str]:
    """Give its text to each document that curation dropped. Return a note for each file whose text is gone."""
    texts, notes = DroppedTexts(index), {}
    for document in dropped:
        try:
            document.text = (document.text or texts.start_of(document, characters)) if characters else None
        except TextIsGone as error:
            notes[document.file] = f"{error} Its text is not shown."
    return list(notes.values())


def _described(
    index: BuildIndex, held: dict[Place, Held], at_hand: dict[Place, str | None], page: Page, trace: Trace
) -> list[TracedDocument]:
    described, texts = {}, Texts(index)
    for start in sorted(held):  # In this order each shard is read once.
        entry, (split, records, is_exact) = index.entry(start), held[start]
        described[start] = document = TracedDocument(
            entry.id, entry.source, entry.file, entry.line, None, split, records
        )
        if not records:
            document.dropped = Dropped(SHUFFLE, NOT_DRAWN) if split else Dropped(RECORDS, index.reason_for(start))
        if not is_exact:
            trace.exact = False
            _note(trace, _NOT_EXACT)
        try:
            if page.characters:
                document.text = at_hand.get(start) or texts.start_of(start, page.characters)
        except TextIsGone as error:
            _note(trace, f"{error} Its text is not shown, and its line numbers may be out of date.")
    return [described[start] for start in held]


def _note(trace: Trace, note: str) -> None:
    if note not in trace.notes:
        trace.notes.append(note)
