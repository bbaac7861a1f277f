"""Matching a glob on this machine's disks. Nothing that cannot be read is passed over in silence."""

import glob
import os
import stat
from collections.abc import Iterator

from pretrain_ops.storage.glob_rules import is_hidden_or_system, not_a_file, unreadable, unwanted_test
from pretrain_ops.storage.locations import join, parent

Found = tuple[str, os.stat_result]


def files_of(pattern: str, only_files: bool) -> Iterator[Found]:
    is_unwanted = unwanted_test(pattern)

    def files_at(path: str, folders_above: frozenset[tuple[int, int]]) -> Iterator[Found]:
        facts = _stat_if_there(path)
        if facts and stat.S_ISREG(facts.st_mode):
            yield path, facts
        elif not (facts and stat.S_ISDIR(facts.st_mode)):
            if not only_files:
                raise not_a_file(path)
        elif (identity := (facts.st_dev, facts.st_ino)) not in folders_above:  # Else a link leads in a circle.
            _check_readable(folder := join(path, ""))
            folders_above |= {identity}
            for name in os.listdir(path):
                if not is_hidden_or_system(name):
                    yield from files_at(folder + name, folders_above)

    # The standard glob, as in a shell and unlike fsspec's, follows links and leaves out hidden files.
    for match in _glob(_escape_existing(pattern)):
        if not is_unwanted(match):
            yield from files_at(match, frozenset())


def has_match(pattern: str) -> bool:
    """Tell quickly whether anything matches, even a folder or a hidden file."""
    return any(glob.iglob(_escape_existing(pattern), recursive=True))


def _stat_if_there(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def _check_readable(folder: str) -> None:
    if not os.access(folder, os.R_OK | os.X_OK):
        raise unreadable(folder)


def _glob(pattern: str) -> list[str]:
    """Glob, but refuse an unreadable folder. The standard glob would skip it, and the corpus would be smaller."""
    parts = pattern.split("/")
    first_wildcard = next((depth for depth, part in enumerate(parts) if glob.has_magic(part)), len(parts))
    for depth in range(first_wildcard, len(parts)):
        for folder in glob.iglob("/".join([*parts[: depth + (parts[depth] == "**")], ""]), recursive=True):
            _check_readable(folder)
    return glob.glob(pattern, recursive=True)


def _escape_existing(pattern: str) -> str:
    """Escape the part of a pattern that exists, so that a name like `books [2020]` is not read as a wildcard."""
    existing = pattern
    while existing and not os.path.lexists(existing):
        existing = parent(existing)
    return glob.escape(existing) + pattern[len(existing) :]
