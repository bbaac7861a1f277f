"""Listing the files that a spec's `corpus.paths` match."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from pretrain_ops.documents import dates
from pretrain_ops.documents.urls import is_on_web, without_secrets
from pretrain_ops.errors import InputError, NotArrived
from pretrain_ops.storage import files, store_for
from pretrain_ops.storage.core import FileInfo, missing

logger = logging.getLogger(__name__)

_IN_AN_OUTPUT = "/store/tokenizers/"
_SPEC_KEY = re.compile(rb"""\b(corpus|recipe)["']?\s*:""")


@dataclass(slots=True)
class CorpusFile:
    path: str
    bytes: int
    url: str | None = None
    fingerprint: str | None = None
    """Text that changes when the file does, or None if the file system cannot tell."""
    changed_at: float = 0.0
    inode: tuple[int, int] | None = None
    left_out: str | None = None
    """Why the file is not read, if it is not."""
    in_repository: bool = False
    """Whether its source is a code repository that is read file by file."""


def current_fingerprint(path: str) -> str | None:
    info = store_for(path).stat(path)
    return info.version if info else None


def find_files(
    patterns: Sequence[str],
    output: str,
    tokenizer: str | None = None,
    download: bool = False,
    only_files: bool = False,
    specs_in: str | None = None,
    date: str | None = None,
) -> list[CorpusFile]:
    """Return the files of each glob, file, folder or URL in turn, each one's sorted.

    Without `download`, a web address stands for itself. A folder may hold specs, their outputs and the tokenizer as
    well; those are left out. With `specs_in`, that goes only for the specs in this one folder. With `only_files`,
    dangling links, pipes and devices are passed over. `date` is the run's, for patterns that have one.
    """
    found: list[CorpusFile] = []
    for given in patterns:
        pattern, day = dates.as_glob(given, date), date if dates.has_date(given) else None
        if is_on_web(pattern):
            found.append(_downloaded(pattern, output, day) if download else CorpusFile(path=pattern, bytes=0))
            continue
        matches = {info.location: _source_file(info) for info in store_for(pattern).glob(pattern, only_files)}
        paths = sorted(_without_our_own(matches, pattern, output, tokenizer, specs_in))
        if day and dates.is_cumulative(given):
            paths = _up_to(day, given, paths)
        if not paths:
            raise _not_arrived(dates.on_day(given, day), day) if day else _no_match(pattern)
        found += [matches[path] for path in paths]
    return found


def check_paths(patterns: Sequence[str], output: str, date: str | None = None) -> None:
    """Refuse a path that matches nothing, without listing the paths that clearly match."""
    for pattern in patterns:
        if not store_for(pattern).surely_matches(dates.as_glob(pattern, date)):
            find_files([pattern], output, date=date)


def _up_to(date: str, pattern: str, paths: Sequence[str]) -> list[str]:
    """Keep the files of this date and earlier ones. Not every day need have a partition."""
    days = {path: day for path in paths if (day := dates.partition_date(pattern, date, path)) <= date}
    if days and (newest := max(days.values())) < date:
        # No time zone is more than a day ahead. A build of a mistyped year would hold `LATEST` until then.
        if date > (datetime.now(UTC) + timedelta(days=1)).date().isoformat():
            return []
        logger.warning("%s has not arrived. The newest partition is dated %s.", dates.on_day(pattern, date), newest)
    return list(days)


def _not_arrived(partition: str, date: str) -> NotArrived:
    return NotArrived(f"The partition of {date} has not arrived: {partition} matches no file. Run again once it has.")


def _no_match(pattern: str) -> InputError:
    hint = "Write / in place of \\." if "\\" in pattern else "Correct it. Paths start at the spec's folder."
    if "{{" in pattern:
        hint = "The only templates are {{ ds }}, {{ up_to_ds }}, {{ ds_nodash }} and {{ up_to_ds_nodash }}."
    return InputError(f"corpus.paths: {pattern} matches no file. {hint}")


def _downloaded(url: str, output: str, date: str | None) -> CorpusFile:
    from pretrain_ops.documents.downloads import download
    from pretrain_ops.documents.transfer import NotOnServer

    try:
        location = download(url, output)
    except NotOnServer as error:
        raise _not_arrived(without_secrets(url), date) if date else error from None
    if not (info := store_for(location).stat(location)):
        raise missing(location)
    return replace(_source_file(info), url=without_secrets(url))


def _without_our_own(
    paths: Collection[str], pattern: str, output: str, tokenizer: str | None, specs_in: str | None
) -> Iterator[str]:
    outputs = {output, *(path.partition(_IN_AN_OUTPUT)[0] for path in paths if _IN_AN_OUTPUT in path)}
    ours = [files.join(folder, name) for folder in outputs for name in ("store/", "builds/", "models/", "LATEST")]
    # A corpus may lie in either of these. Else they are left out whole.
    ours += [f"{place}/" for place in (output, tokenizer) if place and not f"{pattern}/".startswith(f"{place}/")]
    prefixes = tuple(ours)
    for path in paths:
        is_named = path == pattern
        if not path.startswith(prefixes) and (is_named or not (path == tokenizer or _is_spec(path, specs_in))):
            yield path


def _is_spec(path: str, folder: str | None) -> bool:
    if not path.endswith((".yaml", ".yml")) or folder not in (None, files.parent(path)):
        return False
    return {b"corpus", b"recipe"} <= set(_SPEC_KEY.findall(files.read_bytes(path, 0, 1 << 16)))


def _source_file(info: FileInfo) -> CorpusFile:
    path = _storable(info.location)
    return CorpusFile(path, info.size, fingerprint=info.version, changed_at=info.changed_at, inode=info.inode)


def _storable(path: str) -> str:
    if path.isascii():
        return path
    shown = path.encode(errors="surrogateescape").decode(errors="backslashreplace")
    if shown != path:
        raise InputError(f"{shown}: its name is not valid UTF-8, so a manifest cannot hold it. Rename it.")
    return path
