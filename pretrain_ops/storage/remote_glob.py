"""Matching a glob through a store's listings. fsspec's own glob leaves out links, and folders that it cannot list."""

import glob
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from pretrain_ops.errors import InputError, RunError
from pretrain_ops.storage.core import CoreOperations, FileInfo
from pretrain_ops.storage.glob_rules import not_a_file, unreadable, unwanted_test
from pretrain_ops.storage.locations import base_name, parent


def files_of(store: CoreOperations, pattern: str, only_files: bool, has_folders: bool) -> Iterator[FileInfo]:
    try:
        found = _Lister(store, pattern, has_folders).all_matches()
    except PermissionError as error:
        raise InputError(f"corpus.paths: {pattern} may not be read ({error}). Log in, or ask for access.") from error
    except OSError as error:
        raise RunError(
            f"corpus.paths: {pattern} cannot be listed ({error}). Check the address, and run again."
        ) from error
    for info in found:
        if info.kind == "file":
            yield info
        elif not only_files:
            raise not_a_file(info.location)


def _parent(url: str) -> str:
    """Return a URL's parent. A root keeps its slashes."""
    scheme, _, path = url.partition("://")
    return f"{scheme}://{parent(path) or '/' * path.startswith('/')}"


class _Lister:
    def __init__(self, store: CoreOperations, pattern: str, has_folders: bool) -> None:
        self._store, self._pattern, self._has_folders = store, pattern, has_folders
        self._is_unwanted = unwanted_test(pattern)

    def all_matches(self) -> list[FileInfo]:
        if not (start := self._start()):
            return []
        parts = [part for part in self._pattern.removeprefix(start.location).split("/") if part]
        return list(self._matches(start, parts, is_behind_link=False))

    def _start(self) -> FileInfo | None:
        """Find what the pattern names before its first wildcard. A name that exists means itself, even with a `[`."""
        path = self._pattern.rstrip("/")
        while "*" in path or "?" in path:
            path = _parent(path)
        while not (info := self._store.stat(path) or self._as_prefix(path)):
            if not glob.has_magic(path):
                return None
            path = _parent(path)
        return info

    def _matches(self, info: FileInfo, parts: Sequence[str], is_behind_link: bool) -> Iterator[FileInfo]:
        """Yield all but folders that the rest of a pattern leads to. A folder that matches gives all that it holds."""
        if info.kind == "link":
            info, is_behind_link = self._followed(info, is_behind_link), True
        elif (info.kind, info.size) == ("file", 0):  # Some tools mark a prefix with an empty object of its name.
            info = self._as_prefix(info.location) or info
        if info.kind != "folder" and (self._has_folders or not parts):
            yield from [] if parts else [info]
        elif not parts:
            yield from self._tree(info, is_behind_link)
        elif parts[0] == "**" or (len(parts) > 1 and not self._has_folders):
            from fsspec.utils import glob_translate

            wanted = re.compile("|".join(glob_translate("/".join([*parts, *more])) for more in ([], ["**"])))
            below = self._tree(info, is_behind_link)
            yield from (each for each in below if wanted.match(each.location[len(info.location) :].lstrip("/")))
        else:
            for child in self._listed(info):
                if fnmatchcase(base_name(child.location), parts[0]):
                    yield from self._matches(child, parts[1:], is_behind_link)

    def _tree(self, folder: FileInfo, is_behind_link: bool) -> Iterator[FileInfo]:
        if self._has_folders:
            for child in self._listed(folder):
                yield from self._matches(child, [], is_behind_link)
        else:
            yield from self._listed(folder, recursive=True)

    def _listed(self, folder: FileInfo, recursive: bool = False) -> list[FileInfo]:
        try:
            return [
                each for each in self._store.list(folder.location, recursive) if not self._is_unwanted(each.location)
            ]
        except PermissionError as error:
            raise unreadable(folder.location) from error

    def _as_prefix(self, location: str) -> FileInfo | None:
        is_prefix = not self._has_folders and any(self._store.list(location))
        return FileInfo(location, "folder") if is_prefix else None

    def _followed(self, link: FileInfo, is_behind_link: bool) -> FileInfo:
        """A link that leads nowhere stays a link."""
        target = self._store.stat(link.location) or link
        if is_behind_link and target.kind == "folder":  # No backend tells whether it leads in a circle.
            raise InputError(
                f"{link.location} is a link to a folder inside another linked folder, which may be a loop. Remove it, "
                "or list the real folders in corpus.paths."
            )
        return target
