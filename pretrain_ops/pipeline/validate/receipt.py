"""A receipt names every file in the output that a finished build depends on.

If the next run has the same inputs and finds those files untouched, the stages would only repeat their answer. The
run then skips them, and holds a few strings for each shard in place of its description, sidecar and manifest entry.
Any difference sends the run through the stages, which explain and repair it.
"""

from collections.abc import Iterable, Iterator
from typing import Self

from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
from pretrain_ops.pipeline.split.corpus_preparation import preparation_path
from pretrain_ops.pipeline.split.scans import scan_files, scans_folder
from pretrain_ops.pipeline.validate.build_facts import BuildFacts
from pretrain_ops.retention.removal import contents_of
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.companions import with_companion
from pretrain_ops.store.dropped import stored_dropped
from pretrain_ops.store.history import description_path, last_publication
from pretrain_ops.store.keys import key_of_bytes
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.stored import Stored
from pretrain_ops.tracing.index_files import documents_path, index_folder, origins_path, shard_list_path

_NOT_VALIDATED = "?"
"""No file has this fingerprint, and no missing file either."""


class FileSet(Stored):
    folder: str
    names: list[str]
    """These paths start at the folder."""
    fingerprints_key: str | None
    """A hash of the files' fingerprints, or None if it is enough that they exist."""

    @classmethod
    def of(cls, folder: str, locations: Iterable[str], fingerprints: Iterable[str] | None = None) -> Self:
        start = len(files.join(folder, ""))
        key = None if fingerprints is None else _key_of(fingerprints)
        return cls(folder=folder, names=[location[start:] for location in locations], fingerprints_key=key)

    @classmethod
    def as_now(cls, folder: str, locations: list[str]) -> Self:
        found = files.fingerprints(folder, locations) if locations else {}
        return cls.of(folder, locations, (found.get(location, "") for location in locations))

    def is_untouched(self) -> bool:
        if not self.names:
            return True
        start = files.join(self.folder, "")
        locations = [start + name for name in self.names]
        if self.fingerprints_key is None:
            return not files.absent(self.folder, locations)
        found = files.fingerprints(self.folder, locations)
        return _key_of(found.get(location, "") for location in locations) == self.fingerprints_key


def _key_of(fingerprints: Iterable[str]) -> str:
    """The separator is the one between the fingerprints of a record file and of its companion."""
    return key_of_bytes(" ".join(fingerprints).encode())


class Receipt(Stored):
    inputs_key: str
    file_sets: list[FileSet]
    files_in_records_folder: int
    description_checksum: str | None
    shards: int
    claim: str
    findings: list[tuple[int, str]]
    """The level and the text of each line that the stages logged about the corpus and the records."""
    facts: BuildFacts
    checksum: str = ""
    """This guards what a run repeats without looking at any file."""

    @classmethod
    def of(
        cls, spec: Spec, build: Build, generated: GeneratedRecords, inputs_key: str, findings: list[tuple[int, str]]
    ) -> Self:
        output, manifest = Output(spec.output), build.manifest()
        facts = BuildFacts.of(build, manifest)
        contents = [files.join(build.path, name) for name in contents_of(manifest, spec.recipe).names]
        in_records_folder = sum(files.parent(location) == build.records_folder for location in contents)
        receipt = cls(
            inputs_key=inputs_key,
            file_sets=[
                *_small_files(output, build, manifest, contents),
                *_record_files(output, build, generated, facts.has_records_folder),
                *_traced_files(output, generated),
                *_reading_caches(spec, generated),
            ],
            files_in_records_folder=in_records_folder if facts.has_records_folder else 0,
            description_checksum=last_publication(output, build).description_checksum,
            shards=generated.shards.total,
            claim=generated.claim,
            findings=findings,
            facts=facts,
        )
        return receipt.model_copy(update={"checksum": receipt._own_checksum()})

    def _own_checksum(self) -> str:
        return key_of_bytes(self.model_dump_json(exclude={"file_sets", "checksum"}).encode())

    def still_holds(self, output: Output, build: Build) -> bool:
        description_checksum = last_publication(output, build).description_checksum
        if self.checksum != self._own_checksum() or self.description_checksum != description_checksum:
            return False
        visible = sum(not name.startswith(".") for name in files.list_names(build.records_folder))
        return visible == self.files_in_records_folder and all(each.is_untouched() for each in self.file_sets)


def _small_files(output: Output, build: Build, manifest: Manifest, contents: list[str]) -> Iterator[FileSet]:
    """These are fingerprinted now, since this run has just written or compared them."""
    records = {build.record_path(name) for file in manifest.files for name in with_companion(file.name)}
    by_folder = {
        build.path: [build.manifest_path, *(location for location in contents if location not in records)],
        output.in_store("history"): [description_path(output, build)],
        output.in_store("dropped"): [stored_dropped(output, file.key) for file in manifest.dropped],
        output.shards.folder: [output.shards.validated_path],
        index_folder(output): [shard_list_path(output, build.id)],
    }
    return (FileSet.as_now(folder, locations) for folder, locations in by_folder.items())


def _record_files(output: Output, build: Build, generated: GeneratedRecords, has_links: bool) -> Iterator[FileSet]:
    """The fingerprints are those from before validation, so that no later damage can pass for the sound state."""
    store, keys = output.shards, list(dict.fromkeys(file.key for file in generated.stored_files))
    validated = store.validated_fingerprints()
    stored = (location for key in keys for location in with_companion(store.path(key)))
    yield FileSet.of(store.folder, stored, (validated.get(key) or _NOT_VALIDATED for key in keys))
    yield FileSet.of(store.folder, map(store.sidecar_path, keys))
    if has_links:
        linked = generated.build_files
        links = (location for file in linked for location in with_companion(build.record_path(file.name)))
        yield FileSet.of(build.records_folder, links, (validated.get(file.key) or _NOT_VALIDATED for file in linked))


def _reading_caches(spec: Spec, generated: GeneratedRecords) -> Iterator[FileSet]:
    """Deleting these is how a user has the corpus read again."""
    for folder in map(scans_folder, spec.by_source().values()):
        yield FileSet.of(folder, scan_files(folder))
    if generated.corpus.preparation:
        yield FileSet.of(files.parent(location := preparation_path(spec)), [location])


def _traced_files(output: Output, generated: GeneratedRecords) -> Iterator[FileSet]:
    """Yield the document index and the stored text. The stages write an index again if they find it damaged."""
    if not generated.document_lists:  # Audio and video have neither.
        return
    lists = (documents_path(output, key) for key in generated.document_lists)
    origins = (origins_path(output, file.key) for file in generated.files)
    yield FileSet.as_now(index_folder(output), [*lists, *origins])
    yield FileSet.of(output.text_folder, generated.corpus.stored_blocks(output.text_folder))
