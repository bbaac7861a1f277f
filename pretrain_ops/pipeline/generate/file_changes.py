"""How one source's files differ from those of an earlier build."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from pretrain_ops.store.manifest import InputFile

FILES_NAMED = 3


class FileChanges:
    """Pairs each file with its earlier self, by path, by its name from the spec, or else by its text.

    A file's hashes are of its text as it was read, so other reading settings change them too. Unless `is_read_alike`,
    a file therefore counts as changed only if its size has.
    """

    def __init__(
        self, before: Sequence[InputFile], now: Sequence[InputFile], spec_folder: str, is_read_alike: bool = True
    ) -> None:
        self._folder = spec_folder
        # For each of today's files, this is its place among the earlier ones.
        self._places = places = self._same_files(before, now)
        pairs = [(before[place], file) for place, file in zip(places, now, strict=True) if place is not None]
        # An untouched file with other hashes shows that the reading has changed, as it may with an upgrade.
        is_read_alike &= all(_has_same_hashes(old, new) for old, new in pairs if _is_untouched(old, new))
        self._changed = [
            new for old, new in pairs if (old.content != new.content if is_read_alike else old.bytes != new.bytes)
        ]
        self._relabelled = [
            new for old, new in pairs if is_read_alike and old.content == new.content and not _has_same_hashes(old, new)
        ]

        gone: dict[str | None, list[int]] = defaultdict(list)
        for place in sorted(set(range(len(before))).difference(places), reverse=True):
            gone[before[place].content].append(place)
        self._added, self._renamed = list[InputFile](), list[InputFile]()
        for index, file in enumerate(now):
            if places[index] is None and gone.get(file.content):
                places[index] = gone[file.content].pop()
                self._renamed.append(file)
            elif places[index] is None:
                self._added.append(file)
        self._removed = [before[place] for place in sorted(place for each in gone.values() for place in each)]

    def of_text(self) -> Iterator[str]:
        """Describe what gives the source other text, in phrases like "corpus/b.txt changed"."""
        for verb, listed in (("changed", self._changed), ("added", self._added), ("removed", self._removed)):
            if listed:
                yield f"{self._some_of(listed)} {verb}"
        if any(first > second for first, second in pairwise(place for place in self._places if place is not None)):
            yield "the files are in another order"

    def of_names(self) -> Iterator[str]:
        """Describe what changes only the documents' ids and places."""
        if self._renamed:
            subject = "files were" if len(self._renamed) > 1 else "a file was"
            yield f"{subject} renamed to {self._some_of(self._renamed)}"
        if self._relabelled:
            yield f"the ids, lines or metadata in {self._some_of(self._relabelled)} changed"

    def _same_files(self, before: Sequence[InputFile], now: Sequence[InputFile]) -> list[int | None]:
        """A download's path holds its version, and all paths change if the project moves, so names count as well."""
        by_path = {file.path: place for place, file in enumerate(before)}
        places = [by_path.pop(file.path, None) for file in now]
        by_name = {before[place].name: place for place in by_path.values()}
        return [
            by_name.pop(file.name_from(self._folder), None) if place is None and by_name else place
            for place, file in zip(places, now, strict=True)
        ]

    def _shown(self, file: InputFile) -> str:
        return file.url or file.path.removeprefix(f"{self._folder}/")

    def _some_of(self, listed: Sequence[InputFile]) -> str:
        more = f" and {len(listed) - FILES_NAMED:,} more" if len(listed) > FILES_NAMED else ""
        return ", ".join(map(self._shown, listed[:FILES_NAMED])) + more


def _is_untouched(old: InputFile, new: InputFile) -> bool:
    return bool(old.fingerprint) and (old.path, old.fingerprint) == (new.path, new.fingerprint)


def _has_same_hashes(old: InputFile, new: InputFile) -> bool:
    return old.content == new.content and old.documents in (None, new.documents)
