"""Turning one shard into record files."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field

from pretrain_ops.containers import container_for
from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.record_checks import FileCheck
from pretrain_ops.progress import report
from pretrain_ops.recipes import AnyRecipe
from pretrain_ops.recipes.base import Part, ShardTooSmall
from pretrain_ops.recipes.origins import Origins
from pretrain_ops.recipes.protocols import DescribesTokens, PreparesCorpus
from pretrain_ops.runners.jobs import Job
from pretrain_ops.sharding.shards import Shard, read_shard
from pretrain_ops.sharding.stored_blocks import read_block
from pretrain_ops.storage import files, store_for
from pretrain_ops.store import companions
from pretrain_ops.store.manifest import TokenizerFile
from pretrain_ops.store.output import Output
from pretrain_ops.store.shards import Chunk, Sidecar
from pretrain_ops.store.stored import Stored
from pretrain_ops.store.tally import Tally, TextCounts
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.loading import load_stored
from pretrain_ops.tokenization.round_trip import count_round_trip
from pretrain_ops.tracing.document_list import DocumentList
from pretrain_ops.tracing.file_origins import FileOrigins
from pretrain_ops.tracing.index_files import documents_path, origins_path, write_file


class Sidecars(Stored):
    by_key: dict[str, Sidecar]
    counts_by_key: dict[str, dict[str, int]] = Field(default_factory=dict)
    """The counts of those files that have already passed validation."""
    versions_by_key: dict[str, str | None] = Field(default_factory=dict)
    """The version that each of those files had just before it was validated."""


def _paths_by_marker(shard: Shard) -> dict[str, str]:
    """A shard's key holds no path, so what is stored under it refers to a file by its place in the shard."""
    return {f"\0{place}": each.path for place, each in enumerate(shard.ranges)}


def with_paths(stored: Tally, shard: Shard) -> Tally:
    """Return a record file's counts with the paths that the shard's files have now."""
    return stored.with_ids(_paths_by_marker(shard)) if stored.dropped else stored


class ShardJob(Job[Sidecars]):
    """Write those of a shard's parts, by their keys, that the store lacks, and what it lacks of the shard's index."""

    index: int
    shard: Shard
    parts: dict[str, Part]
    recipe: AnyRecipe
    record_format: str
    tokenizer: TokenizerFile
    output: Output
    documents_key: str | None = None
    """The key of its list of documents. Without one, nothing is indexed."""
    validates: bool = False
    """Read each file back while the page cache has it. One that fails is left for `validate_records` to name."""

    def __str__(self) -> str:
        return f"shard {self.index} ({self.shard})"

    def warm_up(self) -> Tokenizer:
        container_for(self.record_format).load(self.recipe.features(self.tokenizer.vocab_size))
        if self.validates:
            self.recipe.row_checker(self.tokenizer.special_ids)
        model = load_stored(self.output.tokenizer_path(self.tokenizer.name), self.tokenizer.key)
        self.recipe.load_writer(model)
        return model

    def __call__(self) -> Sidecars:
        store = self.output.shards
        sidecars = {key: sidecar for key in self.parts if (sidecar := store.find(key))}
        counts, versions = {}, {}
        if missing := [key for key in self.parts if key not in sidecars or self._lacks_origins(key)]:
            prepared, sample = self.prepare()
            try:
                for key in missing:
                    tally, origins = Tally(text=sample.model_copy()), Origins()
                    if key in sidecars:  # The records are sound, and are made again only for their origins.
                        deque(self.recipe.make_rows(prepared, self.parts[key], tally, origins), maxlen=0)
                    else:
                        chunks = self.encode(prepared, self.parts[key], tally, origins, store.path(key))
                        indexed = container_for(self.record_format).indexed(chunks, store.path(key))
                        sidecars[key] = store.put(key, indexed, tally)
                        version = companions.version(store.path(key)) if self.validates else None
                        if self.validates and (found := self._validated(store.path(key), sidecars[key])):
                            counts[key], versions[key] = found, version
                    self._write_origins(key, origins)
                    report(read=self.size // len(missing))
            except ShardTooSmall as error:
                raise InputError(f"The text of {self} is too small: {error}") from error
        elif self._lacks_documents():
            self._list_documents(read_shard(self.shard, self.output.text_folder))
            report(read=self.size)
        return Sidecars(by_key=sidecars, counts_by_key=counts, versions_by_key=versions)

    def _lacks_origins(self, key: str) -> bool:
        return bool(self.documents_key) and not files.is_file(origins_path(self.output, key))

    def _write_origins(self, key: str, origins: Origins) -> None:
        if self.documents_key:
            write_file(origins_path(self.output, key), FileOrigins.of(origins))

    def _lacks_documents(self) -> bool:
        return self.documents_key is not None and not files.is_file(documents_path(self.output, self.documents_key))

    def _list_documents(self, pieces: Sequence[Piece], prepared: Any = None) -> None:
        assert self.documents_key
        listed = DocumentList.of(pieces, self.recipe.documents(pieces, prepared))
        write_file(documents_path(self.output, self.documents_key), listed)

    def _validated(self, path: str, sidecar: Sidecar) -> dict[str, int] | None:
        verdict = FileCheck.of(sidecar, path, self.recipe, self.tokenizer, self.record_format).verdict(
            shows_progress=False
        )
        if verdict.problem:
            return None
        store_for(path).release_cache(path)
        return verdict.counts

    def prepare(self) -> tuple[Any, TextCounts]:
        """Do what the shard's parts share, and count how much of a few passages decodes back."""
        model, pieces = self.warm_up(), read_shard(self.shard, self.output.text_folder)
        encoded = self.recipe.encode_sample(pieces, model) if isinstance(self.recipe, DescribesTokens) else None
        sample = count_round_trip(*encoded, model) if encoded else TextCounts()
        prepared = self.recipe.prepare(pieces, model, self.tokenizer.special_ids)
        if self.shard.attachment and isinstance(self.recipe, PreparesCorpus):
            self.recipe.attach(prepared, read_block(self.output.text_folder, self.shard.attachment))
        if self._lacks_documents():
            self._list_documents(pieces, prepared)
        return prepared, sample

    def encode(self, prepared: Any, part: Part, tally: Tally, origins: Origins, location: str) -> Iterator[Chunk]:
        """Yield the bytes of the file at `location`. Its companion, if it has one, is written after the last."""
        schema = self.recipe.features(self.tokenizer.vocab_size)
        rows = self.recipe.make_rows(prepared, part, tally, origins)
        for content, records in container_for(self.record_format).of_file(location).write(rows, schema):
            report(written=len(content))
            yield content, records
        tally.dropped = tally.with_ids({path: marker for marker, path in _paths_by_marker(self.shard).items()}).dropped

    @property
    def size(self) -> int:
        return self.shard.size

    def still_holds(self, result: Sidecars) -> bool:
        has_records = all(self.output.shards.find(key) and not self._lacks_origins(key) for key in result.by_key)
        return has_records and not self._lacks_documents()

    def counters(self, result: Sidecars) -> dict[str, int]:
        done = result.by_key.values()
        return {"shards": 1, "records": sum(each.records for each in done), "bytes": sum(each.bytes for each in done)}
