"""Finding the blocklisted documents, their copies, and the builds that hold either. Nothing here writes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

from pretrain_ops.documents.block_keys import keys_of_document, url_in
from pretrain_ops.documents.document import Document, text_hash
from pretrain_ops.documents.purged import BLANKED, Purged
from pretrain_ops.documents.table import DocumentTable
from pretrain_ops.errors import ValidationError
from pretrain_ops.pipeline.split.stage import TEXT
from pretrain_ops.pipeline.takedowns import was_built_with
from pretrain_ops.progress import Progress
from pretrain_ops.sharding.stored_blocks import is_sound
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.dropped import dropped_paths, scan_dropped
from pretrain_ops.store.history import publications
from pretrain_ops.store.manifest import source_blocks
from pretrain_ops.store.output import Build, Output
from pretrain_ops.tracing.build_index import BuildIndex, NoIndex
from pretrain_ops.tracing.indexed_corpus import Place

_ARROW_STREAM = b"\xff\xff\xff\xff"
_NO_PART_OF_AN_ID = {"validation_fraction", "on_error", "metadata", "sentences"}


class Holding(NamedTuple):
    """Why a build must be removed. It is clean if every field is empty."""

    listed: list[str]
    copies: list[str]
    """The ids of documents that are not listed themselves."""
    doubt: str = ""
    """The reason why the build cannot be shown to be clean."""
    in_records: bool = False
    """Whether its records hold such a document. Its report and manifest may also quote one that was dropped."""


class Search:
    """Finds the listed documents and their copies. A copy has the same text, or was dropped as a duplicate."""

    def __init__(self, spec: Spec, purged: Purged, with_copies: bool) -> None:
        self._spec, self._output, self._with_copies = spec, Output(spec.output), with_copies
        self.purged = purged
        """What the purge will record, including the hashes of the documents that are found."""
        self.ids: set[str] = set()
        """The ids of the listed documents."""
        self.copy_ids: set[str] = set()
        """The ids of the other documents whose stored text goes."""
        self.matched_keys: set[int] = set()
        self.files: set[str] = set()
        """The names of the corpus files that have such a document or a copy."""
        self.blocks: set[str] = set()
        """The stored blocks that have the text of one."""
        self._hashes: set[bytes] = set()
        self._copies: set[tuple[str | None, str]] = set()
        """Each is a source and an id, since ids may repeat. None stands for any source."""
        self._origins: dict[str, set[tuple[str, str]]] = defaultdict(set)
        """The sources and files from which builds have read each stored block."""
        self._listed_by_shard: dict[tuple[str, ...], set[str]] = {}
        """Builds share most of their shards, so each is searched once."""

        builds = {build: self._index_of(build) for build in publications(self._output)}
        indexes = [index for index in builds.values() if index]
        for index in indexes:
            self._search_index(index)
        self._search_store(lambda document, _: self._is_listed(document.id.decode(), url_in(document.metadata)))
        self._search_dropped(indexes)
        if self._copies:
            self._search_store(lambda document, sources: self._is_copy(document.id.decode(), sources))
        if with_copies:
            self.purged = purged.extended(hashes=self._hashes)
            self._search_store(lambda document, _: text_hash(document) in self.purged.hashes)
        self.copy_ids -= self.ids
        self.holdings = {build: self._holding(index) for build, index in builds.items()}

    def _index_of(self, build: Build) -> BuildIndex | None:
        with suppress(NoIndex, ValidationError):
            index = BuildIndex(build)
            for shard in range(len(index.shards)):
                index.documents(shard)
            return index if all(map(files.is_file, dropped_paths(build, index.manifest))) else None
        return None

    def _is_listed(self, document_id: str, url: str) -> bool:
        if keys := self.purged.keys.intersection(keys_of_document(document_id, url)):
            self.matched_keys |= keys
            self.ids.add(document_id)
        return bool(keys)

    def _is_copy(self, document_id: str, sources: Iterable[str]) -> bool:
        return any((source, document_id) in self._copies for source in (None, *sources))

    def _search_index(self, index: BuildIndex) -> None:
        for number, shard in enumerate(index.shards):
            if (key := (shard.documents_key, *shard.names)) not in self._listed_by_shard:
                listed = self._listed_by_shard[key] = set()
                ids, hashes, metadata = index.ids(number), index.hashes(number), index.documents(number).metadata
                for row in index.rows(number):
                    if self._is_listed(ids[row].decode(), url_in(metadata[row])):
                        listed.add(ids[row].decode())
                        self._hashes.add(hashes[row])
                        self.files.add(index.entry(Place(number, row)).file)
        for shard in (*index.shards, *index.listed.uncurated):
            for name, at in zip(shard.names, shard.ranges, strict=True):
                for block in at.stored_blocks:
                    self._origins[block].add((shard.source, name))

    def _search_store(self, is_wanted: Callable[[Document, set[str]], bool]) -> None:
        """Go through all stored text, since no build need refer to it. `is_wanted` also gets a block's sources."""

        def search(location: str) -> None:
            name = files.base_name(location)
            origins = self._origins.get(name, set())
            sources = {source for source, _ in origins}
            for document in stored_documents(location):
                if is_wanted(document, sources):
                    self.files.update(file for _, file in origins)
                    if document.metadata != BLANKED:
                        self.blocks.add(name)
                        self.copy_ids.add(document.id.decode())
                        self._hashes.add(text_hash(document))
                    if self._with_copies and document.id.decode() not in self.ids:
                        self._copies.update((source, document.id.decode()) for source in sources)
            progress.advance()

        locations = [file.location for file in TEXT.find(self._output)]
        with Progress("Searching", len(locations), "blocks") as progress:
            files.concurrently(search, locations, self._output.text_folder)

    def _search_dropped(self, indexes: list[BuildIndex]) -> None:
        def rows(**wanted: list[str]) -> Iterator[dict[str, Any]]:
            for index in indexes:
                for table in scan_dropped(index.build, index.manifest, **wanted):
                    yield from table.to_pylist()

        # A bad row was never stored, so only these tables know its file.
        for row in rows(stage=["reading"]):
            if row["id"] and self._is_listed(row["id"], ""):
                self.files.add(row["file"])
        if self._with_copies and self.ids:
            originals = {row["duplicate_of"] for row in rows(id=list(self.ids))} - {None} - self.ids
            self._copies.update((None, each) for each in originals)
            self._copies.update((row["source"], row["id"]) for row in rows(duplicate_of=[*self.ids, *originals]))

    def _holding(self, index: BuildIndex | None) -> Holding:
        if not index:
            return Holding([], [], "it has no sound document index, so it may hold a listed document")
        copy_ids = {name for _, name in self._copies}
        listed: set[str] = set()
        copies: set[str] = set()
        for number, shard in enumerate(index.shards):
            ids = list(map(bytes.decode, index.ids(number)))
            listed |= self._listed_by_shard[shard.documents_key, *shard.names]
            copies.update(name for name in copy_ids.intersection(ids) if self._is_copy(name, [shard.source]))
            copies.update(compress(ids, map(self.purged.hashes.__contains__, index.hashes(number))))
        doubtful = [
            name
            for shard in index.shards
            for name in self.files.intersection(shard.names)
            if not self._gave_the_same_ids(index, shard.source)
        ]
        doubt = (
            f"it read {doubtful[0]} with other settings, so a listed document may have another id" if doubtful else ""
        )
        in_records = bool(listed or copies)
        # An excerpt has no URL, and ids may repeat. A build that had the same lists quotes no listed document.
        had_lists = was_built_with(self._spec, index.build, index.manifest)
        for example in index.manifest.curation.examples if index.manifest.curation else ():
            if not had_lists and (example.id in self.ids or self.purged.lists(example.id, "")):
                listed.add(example.id)
            elif self._is_copy(example.id, [example.source]):
                copies.add(example.id)
        return Holding(sorted(listed), sorted(copies - listed), doubt, in_records)

    def _gave_the_same_ids(self, index: BuildIndex, source: str) -> bool:
        then: Mapping[str, Any] = source_blocks(index.manifest.spec["corpus"])[source]
        # Without curation, an id that is a hash is taken after the text has been divided into sentences.
        is_rewritten = index.recipe.reads_sentences and not index.manifest.curation
        if is_rewritten and any(re.fullmatch("[0-9a-f]{32}", each) for each in self.ids):
            return False
        readings = (own.corpus.text_settings() for own in self._spec.by_source().values())
        return any(all(then.get(key) == now[key] for key in now.keys() - _NO_PART_OF_AN_ID) for now in readings)


def stored_documents(location: str) -> Iterator[Document]:
    """Return a stored block's documents, or none if the file is damaged or is another kind of table."""
    stored = files.read_bytes(location)
    if stored.startswith(_ARROW_STREAM) and is_sound(files.base_name(location), stored):
        with suppress(KeyError):
            return iter(DocumentTable(stored, 0))
    return iter(())
