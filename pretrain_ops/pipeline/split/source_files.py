"""Deciding which of the files that a source's paths match are read, and which split each belongs to."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from pretrain_ops.documents import dates, descriptions, repeats
from pretrain_ops.documents.dataset_splits import named_splits
from pretrain_ops.documents.listing import CorpusFile, find_files
from pretrain_ops.documents.repositories import is_repository
from pretrain_ops.documents.text_settings import AUTO, RAW, TextSettings
from pretrain_ops.documents.urls import is_on_web
from pretrain_ops.pipeline.split.scans import FileScan, reads_media
from pretrain_ops.pipeline.takedowns import require_blocklist_after_purge
from pretrain_ops.spec import Spec
from pretrain_ops.store.keys import key_of


def list_source(spec: Spec, with_urls: bool = True) -> list[CorpusFile]:
    """List the files of a spec that has one source. Those that are not to be read say why in `left_out`."""
    corpus, reader = spec.corpus, spec.recipe.reader()
    require_blocklist_after_purge(spec)
    patterns = [pattern for pattern in corpus.paths if with_urls or not is_on_web(pattern)]
    # In a code repository, a spec is a file like any other, unless it lies where the one that is being built does.
    specs_in = spec.folder if corpus.documents == "file" else None
    with corpus.naming_source():
        found = find_files(
            patterns,
            spec.output,
            spec.tokenizer_path,
            download=True,
            only_files=reads_media(spec),
            specs_in=specs_in,
            date=spec.date,
        )
        if reader and reader.reads_media:
            return reader.choose_files(found, named_files(spec, found)) if found else []
    if corpus.format == RAW:  # The original scripts read a file as often as it is listed.
        return found
    found = repeats.without_repeats(found)
    if corpus.format in descriptions.NOT_ROWS:
        return found
    if TextSettings(**corpus.text_settings()).may_read_code and is_repository(
        (each.path, each.bytes) for each in found
    ):
        return [replace(file, in_repository=True) for file in found]
    is_all_rows = corpus.format != AUTO
    about = descriptions.about_datasets([file.path for file in found], named_files(spec, found), is_all_rows)
    return [replace(file, left_out=about[file.path]) if file.path in about else file for file in found]


def named_files(spec: Spec, found: Sequence[CorpusFile]) -> set[str]:
    """Return the paths that the spec spells out, as against those that a folder or a glob brought along."""
    spelled = (dates.as_glob(path, spec.date) for path in spec.corpus.paths)
    return {file.path for file in found if file.url} | {file.path for file in found}.intersection(spelled)


def without_copies(spec: Spec, scans: Mapping[str, FileScan]) -> dict[str, FileScan]:
    """Empty the scan of each compressed file whose text lies beside it. Its name alone would not prove that."""
    if spec.corpus.format == RAW:
        return dict(scans)
    copies = repeats.compressed_copies({path: _texts_by_member(scan) for path, scan in scans.items()})
    return {path: FileScan.left_out(path, repeats.COPY) if path in copies else scan for path, scan in scans.items()}


def _texts_by_member(scan: FileScan) -> dict[str, str]:
    digests: dict[str, list[str]] = {}
    for block in scan.blocks:
        digests.setdefault(block.path, []).append(block.digest)
    return {member: key_of(each) for member, each in digests.items()}


def splits_of_scans(spec: Spec, scans: Collection[FileScan]) -> dict[str, str]:
    """Return the split of each file, or member of an archive, that is not for training."""
    with_rows = {path for scan in scans for path in _members_with_rows(scan)}
    members = (path for scan in scans if not scan.in_repository for path in _members(scan))
    return splits_by_name(spec, chain(with_rows, members), with_rows.__contains__)


def splits_by_name(spec: Spec, paths: Iterable[str], has_rows: Callable[[str], bool]) -> dict[str, str]:
    """With `format: raw` every file is trained on, as in the original scripts."""
    is_wanted = spec.corpus.splits == "auto" and spec.corpus.format != RAW and not spec.recipe.reader()
    return named_splits(paths, has_rows) if is_wanted else {}


def _members(scan: FileScan) -> set[str]:
    return {block.path for block in scan.blocks} - scan.notes.descriptions.keys()


def _members_with_rows(scan: FileScan) -> set[str]:
    formats = set(scan.notes.formats)
    if formats <= descriptions.NOT_ROWS:
        return set()
    members = _members(scan)
    return set(filter(descriptions.is_named_as_rows, members)) if formats & descriptions.NOT_ROWS else members
