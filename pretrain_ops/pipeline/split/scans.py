"""Reading corpus files into blocks, each file only when it has changed.

Scans are kept in a folder for each way of reading. Every job adds a file to it, so a kill loses none that was
finished, and a step that ends well joins them into one.
"""

import logging
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from pretrain_ops.documents.ids import IdReader
from pretrain_ops.documents.listing import CorpusFile, current_fingerprint
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.purged import Purged, load_purged
from pretrain_ops.documents.readers.base import READERS, reader_for
from pretrain_ops.documents.text import TextReader
from pretrain_ops.errors import RunError, ValidationError
from pretrain_ops.pipeline.split import SPLIT_VERSION
from pretrain_ops.progress import plural
from pretrain_ops.recipes import AnyRecipe
from pretrain_ops.recipes.protocols import NamesDocuments
from pretrain_ops.runners import runner_for, workers_can_read
from pretrain_ops.runners.jobs import Job, Work
from pretrain_ops.runners.local import LocalRunner
from pretrain_ops.runners.requirements import installed_version
from pretrain_ops.sharding.blocks import Block, scan_file
from pretrain_ops.sharding.stored_blocks import stored_block
from pretrain_ops.spec import Spec
from pretrain_ops.spec.corpus import naming_source
from pretrain_ops.storage import files, store_for
from pretrain_ops.storage.locations import relative
from pretrain_ops.store.keys import key_of, key_of_bytes
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored

logger = logging.getLogger(__name__)

BYTES_IN_A_JOB, FILES_IN_A_JOB = 4 << 20, 500


class FileScan(Stored):
    fingerprint: str | None
    """The file's fingerprint when it was read. A file without one is read by every build."""
    blocks: list[Block]
    notes: Notes
    in_repository: bool = False

    @classmethod
    def left_out(cls, path: str, what: str) -> "FileScan":
        notes = Notes()
        notes.skip(what, path)
        return cls(fingerprint=None, blocks=[], notes=notes)

    def stored_blocks(self, text_folder: str) -> list[str]:
        parts = (part for notes in (self.notes, *self.notes.descriptions.values()) for part in notes.dropped)
        names = [*(block.stored for block in self.blocks if block.stored), *(part.name for part in parts)]
        return [stored_block(text_folder, name) for name in names]


class Scans(Stored):
    by_path: dict[str, FileScan]

    def keep_in(self, folder: str) -> str:
        content = self.model_dump_json(exclude_defaults=True).encode()
        location = files.join(folder, f"{key_of_bytes(content)}.json")
        files.write_if_different(location, content)
        return location


class ScanJob(Job[Scans]):
    listed: list[CorpusFile]
    shard_bytes: int
    recipe: AnyRecipe
    text: TextReader
    output: Output
    scans_folder: str
    copy_text: bool
    """Keep the blocks in the store even if the files could be read again, for workers that cannot reach them."""
    source_name: str | None = None
    spec_folder: str = "."

    def __str__(self) -> str:
        others = len(self.listed) - 1
        return self.listed[0].path + (f" and the {plural(others, 'file')} after it" if others else "")

    def __call__(self) -> Scans:
        purged = load_purged(self.output) if self.text.is_for_curation else None
        with naming_source(self.source_name):
            scans = Scans(by_path={file.path: self._scan(file, purged) for file in self.listed})
        scans.keep_in(self.scans_folder)
        return scans

    def _scan(self, file: CorpusFile, purged: Purged | None) -> FileScan:
        reader = self.recipe.reader() or self.recipe.text_reader(replace(self.text, in_repository=file.in_repository))
        if self.text.is_for_curation and not isinstance(reader, IdReader):
            reader = IdReader(**vars(reader))
        if isinstance(reader, IdReader):
            reader = replace(reader, file_name=file.url or relative(file.path, self.spec_folder))
        text_folder = self.output.text_folder
        before = file.fingerprint if store_for(file.path).has_exact_listings else current_fingerprint(file.path)
        try:
            blocks, notes = scan_file(file.path, self.shard_bytes, reader, text_folder, self.copy_text, purged)
        except FileNotFoundError as error:
            if files.exists(file.path):
                raise
            raise _changed_meanwhile(file) from error
        if current_fingerprint(file.path) != before:
            raise _changed_meanwhile(file)
        return FileScan(fingerprint=file.fingerprint, blocks=blocks, notes=notes, in_repository=file.in_repository)

    @property
    def size(self) -> int:
        return sum(file.bytes for file in self.listed)

    @property
    def count(self) -> int:
        return len(self.listed)

    def still_holds(self, result: Scans) -> bool:
        stored = (path for scan in result.by_path.values() for path in scan.stored_blocks(self.output.text_folder))
        return all(map(files.exists, stored))

    def counters(self, result: Scans) -> dict[str, int]:
        blocks = (block for scan in result.by_path.values() for block in scan.blocks)
        return {"files": len(self.listed), "bytes": sum(block.end - block.start for block in blocks)}


def _changed_meanwhile(file: CorpusFile) -> RunError:
    return RunError(f"{file.path} changed while it was read. Run again once it is whole; finished work is kept.")


def scan_corpus(sources: Sequence[tuple[Spec, Sequence[CorpusFile]]]) -> list[dict[str, FileScan]]:
    """Return the scans of each source's files by their paths, reading only the files that have changed.

    Each source comes as a spec of its own. One piece of work reads them all, since a remote job is slow to start.
    """
    folders = [scans_folder(spec) for spec, _ in sources]
    kept = {folder: load_scans(folder) for folder in folders}
    scans: dict[str, dict[str, FileScan]] = {folder: {} for folder in folders}
    jobs: list[ScanJob] = []
    for folder, (spec, listed) in zip(folders, sources, strict=True):
        scans[folder] |= _still_true(list(kept[folder].values()), listed, spec)
        changed = {file.path: file for file in listed if file.path not in scans[folder] and not file.left_out}
        jobs += _jobs(spec, list(changed.values()), folder)
    if jobs:
        _let_the_clock_tick([file for job in jobs for file in job.listed])
        inputs_key = key_of([folders, [[file.path, file.fingerprint] for _, listed in sources for file in listed]])
        for job, read in _read(sources[0][0], jobs, inputs_key):
            scans[job.scans_folder] |= read.by_path
    for folder, before in kept.items():
        if len(before) > 1 or any(job.scans_folder == folder for job in jobs):
            # Files that are not listed now may be back tomorrow, or belong to the nightly while this is a trial.
            _join(_merged(before) | scans[folder], folder)
    return [
        {
            file.path: FileScan.left_out(file.path, file.left_out) if file.left_out else scans[folder][file.path]
            for file in listed
        }
        for folder, (_, listed) in zip(folders, sources, strict=True)
    ]


def keep_scans(spec: Spec, paths: Collection[str] | None) -> set[str]:
    """Forget the scans of other files, if `paths` are given. Return the stored blocks that the rest need."""
    folder, text_folder = scans_folder(spec), Output(spec.output).text_folder
    kept = load_scans(folder)
    scans = [scan for each in kept.values() for scan in each.by_path.values()]
    if paths is not None and not (merged := _merged(kept)).keys() <= set(paths):
        wanted = {path: scan for path, scan in merged.items() if path in paths}
        _join(wanted, folder)
        scans = list(wanted.values())
    return set() if reads_media(spec) else {block for scan in scans for block in scan.stored_blocks(text_folder)}


def _merged(kept: dict[str, Scans]) -> dict[str, FileScan]:
    return {path: scan for each in kept.values() for path, scan in each.by_path.items()}


def _join(scans: dict[str, FileScan], folder: str) -> None:
    """The paths are sorted, or two runs at once could write different files and each remove the other's."""
    joined = Scans(by_path=dict(sorted(scans.items()))).keep_in(folder)
    files.concurrently(files.remove, set(scan_files(folder)) - {joined}, folder)


def reads_media(spec: Spec) -> bool:
    return (reader := spec.recipe.reader()) is not None and reader.reads_media


def scans_folder(spec: Spec) -> str:
    """Return the folder of this spec's scans. Its name hashes all that they depend on, with this stage's version."""
    reading = [
        spec.corpus.model_dump(mode="json", exclude={"paths"}),
        spec.recipe.reading_settings(),
        spec.takes_text_as_is,
        [pattern for pattern in spec.corpus.paths if not workers_can_read(spec, pattern)],
        installed_version("sentencex") if spec.corpus.sentences != "line" else None,
        [installed_version(library) for name in READERS for library in reader_for(name).libraries],
        SPLIT_VERSION,
        spec.folder if spec.curate or isinstance(spec.recipe, NamesDocuments) else None,
        bool(spec.curate),
    ]
    return Output(spec.output).in_store("scans", key_of(reading))


def load_scans(folder: str) -> dict[str, Scans]:
    """Return the scans that are stored in a folder, by location."""

    def load(location: str) -> Scans:
        try:
            return Scans.load(location)
        except FileNotFoundError:  # Another run has just joined it with the others.
            return Scans(by_path={})
        except ValidationError:
            logger.warning("%s is damaged, so the files that it describes are read again.", location)
            return Scans(by_path={})

    locations = scan_files(folder)
    return dict(zip(locations, files.concurrently(load, locations, folder), strict=True))


def scan_files(folder: str) -> list[str]:
    return [files.join(folder, name) for name in files.list_names(folder) if name.endswith(".json")]


def _still_true(kept: Sequence[Scans], listed: Sequence[CorpusFile], spec: Spec) -> dict[str, FileScan]:
    now = {file.path: (file.fingerprint, file.in_repository) for file in listed if file.fingerprint}
    scans = {
        path: scan
        for each in kept
        for path, scan in each.by_path.items()
        if now.get(path) == (scan.fingerprint, scan.in_repository)
    }
    if reads_media(spec):
        return scans  # What the store lacks of those is unpacked when it is needed.
    output = Output(spec.output)
    stored = {path: blocks for path, scan in scans.items() if (blocks := scan.stored_blocks(output.text_folder))}
    if not stored:
        return scans
    there = files.fingerprints(output.text_folder, (block for blocks in stored.values() for block in blocks))
    return {path: scan for path, scan in scans.items() if all(block in there for block in stored.get(path, ()))}


def _let_the_clock_tick(listed: Sequence[CorpusFile]) -> None:
    """An edit in the same tick of a file system's clock as the one before would leave the fingerprint as it is."""
    newest = max(file.changed_at for file in listed)
    tick = 2.0 if newest.is_integer() else 0.02
    time.sleep(min(tick, max(0.0, newest + tick - time.time())))


def text_reader_of(spec: Spec, is_for_curation: bool = False) -> TextReader:
    return TextReader(**spec.corpus.text_settings(), as_is=spec.takes_text_as_is, is_for_curation=is_for_curation)


def _jobs(spec: Spec, changed: Sequence[CorpusFile], folder: str) -> list[ScanJob]:
    return [
        ScanJob(
            listed=batch,
            shard_bytes=spec.corpus.shard_bytes,
            recipe=spec.recipe,
            text=text_reader_of(spec, is_for_curation=bool(spec.curate)),
            output=Output(spec.output),
            scans_folder=folder,
            copy_text=copy_text,
            source_name=spec.corpus.source_name,
            spec_folder=spec.folder,
        )
        for copy_text in (False, True)
        for batch in _batches([file for file in changed if workers_can_read(spec, file.path) != copy_text])
    ]


def _read(spec: Spec, jobs: Sequence[ScanJob], inputs_key: str) -> Iterable[tuple[ScanJob, Scans]]:
    """Files that the workers cannot reach are read here, which puts their text in the store."""
    there, here = [job for job in jobs if not job.copy_text], [job for job in jobs if job.copy_text]
    read = runner_for(spec).run(Work("Reading", "files", there, step="split", key=inputs_key))
    uploaded = LocalRunner().run(Work("Uploading", "files", here))
    return zip([*there, *here], [*read, *uploaded], strict=True)


def _batches(listed: Sequence[CorpusFile]) -> Iterator[list[CorpusFile]]:
    batch: list[CorpusFile] = []
    size = 0
    for file in listed:
        if batch and (size + file.bytes > BYTES_IN_A_JOB or len(batch) == FILES_IN_A_JOB):
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += file.bytes
    if batch:
        yield batch
